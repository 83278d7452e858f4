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
	// endings holds the outcomes that the response has shown, oldest first.
	endings []intentEnding
}

type intentEnding struct {
	Ending
	intentID string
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
	var intentID string
	if m.IntentID != nil {
		intentID = *m.IntentID
	}
	own := m.Generation >= p.generation
	if own {
		p.concluded = append(p.concluded, version{intentID, m.Generation})
	}
	if shown && (own || p.follows) {
		ending := Ending{Outcome: m.Payload.Outcome}
		if m.Payload.Outcome == chat.Failed && frame.Seq > p.told {
			ending.Failure = &blackboard.Error{Code: blackboard.Code(m.Payload.Reason), Message: m.Text}
		}
		p.endings = append(p.endings, intentEnding{ending, intentID})
	}
}

// ending returns the latest outcome. A cleanup that went well is none: the request that it undid still failed or was stopped.
func (p *progress) ending(board blackboard.Board) Ending {
	for _, ending := range slices.Backward(p.endings) {
		cleanup := slices.ContainsFunc(board.Intents, func(intent blackboard.IntentView) bool {
			return intent.Cleanup && intent.IntentID == ending.intentID
		})
		if !cleanup || ending.Outcome != chat.Completed {
			return ending.Ending
		}
	}
	return Ending{}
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
