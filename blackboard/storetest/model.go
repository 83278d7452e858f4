package storetest

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
)

// names are chosen to collide in a careless layout: prefixes of each other, separators, hash tags and field names.
var names = []string{"a", "a:", "a:b", "ab", "~shared", "{a}", "}{", "at", "j1", "房间 *", "\xff", "", strings.Repeat("n", 512)}

var queues = names[:3]

type modelSession struct {
	position blackboard.Position
	logs     [blackboard.LogCount][][]byte
	snapshot []byte
	tail     [][]byte
	index    map[string][]byte
	last     *blackboard.Commit
}

// model is the contract in its plainest form, with the random choices that exercise it.
type model struct {
	*rand.Rand

	t        *testing.T
	store    blackboard.Store
	sessions map[string]*modelSession
	dues     []blackboard.Due
}

func agreesWithModel(t *testing.T, store blackboard.Store) {
	m := &model{Rand: rand.New(rand.NewPCG(1, 2)), t: t, store: store, sessions: map[string]*modelSession{}} //nolint:gosec // Seeded, to repeat.
	for _, name := range names {
		m.sessions[name] = &modelSession{index: map[string][]byte{}}
	}
	for step := range 600 {
		m.change(m.pick(names), step)
		m.compareSession(m.pick(names))
		m.compareQueue(m.pick(queues))
	}
}

func (m *model) pick(from []string) string { return from[m.IntN(len(from))] }

func (m *model) bytes() []byte {
	return bytes.Repeat([]byte{"\x00\xffx\n1"[m.IntN(5)]}, m.IntN(3)*m.IntN(200))
}

func (m *model) score() int64 {
	return []int64{0, 1_800_000_000_000_001, blackboard.MaxScore - 3}[m.IntN(3)] + m.Int64N(4)
}

func (m *model) change(name string, step int) {
	s, c := m.sessions[name], m.randomCommit(name, step)
	switch roll := m.IntN(10); {
	case roll == 0 && s.last != nil:
		Must(m.t, m.store.Commit(m.t.Context(), s.last))
	case roll == 1:
		c.Erase = c.Erase && s.position != blackboard.Position{}
		*[]*string{&c.From.Epoch, &c.From.Commit}[m.IntN(2)] += "stale"
		if err := m.store.Commit(m.t.Context(), c); !isConflict(err) {
			m.t.Fatalf("step %d: a stale commit returned %v", step, err)
		}
	default:
		if roll == 2 {
			c = &blackboard.Commit{Session: name, From: s.position, To: s.position, Schedule: c.Schedule, Unschedule: c.Unschedule}
		}
		Must(m.t, m.store.Commit(m.t.Context(), c))
		m.apply(s, c)
	}
}

func (m *model) randomCommit(name string, step int) *blackboard.Commit {
	from := m.sessions[name].position
	to := blackboard.Position{Epoch: cmp.Or(from.Epoch, fmt.Sprint("epoch ", step)), Commit: fmt.Sprint(step)}
	c := &blackboard.Commit{Session: name, From: from, To: to, Index: map[string][]byte{}, Erase: m.IntN(25) == 0}
	for log := range c.Append {
		for range m.IntN(4) {
			c.Append[log] = append(c.Append[log], m.bytes())
		}
	}
	if m.IntN(5) == 0 {
		c.Snapshot = m.bytes()
	}
	for range m.IntN(3) {
		c.Index[m.pick(names)] = append(m.bytes(), 'v')
		c.Index[m.pick(names)] = nil
	}
	for _, i := range m.Perm(len(names))[:m.IntN(5)] {
		due := blackboard.Due{Queue: m.pick(queues), Session: name, Item: names[i], Score: m.score()}
		if m.IntN(2) == 0 {
			c.Schedule = append(c.Schedule, due)
		} else {
			c.Unschedule = append(c.Unschedule, due)
		}
	}
	return c
}

func (m *model) apply(s *modelSession, c *blackboard.Commit) {
	m.unschedule(c.Unschedule)
	if c.Erase {
		*s = modelSession{index: map[string][]byte{}, last: c}
		return
	}
	m.unschedule(c.Schedule)
	m.dues = append(m.dues, c.Schedule...)
	s.position, s.last = c.To, c
	for log, entries := range c.Append {
		s.logs[log] = append(s.logs[log], entries...)
	}
	s.tail = append(s.tail, c.Append[blackboard.Journal]...)
	if c.Snapshot != nil {
		s.snapshot, s.tail = c.Snapshot, nil
	}
	for key := range c.Index {
		s.index[key] = c.Index[key]
	}
}

func (m *model) unschedule(dues []blackboard.Due) {
	for _, due := range dues {
		m.dues = slices.DeleteFunc(m.dues, func(held blackboard.Due) bool {
			return held.Queue == due.Queue && held.Session == due.Session && held.Item == due.Item
		})
	}
}

func (m *model) compareSession(name string) {
	s, ctx := m.sessions[name], m.t.Context()
	stored, err := m.store.Load(ctx, name)
	Must(m.t, err)
	if stored.Position != s.position || !bytes.Equal(stored.Snapshot, s.snapshot) || !sameEntries(stored.Tail, s.tail) {
		m.t.Fatalf("Load(%q) = %q, want %v, %q, %q", name, stored, s.position, s.snapshot, s.tail)
	}
	for log := range blackboard.LogCount {
		all := s.logs[log]
		after, limit := m.IntN(len(all)+3), []int{0, 1, 5, math.MaxInt}[m.IntN(4)]
		page, err := m.store.Read(ctx, name, log, int64(after), limit)
		Must(m.t, err)
		want := all[min(after, len(all)):]
		want = want[:min(limit, len(want))]
		if page.Position != s.position || page.Last != int64(len(all)) || !sameEntries(page.Entries, want) {
			m.t.Fatalf("Read(%q, %d, %d, %d) = %v, want %q of %d", name, log, after, limit, page, want, len(all))
		}
	}
	values, err := m.store.Lookup(ctx, name, names)
	Must(m.t, err)
	for i, key := range names {
		if want := s.index[key]; !bytes.Equal(values[i], want) || (values[i] == nil) != (want == nil) {
			m.t.Fatalf("Lookup(%q, %q) = %q, want %q", name, key, values[i], want)
		}
	}
}

func (m *model) compareQueue(queue string) {
	r := blackboard.Range{Queue: queue, Min: m.score(), Max: m.score(), Limit: m.IntN(40), Descending: m.IntN(2) == 0}
	if m.IntN(3) == 0 {
		r.Min, r.Max = math.MinInt64, math.MaxInt64
	}
	want := slices.DeleteFunc(slices.Clone(m.dues), func(due blackboard.Due) bool { return due.Queue != queue })
	count, err := m.store.Count(m.t.Context(), queue)
	Must(m.t, err)
	if count != int64(len(want)) {
		m.t.Fatalf("Count(%q) = %d, want %d", queue, count, len(want))
	}
	want = slices.DeleteFunc(want, func(due blackboard.Due) bool { return due.Score < r.Min || due.Score > r.Max })
	sortKey := func(due blackboard.Due) string { return fmt.Sprintf("%020d%s\x00%s", due.Score, due.Session, due.Item) }
	slices.SortFunc(want, func(a, b blackboard.Due) int { return strings.Compare(sortKey(a), sortKey(b)) })
	if r.Descending {
		slices.Reverse(want)
	}
	found, err := m.store.Peek(m.t.Context(), r)
	Must(m.t, err)
	if want = want[:min(len(want), r.Limit)]; !slices.Equal(found, want) {
		m.t.Fatalf("Peek(%+v) = %v, want %v", r, found, want)
	}
}
