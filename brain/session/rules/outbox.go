package rules

import (
	"slices"
	"strconv"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
)

// retryGaps are the waits after each failed delivery. After the last, about a day on, the entry is dead.
var retryGaps = [...]time.Duration{
	time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	2 * time.Hour, 5 * time.Hour, 16 * time.Hour,
}

const maxDeadSpans = 64

// Delivered says how far a sender got with the first pending span of an outbox.
type Delivered struct {
	Log  blackboard.Log `json:"log"`
	Turn int64          `json:"turn"`
	// Next is the first entry that was not delivered. Error or Paused, if set, says why.
	Next       int64         `json:"next"`
	Error      string        `json:"error,omitempty"`
	Permanent  bool          `json:"permanent,omitempty"`
	RetryAfter time.Duration `json:"retry_after,omitempty"`
	Paused     bool          `json:"paused,omitempty"`
}

// DeliveryID names the job of an outbox's present lease.
func DeliveryID(log blackboard.Log, turn int64) string {
	return "delivery-" + strconv.Itoa(int(log)) + "-" + strconv.FormatInt(turn, 10)
}

func (s *step) enqueue(log blackboard.Log, seq int64) {
	if !s.Setup.Settings.Deliver[log] {
		return
	}
	box := &s.Outboxes[log]
	if end := len(box.Pending) - 1; end >= 0 && box.Pending[end].To == box.Last {
		box.Pending = with(box.Pending[:end], blackboard.Span{From: box.Pending[end].From, To: seq})
	} else {
		box.Pending = with(box.Pending, blackboard.Span{From: seq, To: seq})
	}
	box.Last = seq
}

// leaseOutboxes gives the input's node each delivery that is due and has no live sender.
func (s *step) leaseOutboxes() {
	for log := range s.Outboxes {
		box := &s.Outboxes[log]
		box.Paused = box.Paused && mayBeStopping(s.State)
		if len(box.Pending) == 0 || box.Paused || box.RetryAt > s.now || box.Lease.Until > s.now {
			continue
		}
		box.Turn++
		box.Lease, box.RetryAt = s.jobLease(), 0
	}
}

func mayBeStopping(state *blackboard.State) bool {
	return state.OnHold() || slices.ContainsFunc(state.Intents, func(intent *blackboard.Intent) bool {
		return intent.Draft.Revising && intent.Writer != ""
	})
}

// Starts reports whether a task event lets an agent start, in push mode.
func Starts(eventType string) bool {
	return eventType == handoff.TaskCreated || eventType == handoff.TaskReady
}

// MustWait reports whether an undelivered permission to start this task has to wait for a ruling or a revision.
func MustWait(state *blackboard.State, task *blackboard.Task) bool {
	return state.OnHold() || task.Unconfirmed && mayBeStopping(state)
}

func (s *step) upkeep(upkeep *Upkeep) error {
	tend := func(id string, lease *blackboard.Lease) {
		switch {
		case lease.Node == "":
		case lease.Node == upkeep.Release:
			*lease = blackboard.Lease{Until: s.now}
		case lease.Node == s.in.Node && slices.Contains(upkeep.Renew, id):
			*lease = s.jobLease()
		}
	}
	for _, run := range s.Runs {
		tend(run.ID, &run.Lease)
	}
	for log := range blackboard.LogCount {
		box := &s.Outboxes[log]
		tend(DeliveryID(log, box.Turn), &box.Lease)
		if upkeep.Redeliver && len(box.Dead) > 0 {
			for _, dead := range box.Dead {
				box.Pending = with(box.Pending, dead.Span)
			}
			box.Dead, box.Failures, box.RetryAt = nil, 0, 0
		}
	}
	if upkeep.Delivered != nil {
		return s.delivered(upkeep.Delivered)
	}
	return nil
}

func (s *step) delivered(result *Delivered) error {
	box := &s.Outboxes[result.Log]
	if result.Turn != box.Turn || box.Lease.Until == 0 {
		return errRepeat
	}
	box.Lease, box.Paused = blackboard.Lease{}, result.Paused
	next := result.Next
	if next > box.Pending[0].From {
		box.Failures = 0
	}
	if result.Error != "" {
		box.Failures++
		if box.Failures > len(retryGaps) || result.Permanent {
			// Failures stays high, so that what queued up behind a dead endpoint gets one try each, not a day each.
			s.bury(box, next, result.Error)
			next++
		} else {
			gap := retryGaps[box.Failures-1]
			jitter := gap * time.Duration(s.now%100) / 500
			box.RetryAt = s.now.Add(max(gap+jitter, min(result.RetryAfter, time.Hour)))
		}
	}
	if rest := (blackboard.Span{From: next, To: box.Pending[0].To}); rest.From <= rest.To {
		box.Pending = slices.Concat([]blackboard.Span{rest}, box.Pending[1:])
	} else {
		box.Pending = slices.Concat(box.Pending[1:])
	}
	if len(box.Pending) == 0 {
		box.Failures = 0 // What comes later did not queue behind the failure, and gets all its tries.
	}
	return nil
}

func (s *step) bury(box *blackboard.Outbox, seq int64, reason string) {
	dead := blackboard.DeadSpan{From: seq, To: seq, Error: clip(reason, briefBytes), At: s.now}
	if end := len(box.Dead) - 1; end >= 0 {
		previous := box.Dead[end]
		unbroken := box.Buried == box.Turn-1 && box.Failures > 1 && previous.To < seq
		if unbroken || len(box.Dead) >= maxDeadSpans {
			dead.From, dead.To = min(previous.From, seq), max(previous.To, seq)
			box.Dead = box.Dead[:end]
		}
	}
	box.Dead, box.Buried = with(box.Dead, dead), box.Turn
}
