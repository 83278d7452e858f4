// Package catalog keeps the actions that stages may name: the operator's, and those that workers announce.
package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/retrieval"
	"github.com/taskagent/task-agent/internal/validate"
)

// Channel names the stored announcements, and the channel that tells of a change to them. No session id begins with ~.
const Channel = "~workers"

const (
	maxActions    = 4096
	promptActions = 16
	// maxWorkers bounds the record, since workers take new names as they restart. The oldest is forgotten.
	maxWorkers = 256
	longestTTL = 24 * 60 * 60 * 1000
)

// Catalog is one node's copy of the actions.
type Catalog struct {
	store    blackboard.Store
	operator []handoff.Action
	current  atomic.Pointer[view]
}

type view struct {
	position blackboard.Position
	workers  []announcement
	// actions are in order of name.
	actions []handoff.Action
	index   func() *retrieval.Index[handoff.Action]
}

type announcement struct {
	Worker  string           `json:"worker"`
	Actions []handoff.Action `json:"actions"`
	// Until is in Unix milliseconds, and zero for a list that stays.
	Until int64 `json:"until,omitempty"`
}

// New returns a catalog that holds only the operator's actions until Refresh.
func New(store blackboard.Store, operator []handoff.Action) (*Catalog, error) {
	if err := Check(operator); err != nil {
		return nil, err
	}
	c := &Catalog{store: store, operator: operator}
	c.current.Store(c.merge(blackboard.Position{}, nil))
	return c, nil
}

// Check refuses a list of actions that the gates could not apply.
func Check(actions []handoff.Action) error {
	if len(actions) > maxActions {
		return blackboard.Refuse(blackboard.CodeTooLarge, "actions: holds %d; the limit is %d", len(actions), maxActions)
	}
	seen := make(map[string]bool, len(actions))
	for i, action := range actions {
		field := fmt.Sprintf("actions[%d].", i)
		if err := cmp.Or(blackboard.CheckName(field+"name", action.Name, true),
			blackboard.CheckText(field+"description", action.Description, false), blackboard.CheckJSON(field+"args", action.Args)); err != nil {
			return err
		}
		if seen[action.Name] {
			return blackboard.Refuse(blackboard.CodeInvalid, "%sname: %q is listed twice", field, action.Name)
		}
		seen[action.Name] = true
		if err := validate.Schema(action.Args); err != nil {
			return blackboard.Refuse(blackboard.CodeInvalid, "%sargs: %v", field, err)
		}
		if !slices.Contains([]handoff.Risk{"", handoff.RiskLow, handoff.RiskHigh}, action.Risk) {
			return blackboard.Refuse(blackboard.CodeInvalid, "%srisk: must be low or high", field)
		}
		for j, expression := range action.Validators {
			if err := validate.Compile(expression); err != nil {
				return blackboard.Refuse(blackboard.CodeInvalid, "%svalidators[%d]: %v", field, j, err)
			}
		}
	}
	return nil
}

// merge lets the operator's entries win, and then the latest announcement.
func (c *Catalog) merge(position blackboard.Position, workers []announcement) *view {
	byName := map[string]handoff.Action{}
	for _, worker := range append(slices.Clone(workers), announcement{Actions: c.operator}) {
		for _, action := range worker.Actions {
			byName[action.Name] = action
		}
	}
	// A round trip gives the entries the very form that they have when a session is read back.
	var actions []handoff.Action
	encoded, _ := json.Marshal(slices.SortedFunc(maps.Values(byName), func(a, b handoff.Action) int { return cmp.Compare(a.Name, b.Name) }))
	_ = json.Unmarshal(encoded, &actions) // Check has passed them.
	return &view{position: position, workers: workers, actions: actions, index: sync.OnceValue(func() *retrieval.Index[handoff.Action] {
		documents := make([]retrieval.Document[handoff.Action], len(actions))
		for i, action := range actions {
			documents[i] = retrieval.Document[handoff.Action]{Value: action, Text: action.Name + " " + action.Description}
		}
		return retrieval.New(documents)
	})}
}

// Actions returns the catalogue by name. The same slice is returned until it changes, and must not be edited.
func (c *Catalog) Actions() []handoff.Action { return c.current.Load().actions }

// Needed returns the entries that a session's gates need for these chunks, or nil if it has them already. Keeping
// them in the session makes its step pure, at a cost that does not grow with the catalogue.
func (c *Catalog) Needed(known blackboard.Catalogue, chunks []blackboard.Chunk) *blackboard.Catalogue {
	actions := c.Actions()
	needed := blackboard.Catalogue{Closed: len(actions) > 0}
	for _, action := range actions {
		if known.Action(action.Name) != nil ||
			slices.ContainsFunc(chunks, func(chunk blackboard.Chunk) bool { return strings.Contains(chunk.Body, action.Name) }) {
			action.Description = ""
			needed.Actions = append(needed.Actions, action)
		}
	}
	if reflect.DeepEqual(needed, known) {
		return nil
	}
	return &needed
}

// Show gives a request for a plan the actions that fit it.
func (c *Catalog) Show(request *brain.Request, profile blackboard.Profile) {
	if request.Purpose == brain.Deep {
		request.Actions = c.Fitting(request.Subject.Words(), profile.Scopes)
	}
}

// Fitting returns the actions to show a planner: those within the user's scopes, and of many the most relevant.
func (c *Catalog) Fitting(request string, scopes []string) []handoff.Action {
	known := c.current.Load()
	allowed := func(action handoff.Action) bool {
		return !slices.ContainsFunc(action.Scopes, func(scope string) bool { return !slices.Contains(scopes, scope) })
	}
	if len(known.actions) > promptActions {
		return retrieval.Values(known.index().Search(retrieval.Query[handoff.Action]{Text: request, Limit: promptActions, Filter: allowed}))
	}
	return slices.DeleteFunc(slices.Clone(known.actions), func(action handoff.Action) bool { return !allowed(action) })
}

// Refresh reads the announcements if they have changed.
func (c *Catalog) Refresh(ctx context.Context) error {
	known := c.current.Load()
	head, err := c.store.Read(ctx, Channel, blackboard.Journal, 0, 0)
	if err != nil || head.Position == known.position {
		return err
	}
	stored, err := c.store.Load(ctx, Channel)
	if err != nil {
		return err
	}
	var workers []announcement
	if stored.Snapshot != nil {
		if err := json.Unmarshal(stored.Snapshot, &workers); err != nil {
			return fmt.Errorf("read the workers' announcements: %w", err)
		}
	}
	c.current.CompareAndSwap(known, c.merge(stored.Position, workers))
	return nil
}

// Overriding returns the operator's entries for these actions.
func (c *Catalog) Overriding(actions []handoff.Action) []handoff.Action {
	named := make(map[string]bool, len(actions))
	for _, action := range actions {
		named[action.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(c.operator), func(entry handoff.Action) bool { return !named[entry.Name] })
}

// Announce replaces a worker's actions, or with none withdraws them. It also drops the lists that have run out,
// since a stage that names a tool of theirs would wait for a worker that has gone.
func (c *Catalog) Announce(ctx context.Context, worker string, list handoff.Announcement, now time.Time) error {
	actions, until := list.Actions, int64(0)
	if list.TTLMS < 0 || list.TTLMS > longestTTL {
		return blackboard.Refuse(blackboard.CodeInvalid, "ttl_ms: must be between 0 and %d", longestTTL)
	} else if list.TTLMS > 0 {
		until = now.UnixMilli() + list.TTLMS
	}
	if err := cmp.Or(blackboard.CheckName("worker", worker, true), Check(actions)); err != nil {
		return err
	}
	for {
		if err := c.Refresh(ctx); err != nil {
			return err
		}
		known := c.current.Load()
		workers := slices.DeleteFunc(slices.Clone(known.workers), func(other announcement) bool {
			return other.Worker == worker || other.Until != 0 && other.Until < now.UnixMilli()
		})
		if len(actions) > 0 {
			workers = append(workers, announcement{Worker: worker, Actions: actions, Until: until})
		}
		if workers = workers[max(len(workers)-maxWorkers, 0):]; reflect.DeepEqual(workers, known.workers) {
			return nil
		}
		snapshot, err := json.Marshal(workers)
		if err != nil {
			return err
		}
		next := blackboard.Position{Epoch: cmp.Or(known.position.Epoch, uuid.NewString()), Commit: uuid.NewString()}
		err = c.store.Commit(ctx, &blackboard.Commit{Session: Channel, From: known.position, To: next, Snapshot: snapshot, Notice: []byte(worker)})
		if err == nil {
			c.current.CompareAndSwap(known, c.merge(next, workers))
		}
		if !errors.Is(err, blackboard.ErrConflict) {
			return err
		}
	}
}
