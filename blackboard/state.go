package blackboard

import (
	"slices"
	"time"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
)

// Time is an instant in Unix milliseconds. Zero means never.
type Time int64

// TimeOf converts a clock reading.
func TimeOf(t time.Time) Time { return Time(t.UnixMilli()) }

// Add returns the instant d later.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Seconds returns the wire form.
func (t Time) Seconds() float64 { return float64(t) / 1000 }

// State is the fold of a session's journal. It holds only what the rules need now, so its size does not grow with
// the session's age.
//
// A State that has been handed out is never changed. The rules edit a Clone, in which the fields of each part, run,
// intent and task may be assigned. What those fields point to, and the entries of the other lists, are shared with the
// original: replace them, never edit them.
type State struct {
	// Seq is the seq of the last journal record.
	Seq      int64    `json:"seq"`
	Counters Counters `json:"counters"`
	Turn     Turn     `json:"turn"`
	Memory   Memory   `json:"memory"`
	Setup    Setup    `json:"setup"`
	// Outboxes are indexed by the log that they deliver. The journal has none.
	Outboxes [LogCount]Outbox `json:"outboxes,omitzero"`

	Runs    []*Run    `json:"runs,omitempty"`
	Intents []*Intent `json:"intents,omitempty"`
	Tasks   []*Task   `json:"tasks,omitempty"`

	// Unread holds each line of a window, whole, until the think that rules on it has ended.
	Unread []*Entry `json:"unread,omitempty"`
	Talk   []*Entry `json:"talk,omitempty"`
	Notes  []*Entry `json:"notes,omitempty"`
	Held   []*Held  `json:"held,omitempty"`
	Facts  []*Fact  `json:"facts,omitempty"`
}

// Counters number what a session makes.
type Counters struct {
	Generation  int64 `json:"generation,omitempty"`
	Frames      int64 `json:"frames,omitempty"`
	Handoffs    int64 `json:"handoffs,omitempty"`
	Entries     int64 `json:"entries,omitempty"`
	Events      int64 `json:"events,omitempty"`
	Held        int64 `json:"held,omitempty"`
	Runs        int64 `json:"runs,omitempty"`
	Intents     int64 `json:"intents,omitempty"`
	Tasks       int64 `json:"tasks,omitempty"`
	Facts       int64 `json:"facts,omitempty"`
	Constraints int64 `json:"constraints,omitempty"`
}

// Origin is the window that a piece of work answers.
type Origin struct {
	Generation  int64  `json:"generation,omitempty"`
	WindowID    string `json:"window_id,omitempty"`
	Traceparent string `json:"traceparent,omitempty"`
	// Span is the traceparent of the window's own span, if the service traces.
	Span string `json:"span,omitempty"`
	// At is when the window was accepted.
	At Time `json:"at,omitempty"`
}

// Turn is where the reading of windows stands.
type Turn struct {
	// Latest is the last window, and Spoken the last that held a user's message.
	Latest Origin `json:"latest,omitzero"`
	Spoken Origin `json:"spoken,omitzero"`
	// Cut is the last entry that belongs to a window, Tried the last that a think has been given, and Ruled the last
	// that has a ruling.
	Cut   int64 `json:"cut,omitempty"`
	Tried int64 `json:"tried,omitempty"`
	Ruled int64 `json:"ruled,omitempty"`
	Inbox Inbox `json:"inbox,omitzero"`
	// Faulted is true from a failed think until the next ruling.
	Faulted  bool   `json:"faulted,omitempty"`
	Language string `json:"language,omitempty"`
	// UpdatedAt is the time of the last call from outside.
	UpdatedAt Time `json:"updated_at,omitempty"`
	// RateAt is when, in Unix microseconds, the allowance of windows is full again.
	RateAt int64 `json:"rate_at,omitempty"`
	// Revoked lists withdrawn tasks that no message has named yet.
	Revoked []string `json:"revoked,omitempty"`
}

// Inbox describes the stored events that wait to be cut into a window.
type Inbox struct {
	Events      int    `json:"events,omitempty"`
	FirstAt     Time   `json:"first_at,omitempty"`
	CutAt       Time   `json:"cut_at,omitempty"`
	Traceparent string `json:"traceparent,omitempty"`
}

// Memory is what remains of older talk and intents.
type Memory struct {
	Summary string `json:"summary,omitempty"`
	// SummaryTried is the last entry of Talk at the latest try to condense it.
	SummaryTried int64 `json:"summary_tried,omitempty"`
	// Finished lists the latest finished intents, oldest first.
	Finished []string `json:"finished,omitempty"`
}

// Setup is what the operator has decided for a session.
type Setup struct {
	Profile   Profile   `json:"profile,omitzero"`
	Settings  Settings  `json:"settings,omitzero"`
	Catalogue Catalogue `json:"catalogue,omitzero"`
}

// Settings are the service's settings that the rules read. They are journaled so that replay needs nothing else.
type Settings struct {
	Dispatch handoff.Mode `json:"dispatch,omitempty"`
	// WindowsPerSecond of 0 sets no limit.
	WindowsPerSecond float64       `json:"windows_per_second,omitempty"`
	LiveIntents      int           `json:"live_intents,omitempty"`
	Stages           int           `json:"stages,omitempty"`
	QuietGap         time.Duration `json:"quiet_gap,omitempty"`
	LongestWait      time.Duration `json:"longest_wait,omitempty"`
	Unclaimed        time.Duration `json:"unclaimed,omitempty"`
	Review           ReviewMode    `json:"review,omitempty"`
	// Traced gives each window a span, and each handoff a traceparent within it.
	Traced    bool `json:"traced,omitempty"`
	Speculate bool `json:"speculate,omitempty"`
	// Deliver says which logs have a webhook.
	Deliver [LogCount]bool `json:"deliver,omitzero"`
}

// ReviewMode says which plans a model scores, and revises if need be.
type ReviewMode string

// The review modes. Under ReviewRisky, the default, low-risk stages go out meanwhile; under ReviewAll none does.
const (
	ReviewNone  ReviewMode = "none"
	ReviewRisky ReviewMode = "risky"
	ReviewAll   ReviewMode = "all"
)

// Entry is a numbered line of conversation, or a note.
type Entry struct {
	Number int64 `json:"n"`
	brain.Line
}

// FromUser reports whether a person said the line.
func (e *Entry) FromUser() bool { return e.Role == brain.RoleUser }

// Clone returns a copy that the rules may edit.
func (s *State) Clone() *State {
	next := *s
	next.Runs, next.Intents, next.Tasks = cloneEach(s.Runs), cloneEach(s.Intents), cloneEach(s.Tasks)
	next.Unread, next.Talk = slices.Clone(s.Unread), slices.Clone(s.Talk)
	next.Notes, next.Held = slices.Clone(s.Notes), slices.Clone(s.Held)
	next.Facts = slices.Clone(s.Facts)
	return &next
}

func cloneEach[T any](items []*T) []*T {
	values, clones := make([]T, len(items)), make([]*T, len(items))
	for i, item := range items {
		values[i] = *item
		clones[i] = &values[i]
	}
	return clones
}

// OnHold reports whether a user's message has no ruling yet. It might say "stop", so no stage may start.
func (s *State) OnHold() bool {
	return slices.ContainsFunc(s.Unread, func(e *Entry) bool { return e.Number > s.Turn.Ruled && e.FromUser() })
}

// Run returns the run with this id, or nil.
func (s *State) Run(id string) *Run { return find(s.Runs, id) }

// Intent returns the intent with this id, or nil if it has left the working state.
func (s *State) Intent(id string) *Intent { return find(s.Intents, id) }

// Task returns the task with this id, or nil if it has left the working state.
func (s *State) Task(id string) *Task { return find(s.Tasks, id) }

func find[K comparable, T any, P keyed[K, T]](items []*T, key K) *T {
	for _, item := range items {
		if P(item).key() == key {
			return item
		}
	}
	return nil
}
