package exchange

import (
	"slices"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

// progress decides when a response ends.
type progress struct {
	// generation is that of the request's window, or 0. Merged windows are answered under the latest of them.
	generation int64
	// follows goes on past the request's outcome, until no work is left or the user is needed.
	follows bool
	// told is the last frame whose failure is old news.
	told int64

	concluded []version
	// stalled is true while a failed think holds all work until the user speaks again.
	stalled bool
	ending  Ending
}

// version is an intent as one window asked for it.
type version struct {
	intentID   string
	generation int64
}

func (p *progress) isAnswered() bool { return p.generation == 0 || len(p.concluded) > 0 }

// note takes account of a stored frame, and of whether this response shows it.
func (p *progress) note(frame *chat.Frame, shown bool) {
	m := frame.Message
	if m == nil {
		p.stalled = p.stalled && frame.Generation == 0
		return
	}
	if m.Payload.Outcome == "" {
		return
	}
	p.stalled = m.Payload.Reason == chat.ReasonModelFault && m.IntentID == nil
	own := m.Generation >= p.generation
	if own {
		concluded := version{generation: m.Generation}
		if m.IntentID != nil {
			concluded.intentID = *m.IntentID
		}
		p.concluded = append(p.concluded, concluded)
	}
	if shown && (own || p.follows) {
		p.ending = Ending{Outcome: m.Payload.Outcome}
		if m.Payload.Outcome == chat.Failed && frame.Seq > p.told {
			p.ending.Failure = &blackboard.Error{Code: blackboard.Code(m.Payload.Reason), Message: m.Text}
		}
	}
}

// over must be given the board that goes with the last frame noted.
func (p *progress) over(s stored) bool {
	live, planning := false, false
	for _, intent := range s.board.Intents {
		if intent.Status == blackboard.IntentActive {
			live = true
			planning = planning || intent.PlanOpen && intent.Generation >= p.generation &&
				!slices.Contains(p.concluded, version{intent.IntentID, intent.Generation})
		}
	}
	switch {
	case p.isAnswered() && p.stalled:
		return true
	case s.board.Processing.Phase != blackboard.PhaseIdle && (planning || !p.isAnswered()):
		return false
	}
	return !p.follows || !live || len(s.waiting()) > 0
}
