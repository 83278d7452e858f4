package blackboard

import (
	"strings"

	"github.com/taskagent/task-agent/handoff"
)

// The queues that sessions share.
const (
	// QueueWake has an entry per session with a timer, scored by the Time of the earliest.
	QueueWake = "wake"
	// QueueSessions has an entry per session, scored by the Time of its last call.
	QueueSessions = "sessions"
	// QueueDead has an entry per session with dead deliveries, scored by the Time of the last.
	QueueDead = "dead"
	// QueueOffers has an entry per task on offer, scored by OfferScore. So has the ActionQueue of its action.
	QueueOffers = "offers"
)

// ActionQueue names the queue of the offered tasks that name one action, or none.
func ActionQueue(action string) string { return QueueOffers + ":" + action }

// IsOfferQueue reports whether a queue holds tasks.
func IsOfferQueue(queue string) bool { return strings.HasPrefix(queue, QueueOffers) }

// timeBits is enough for every Time before the year 2500.
const timeBits = 44

// OfferScore orders offers by priority, then by how long they have been ready.
func OfferScore(priority handoff.Priority, readyAt Time) int64 {
	rank := int64(1)
	switch priority {
	case handoff.PriorityHigh:
		rank = 0
	case handoff.PriorityLow:
		rank = 2
	}
	return rank<<timeBits | int64(readyAt)
}

// OfferTime returns the time within an OfferScore.
func OfferTime(score int64) Time { return Time(score & (1<<timeBits - 1)) }

// NextWake returns when the session next needs a step that no caller will give it, or zero.
func (s *State) NextWake() Time {
	var next Time
	consider := func(at Time) {
		if at != 0 && (next == 0 || at < next) {
			next = at
		}
	}
	consider(s.Turn.Inbox.CutAt)
	for _, run := range s.Runs {
		consider(run.Lease.Until)
	}
	for _, task := range s.Tasks {
		consider(task.Grant.Until)
		consider(task.RemindAt)
	}
	for i := range s.Outboxes {
		consider(s.Outboxes[i].Lease.Until)
		consider(s.Outboxes[i].RetryAt)
	}
	return next
}

// Due lists every queue entry of a session. Deriving them from the state means that none is ever left behind.
func (s *State) Due(session string) []Due {
	var entries []Due
	add := func(queue, item string, score int64) {
		if score != 0 {
			entries = append(entries, Due{Queue: queue, Session: session, Item: item, Score: score})
		}
	}
	add(QueueSessions, "", int64(s.Turn.UpdatedAt))
	add(QueueWake, "", int64(s.NextWake()))
	var died Time
	for i := range s.Outboxes {
		for _, span := range s.Outboxes[i].Dead {
			died = max(died, span.At)
		}
	}
	add(QueueDead, "", int64(died))
	for _, task := range s.Tasks {
		if task.Offered {
			score := OfferScore(task.Spec.Priority, task.ReadyAt)
			add(QueueOffers, task.ID, score)
			add(ActionQueue(task.Spec.Action), task.ID, score)
		}
	}
	return entries
}

// DiffDue returns the queue changes that go with a step from one state to another.
func DiffDue(session string, before, after *State) (schedule, unschedule []Due) {
	type slot struct{ queue, item string }
	old := before.Due(session)
	scores := make(map[slot]int64, len(old))
	for _, entry := range old {
		scores[slot{entry.Queue, entry.Item}] = entry.Score
	}
	for _, entry := range after.Due(session) {
		if scores[slot{entry.Queue, entry.Item}] != entry.Score {
			schedule = append(schedule, entry)
		}
		delete(scores, slot{entry.Queue, entry.Item})
	}
	for _, entry := range old {
		if _, gone := scores[slot{entry.Queue, entry.Item}]; gone {
			unschedule = append(unschedule, entry)
		}
	}
	return schedule, unschedule
}
