package blackboard

import (
	"time"

	"github.com/taskagent/task-agent/brain"
)

// Lease says which node does a piece of work, and until when the others leave it alone.
type Lease struct {
	Node  string `json:"node,omitempty"`
	Until Time   `json:"until,omitempty"`
}

// Run is a call of a brain that is under way.
type Run struct {
	ID      string        `json:"id"`
	Purpose brain.Purpose `json:"purpose"`
	// IntentID is the run's subject; for a think, that of its latest ruling.
	IntentID string `json:"intent_id,omitempty"`
	// TaskID is the task that a verify or a diagnose is about.
	TaskID string `json:"task_id,omitempty"`
	Origin Origin `json:"origin,omitzero"`
	// Lease names no node once its node has handed the run over.
	Lease     Lease `json:"lease,omitzero"`
	StartedAt Time  `json:"started_at"`
	// Chunks counts the closed tags taken so far.
	Chunks   int        `json:"chunks,omitempty"`
	Mode     brain.Mode `json:"mode,omitempty"`
	Problems []string   `json:"problems,omitempty"`
	// The run reads the entries after After, up to and including Through.
	After   int64   `json:"after,omitempty"`
	Through int64   `json:"through,omitempty"`
	Reading Reading `json:"reading,omitzero"`
	// Judgement is the body of a verdict, diagnosis or review. It counts when the run ends.
	Judgement string `json:"judgement,omitempty"`
}

// Reading is how far a think has come with its windows.
type Reading struct {
	// Messages counts the user messages that it reads.
	Messages int `json:"messages,omitempty"`
	Restarts int `json:"restarts,omitempty"`
	Retries  int `json:"retries,omitempty"`
	Rulings  int `json:"rulings,omitempty"`
	// Settled is true once its windows count as read.
	Settled bool `json:"settled,omitempty"`
	// Overtaken is true once the user has stopped everything in a later window, so that it may start nothing more.
	Overtaken bool `json:"overtaken,omitempty"`
	// Relation is that of the latest ruling, and Replied whether the user has had words for it.
	Relation brain.Relation `json:"relation,omitempty"`
	Replied  bool           `json:"replied,omitempty"`
	// Guess is the deep run that was started beside it.
	Guess string `json:"guess,omitempty"`
	// Unreadable says what was wrong with an <intent> tag.
	Unreadable string `json:"unreadable,omitempty"`
}

// Chunk is a closed tag of a brain's answer.
type Chunk struct {
	Tag      string `json:"tag"`
	Body     string `json:"body"`
	Unclosed bool   `json:"unclosed,omitempty"`
}

// End says how a run's stream ended.
type End struct {
	Fault *brain.Fault `json:"fault,omitempty"`
	// HandedOver means that the run's node shut down, which costs the intent nothing.
	HandedOver   bool       `json:"handed_over,omitempty"`
	Call         brain.Call `json:"call,omitzero"`
	FirstTokenMS int64      `json:"first_token_ms,omitempty"`
}

// Note keeps what a piece tells of a call that began at that time.
func (e *End) Note(piece brain.Piece, began time.Time) {
	if piece.Call != nil {
		e.Call = *piece.Call
		e.Call.Prompt = nil
	}
	if e.FirstTokenMS == 0 && piece.Text != "" {
		e.FirstTokenMS = max(time.Since(began).Milliseconds(), 1)
	}
}

// Held is a chunk, or the end of a stream, that waits for a ruling.
type Held struct {
	Number  int64         `json:"n"`
	RunID   string        `json:"run_id"`
	Purpose brain.Purpose `json:"purpose"`
	// IntentID is empty for what was written before the first ruling, by the think or by its guess.
	IntentID string `json:"intent_id,omitempty"`
	TaskID   string `json:"task_id,omitempty"`
	// MessageID is the id that the chunk's deltas had.
	MessageID string `json:"message_id,omitempty"`
	Chunk     Chunk  `json:"chunk,omitzero"`
	End       *End   `json:"end,omitempty"`
}

// Outbox tracks the delivery of one log to its webhook.
type Outbox struct {
	// Pending is sent in order, from its first span.
	Pending []Span `json:"pending,omitempty"`
	// Last is the latest entry that was added to Pending.
	Last int64 `json:"last,omitempty"`
	// Turn counts the leases, so that a sender that lost its own changes nothing.
	Turn     int64 `json:"turn,omitempty"`
	Lease    Lease `json:"lease,omitzero"`
	Failures int   `json:"failures,omitempty"`
	RetryAt  Time  `json:"retry_at,omitempty"`
	// Paused is true while the next entry would start a stage that the user may be stopping or changing.
	Paused bool       `json:"paused,omitempty"`
	Dead   []DeadSpan `json:"dead,omitempty"`
	// Buried is the Turn in which an entry last died.
	Buried int64 `json:"buried,omitempty"`
}

// Span is a run of a log's entries, both ends included.
type Span struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// DeadSpan is a Span whose delivery was given up.
type DeadSpan struct {
	Span
	Error string `json:"error"`
	At    Time   `json:"at"`
}
