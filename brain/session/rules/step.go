// Package rules decides everything that happens in a session. Step has no I/O, clock or randomness of its own, so
// every race is a table test and replay is exact.
package rules

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/fastjson"
)

// Result is all that a step does. Its effects are the runs and outbox leases of State: the node that one names is to
// work on it, and to stop when it is gone.
type Result struct {
	State *blackboard.State
	// Records is empty if nothing happened, and then there is nothing to store.
	Records []blackboard.Record[any]
	// Frames and Handoffs lack only the session's epoch.
	Frames   []*chat.Frame
	Handoffs []blackboard.Record[handoff.Notice]
	Index    Index

	// Reply is the answer to the caller: a blackboard.Receipt for a window, the event ids for events.
	Reply any
	// Refusal is the caller's error when the step is stored all the same.
	Refusal error
}

// errRepeat ends a step whose input has been taken before, or has nothing to act on.
var errRepeat = errors.New("nothing to do")

// step is one Step in progress. Its State is the clone being edited.
type step struct {
	*blackboard.State
	sessionID string
	in        *Input
	now       blackboard.Time
	index     Index
	out       *Result
	// recalled holds the tasks read from the index, which are written back to it.
	recalled []*blackboard.Task
	// again is set by a change that another intent, or another look at the same one, must follow up.
	again bool
}

// Step applies one input to a state, which it leaves unchanged. An error refuses the input whole.
func Step(sessionID string, state *blackboard.State, in *Input, index Index) (*Result, error) {
	s := &step{State: state.Clone(), sessionID: sessionID, in: in, now: in.At, index: index, out: &Result{}}
	s.out.Records = make([]blackboard.Record[any], 0, 6)
	s.record(blackboard.RecordInput, in)
	if in.Settings != nil {
		s.Setup.Settings = *in.Settings
	}
	if in.Catalogue != nil {
		s.Setup.Catalogue = *in.Catalogue
	}
	err := s.run()
	if errors.Is(err, errRepeat) {
		return &Result{State: state, Reply: s.out.Reply, Refusal: s.out.Refusal}, nil
	}
	if err != nil {
		return nil, err
	}
	for _, task := range s.recalled {
		s.store(TaskKey(task.ID), task)
	}
	if change := blackboard.Diff(state, s.State); !change.Empty() {
		s.record(blackboard.RecordChange, change)
	} else if len(s.out.Records) == 1 && len(s.out.Index) == 0 {
		return &Result{State: state, Reply: s.out.Reply, Refusal: s.out.Refusal}, nil
	}
	s.out.State = s.State
	return s.out, nil
}

func (s *step) run() error {
	defer s.leaseOutboxes()
	if s.in.Upkeep != nil {
		return s.upkeep(s.in.Upkeep)
	}
	if s.fireTimers() {
		s.settle()
	}
	if err := s.take(); err != nil {
		return err
	}
	s.settle()
	return nil
}

func (s *step) take() error {
	switch in := s.in; {
	case in.Output != nil:
		return s.takeOutput(in.Output)
	case in.Claim != nil:
		return s.claim(in.Claim)
	case in.Beat != nil:
		return s.heartbeat(in.Beat)
	case in.Report != nil:
		return s.reportUnderLease(in.Report)
	case in.Window != nil:
		return s.takeWindow(in.Window)
	case in.Events != nil:
		return s.takeEvents(in.Events)
	case in.Cancel:
		return s.cancelAll()
	case in.Answer != nil:
		return s.takeAnswer(in.Answer)
	case in.Approve != nil:
		return s.takeApproval(in.Approve)
	case in.TakeOver != "":
		return s.takeOver(in.TakeOver)
	case in.Profile != nil:
		s.Setup.Profile, s.Turn.UpdatedAt = *in.Profile, s.now
		s.Setup.Profile.Scopes = with(in.Profile.Scopes) // An empty list is read back as none.
		return in.Profile.Check()
	}
	return nil
}

// fireTimers runs at the start of every step, so that what is overdue does not depend on when a node noticed.
func (s *step) fireTimers() bool {
	due := func(at blackboard.Time) bool { return at != 0 && at <= s.now }
	fired := due(s.Turn.Inbox.CutAt)
	if fired {
		s.cutInbox()
	}
	for _, task := range s.Tasks {
		if due(task.Grant.Until) {
			s.expireLease(task)
			fired = true
		}
		if due(task.RemindAt) {
			s.remindUnclaimed(task)
		}
	}
	return fired
}

// settle does all that follows from the state, whichever input brought it about.
func (s *step) settle() {
	s.releaseHeld()
	s.cancelRecalled()
	for s.again = true; s.again; {
		s.again = false
		for _, intent := range s.Intents {
			if intent.Live() {
				s.advance(intent)
			}
			s.cancelTries(intent)
		}
	}
	s.readWindows()
	s.dropWrongGuesses()
	s.condenseTalk()
	s.archive()
}

func (s *step) record(recordType string, payload any) {
	s.Seq++
	s.out.Records = append(s.out.Records, blackboard.Record[any]{
		Seq: s.Seq, Type: recordType, SessionID: s.sessionID, Generation: s.Counters.Generation,
		CreatedAt: s.now.Seconds(), Payload: payload,
	})
}

// newID makes the id of the number-th thing of its kind. The seed keeps a history that was lost in a failover from
// sharing ids with the one that replaces it.
func (s *step) newID(kind string, number int64) string {
	id := kind + "-" + strconv.FormatInt(number, 10)
	if s.in.Seed == "" {
		return id
	}
	return kind + "-" + digest(s.in.Seed, id)
}

func digest(parts ...string) string {
	joined := make([]byte, 0, 256)
	for _, part := range parts {
		joined = append(append(joined, part...), 0)
	}
	sum := sha256.Sum256(joined)
	return hex.EncodeToString(sum[:10])
}

func encode(value any) []byte {
	encoded, _ := fastjson.Marshal(value) // Every raw part was validated on its way in.
	return encoded
}

func (s *step) store(key string, value any) {
	if s.out.Index == nil {
		s.out.Index = Index{}
	}
	s.out.Index[key] = encode(value)
}

func (s *step) stored(key string) []byte {
	if value, ok := s.out.Index[key]; ok {
		return value
	}
	return s.index[key]
}

// with and without change a list that the state before the step shares.
func with[T any](list []T, items ...T) []T { return slices.Concat(list, items) }

func without[T any](list []T, drop func(T) bool) []T {
	if !slices.ContainsFunc(list, drop) {
		return list
	}
	if kept := slices.DeleteFunc(slices.Clone(list), drop); len(kept) > 0 {
		return kept
	}
	return nil
}

func last[T any](list []T, count int) []T { return list[max(len(list)-count, 0):] }
