package blackboard

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"unsafe"
)

// Change is the difference between two states, and the payload of the record that the fold reads. Folding
// differences instead of running the rules again lets later versions with other rules open the same journal.
type Change struct {
	Counters *Counters         `json:"counters,omitempty"`
	Turn     *Turn             `json:"turn,omitempty"`
	Memory   *Memory           `json:"memory,omitempty"`
	Setup    *Setup            `json:"setup,omitempty"`
	Outboxes *[LogCount]Outbox `json:"outboxes,omitempty"`

	Runs    Edits[string, Run]    `json:"runs,omitzero"`
	Intents Edits[string, Intent] `json:"intents,omitzero"`
	Tasks   Edits[string, Task]   `json:"tasks,omitzero"`
	Unread  Edits[int64, Entry]   `json:"unread,omitzero"`
	Talk    Edits[int64, Entry]   `json:"talk,omitzero"`
	Notes   Edits[int64, Entry]   `json:"notes,omitzero"`
	Held    Edits[int64, Held]    `json:"held,omitzero"`
	Facts   Edits[string, Fact]   `json:"facts,omitzero"`
}

// Edits changes a list. Put replaces the item of the same key, or appends.
type Edits[K comparable, T any] struct {
	Put  []*T `json:"put,omitempty"`
	Drop []K  `json:"drop,omitempty"`
}

type keyed[K comparable, T any] interface {
	*T
	key() K
}

func (r *Run) key() string    { return r.ID }
func (i *Intent) key() string { return i.ID }
func (t *Task) key() string   { return t.ID }
func (f *Fact) key() string   { return f.ID }
func (e *Entry) key() int64   { return e.Number }
func (h *Held) key() int64    { return h.Number }

// Empty reports whether the states were equal.
func (c *Change) Empty() bool { return reflect.ValueOf(c).Elem().IsZero() }

// Diff returns the change from a state to an edited clone of it, whose lists kept their order and grew at the end.
func Diff(before, after *State) *Change {
	return &Change{
		Counters: ifUnequal(&before.Counters, &after.Counters),
		Turn:     ifChanged(&before.Turn, &after.Turn),
		Memory:   ifChanged(&before.Memory, &after.Memory),
		Setup:    ifChanged(&before.Setup, &after.Setup),
		Outboxes: ifChanged(&before.Outboxes, &after.Outboxes),
		Runs:     diffList[string](before.Runs, after.Runs, ifChanged),
		Intents:  diffList[string](before.Intents, after.Intents, diffIntent),
		Tasks:    diffList[string](before.Tasks, after.Tasks, diffTask),
		Unread:   diffList[int64](before.Unread, after.Unread, ifReplaced),
		Talk:     diffList[int64](before.Talk, after.Talk, ifReplaced),
		Notes:    diffList[int64](before.Notes, after.Notes, ifReplaced),
		Held:     diffList[int64](before.Held, after.Held, ifReplaced),
		Facts:    diffList[string](before.Facts, after.Facts, ifReplaced),
	}
}

// Apply folds a change into a state that nobody else holds.
func (s *State) Apply(c *Change) {
	assign(&s.Counters, c.Counters)
	assign(&s.Turn, c.Turn)
	assign(&s.Memory, c.Memory)
	assign(&s.Setup, c.Setup)
	assign(&s.Outboxes, c.Outboxes)
	for _, intent := range c.Intents.Put {
		if old := s.Intent(intent.ID); old != nil {
			intent.Brief, intent.Plan = cmp.Or(intent.Brief, old.Brief), cmp.Or(intent.Plan, old.Plan)
			intent.Playbook = cmp.Or(intent.Playbook, old.Playbook)
		}
	}
	for _, task := range c.Tasks.Put {
		if old := s.Task(task.ID); task.Spec == nil && old != nil {
			task.Spec = old.Spec
		}
	}
	s.Runs = applyList(s.Runs, c.Runs)
	s.Intents = applyList(s.Intents, c.Intents)
	s.Tasks = applyList(s.Tasks, c.Tasks)
	s.Unread = applyList(s.Unread, c.Unread)
	s.Talk = applyList(s.Talk, c.Talk)
	s.Notes = applyList(s.Notes, c.Notes)
	s.Held = applyList(s.Held, c.Held)
	s.Facts = applyList(s.Facts, c.Facts)
}

func ifChanged[T any](before, after *T) *T {
	if bytes.Equal(bitsOf(before), bitsOf(after)) || reflect.DeepEqual(before, after) {
		return nil
	}
	return after
}

// bitsOf lets the usual case, a clone that nothing has touched, skip reflection.
func bitsOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

func ifUnequal[T comparable](before, after *T) *T {
	if *before == *after {
		return nil
	}
	return after
}

func ifReplaced[T any](before, after *T) *T {
	if before == after {
		return nil
	}
	return after
}

// diffIntent and diffTask leave out the large part when it is the same, as it nearly always is.
func diffIntent(before, after *Intent) *Intent {
	if ifChanged(before, after) == nil {
		return nil
	}
	put := *after
	put.Brief, put.Plan = ifReplaced(before.Brief, after.Brief), ifReplaced(before.Plan, after.Plan)
	put.Playbook = ifReplaced(before.Playbook, after.Playbook)
	return &put
}

func diffTask(before, after *Task) *Task {
	if ifUnequal(before, after) == nil {
		return nil
	}
	put := *after
	put.Spec = ifReplaced(before.Spec, after.Spec)
	return &put
}

func diffList[K comparable, T any, P keyed[K, T]](before, after []*T, diff func(before, after *T) *T) Edits[K, T] {
	var edits Edits[K, T]
	for _, old := range before {
		if len(after) > 0 && after[0] == old {
			after = after[1:]
			continue
		}
		if len(after) == 0 || P(after[0]).key() != P(old).key() {
			edits.Drop = append(edits.Drop, P(old).key())
			continue
		}
		if put := diff(old, after[0]); put != nil {
			edits.Put = append(edits.Put, put)
		}
		after = after[1:]
	}
	edits.Put = append(edits.Put, after...)
	return edits
}

func applyList[K comparable, T any, P keyed[K, T]](items []*T, edits Edits[K, T]) []*T {
	if len(edits.Drop) > 0 {
		items = slices.DeleteFunc(items, func(item *T) bool { return slices.Contains(edits.Drop, P(item).key()) })
	}
	for _, put := range edits.Put {
		if at := slices.IndexFunc(items, func(item *T) bool { return P(item).key() == P(put).key() }); at >= 0 {
			items[at] = put
		} else {
			items = append(items, put)
		}
	}
	return items
}

func assign[T any](part, changed *T) {
	if changed != nil {
		*part = *changed
	}
}
