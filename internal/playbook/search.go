package playbook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/internal/retrieval"
)

const (
	offered = 5
	// Links are followed from this many of the best, and ranked right after them.
	linkedFrom = 3
	// misfitPlaces is how far a playbook falls when the request lacks the numbers that it requires.
	misfitPlaces  = 2
	maxQueryBytes = 4096
)

// shelf is the searchable form of the playbooks in use. It never changes.
type shelf struct {
	index  *retrieval.Index[*entry]
	byName map[string]*shelved
	dense  bool
}

type shelved struct {
	*entry
	// words and numbers are worked out when a search first needs them.
	words   func() wordSet
	numbers func() int
}

func textsOf(p *blackboard.Playbook) []string {
	return mapped(append(requestsOf(p), spaced(p.Name)+": "+p.Description), func(text string) string { return binding.ReplaceAllString(text, "") })
}

func newShelf(entries map[string]*entry, vectors map[string]*retrieval.Meaning) *shelf {
	s := &shelf{byName: map[string]*shelved{}}
	var documents []retrieval.Document[*entry]
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e := entries[name]
		v := e.serving()
		if v == nil {
			continue
		}
		p := &v.Asset.Playbook
		document := retrieval.Document[*entry]{Value: e, Text: strings.Join(textsOf(p), "\n"), Meaning: vectors[v.Digest]}
		s.dense = s.dense || document.Meaning != nil
		documents = append(documents, document)
		s.byName[name] = &shelved{
			entry: e,
			words: sync.OnceValue(func() wordSet { return wordSet{}.add(strings.Join(textsOf(p), "\n")) }),
			numbers: sync.OnceValue(func() (count int) {
				for name := range p.Params {
					if param := paramOf(p, name); param.numeric() && param.Default == nil {
						count++
					}
				}
				return count
			}),
		}
	}
	s.index = retrieval.New(documents)
	return s
}

// rank fuses words and meaning, reranks by contract, follows links one hop, and puts a hot playbook first.
func (r *Registry) rank(s *shelf, text string, vector []float32, limit int, allowed func(*entry) bool) []*entry {
	text = text[:min(len(text), maxQueryBytes)]
	found := retrieval.Values(s.index.Search(retrieval.Query[*entry]{Text: text, Vector: vector, Limit: limit + misfitPlaces, Filter: allowed}))
	numbers, place := len(numbersIn(text)), map[*entry]int{}
	for i, e := range found {
		if place[e] = 2 * i; s.byName[e.Name].numbers() > numbers {
			place[e] += 2*misfitPlaces + 1
		}
	}
	slices.SortFunc(found, func(a, b *entry) int { return cmp.Compare(place[a], place[b]) })

	best := found[:min(len(found), linkedFrom)]
	hot, _ := r.hot.Get(s.likeness(text))
	names := append([]string{hot}, mapped(best, func(e *entry) string { return e.Name })...)
	for _, e := range best {
		names = append(names, e.serving().Asset.Links...)
	}
	var ranked []*entry
	for _, name := range append(names, mapped(found[len(best):], func(e *entry) string { return e.Name })...) {
		if e := s.byName[name]; e != nil && len(ranked) < limit && allowed(e.entry) && !slices.Contains(ranked, e.entry) {
			ranked = append(ranked, e.entry)
		}
	}
	return ranked
}

// likeness is the same for requests that differ only in order, numbers, names and words that no playbook has. It is
// a digest, so that the cache holds nothing of what a user said.
func (s *shelf) likeness(text string) [32]byte {
	var stems []string
	for _, w := range slices.Concat(clauses(text)...) {
		if w.role == negation || w.role == plainWord && !w.name && s.index.Has(w.stem) {
			stems = append(stems, w.stem)
		}
	}
	return sha256.Sum256([]byte(strings.Join(slices.Compact(slices.Sorted(slices.Values(stems))), " ")))
}

// Served tells the hot cache how a playbook did on a request.
func (r *Registry) Served(text, name string, well bool) {
	key := r.shelf.Load().likeness(text[:min(len(text), maxQueryBytes)])
	if well && key != sha256.Sum256(nil) {
		r.hot.Add(key, name)
	} else if hot, _ := r.hot.Peek(key); hot == name {
		r.hot.Remove(key)
	}
}

// InUse reports whether any playbook could be offered.
func (r *Registry) InUse() bool { return len(r.shelf.Load().byName) > 0 }

// Offer returns the versions that a session may use for a request, best first. A shadow follows the version that runs.
func (r *Registry) Offer(ctx context.Context, sessionID string, profile blackboard.Profile, text string) (offers []blackboard.Playbook) {
	s := r.shelf.Load()
	if len(s.byName) == 0 || text == "" {
		return nil
	}
	usable := func(e *entry) (versions []*version) {
		live := e.newest(Active)
		if canary := e.newest(Canary); canary != nil && inShare(sessionID, e.Name, canary.Share) {
			live = canary
		}
		return slices.DeleteFunc([]*version{live, e.newest(Shadow)}, func(v *version) bool {
			return v == nil || v.Asset.Kind != Workflow || Allows(&v.Asset.Playbook, profile) != nil
		})
	}
	vector, said := r.embedQuery(ctx, text), wordSet{}.add(text[:min(len(text), maxQueryBytes)])
	for _, e := range r.rank(s, text, vector, offered, func(e *entry) bool { return len(usable(e)) > 0 }) {
		// A match on "the" alone is not worth a prompt's tokens.
		linked := slices.ContainsFunc(offers, func(p blackboard.Playbook) bool { return slices.Contains(p.Links, e.Name) })
		if vector == nil && !linked && said.shared(s.byName[e.Name].words()) == 0 {
			continue
		}
		for _, v := range usable(e) {
			p := v.Asset.Playbook
			p.Shadow = v.Status == Shadow
			offers = append(offers, p)
		}
	}
	return offers
}

// inShare gives a session the same answer on every node and turn.
func inShare(sessionID, name string, share float64) bool {
	sum := sha256.Sum256([]byte(sessionID + "\x00" + name))
	return float64(binary.BigEndian.Uint32(sum[:])) < share*(1<<32)
}
