package tracing

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/tracing/observe"
)

// Committed counts a step's records. Only the node that stored a step sees it, so the sum over nodes is the whole.
func (m *Metrics) Committed(step *observe.Step) {
	// timed is the window whose first handoff this step has timed.
	var timed int64
	for _, record := range step.Records {
		switch payload := record.Payload.(type) {
		case blackboard.Origin:
			if record.Type == blackboard.RecordWindow {
				m.countWindow(step, payload)
			}
		case *chat.Message:
			m.countMessage(step, payload)
		case handoff.Notice:
			if task := announced(step, payload); task != nil {
				m.handoffs.WithLabelValues(string(task.Spec.Source)).Inc()
				if origin := task.Spec.Origin; origin.Generation != timed && !handedOff(step.Before, origin) {
					timed = origin.Generation
					m.firstHandoff.Observe(elapsed(origin.At, step.At))
				}
			}
		case blackboard.CallRecord:
			if record.Type == blackboard.RecordCallEnded {
				m.countCall(payload)
			}
		case blackboard.AttemptRecord:
			m.countLease(step, record.Type, payload)
		case blackboard.RulingRecord:
			m.countRuling(payload.Ruling)
		case blackboard.Decision:
			m.corrections.WithLabelValues(payload.Strategy).Inc()
		case blackboard.IntentView:
			if payload.Status != blackboard.IntentActive && payload.ParentIntentID == "" && !payload.Cleanup {
				m.intents.WithLabelValues(string(payload.Status)).Inc()
			}
		case blackboard.TextRecord:
			// The other parts of a plan are refused under the name of their tag.
			if record.Type == blackboard.RecordRefused && !strings.HasPrefix(payload.Kind, "<") {
				m.refusedStages.Inc()
			}
		}
	}
}

// elapsed is never negative, although two nodes' clocks may differ.
func elapsed(from, to blackboard.Time) float64 { return max(to-from, 0).Seconds() }

func (m *Metrics) countWindow(step *observe.Step, origin blackboard.Origin) {
	m.windows.Inc()
	if origin == step.After.Turn.Spoken {
		m.unanswered.Add(step.SessionID, origin)
	}
}

// Speaking times the first text of a window.
func (m *Metrics) Speaking(sessionID string, origin blackboard.Origin) {
	m.answered(sessionID, origin.Generation, blackboard.TimeOf(time.Now()))
}

func (m *Metrics) answered(sessionID string, generation int64, at blackboard.Time) {
	if waiting, ok := m.unanswered.Peek(sessionID); ok && waiting.Generation == generation && m.unanswered.Remove(sessionID) {
		m.firstText.Observe(elapsed(waiting.At, at))
	}
}

func (m *Metrics) countMessage(step *observe.Step, message *chat.Message) {
	m.messages.WithLabelValues(string(message.Kind)).Inc()
	m.answered(step.SessionID, message.Generation, step.At)
	if outcome := message.Payload.Outcome; outcome != "" {
		if at := cmp.Or(acceptedAt(step.Before, message.Generation), acceptedAt(step.After, message.Generation)); at != 0 {
			m.final.WithLabelValues(string(outcome)).Observe(elapsed(at, step.At))
		}
	}
}

// acceptedAt returns when a window was taken, or zero if nothing in the state stems from it.
func acceptedAt(state *blackboard.State, generation int64) blackboard.Time {
	if state.Turn.Spoken.Generation == generation {
		return state.Turn.Spoken.At
	}
	for _, run := range state.Runs {
		if run.Origin.Generation == generation {
			return run.Origin.At
		}
	}
	for _, intent := range state.Intents {
		if intent.Brief.Origin.Generation == generation {
			return intent.Brief.Origin.At
		}
	}
	return 0
}

func handedOff(state *blackboard.State, origin blackboard.Origin) bool {
	return slices.ContainsFunc(state.Tasks, func(task *blackboard.Task) bool {
		return task.Announced && task.Spec.Origin.Generation == origin.Generation
	})
}

func (m *Metrics) countCall(call blackboard.CallRecord) {
	purpose, result := string(call.Purpose), call.Result
	if result != resultOK && result != resultCancelled && result != resultHandedOver {
		m.faults.WithLabelValues(purpose, m.causes.label(result)).Inc()
		result = "fault"
	}
	m.calls.WithLabelValues(purpose, result).Inc()
}

// Called counts tokens here, since the journal has none for a call that was cancelled.
func (m *Metrics) Called(call *observe.Call) {
	purpose := string(call.Run.Purpose)
	if !call.FirstToken.IsZero() {
		m.firstToken.WithLabelValues(purpose).Observe(call.FirstToken.Sub(call.Began).Seconds())
	}
	// A counter panics at a negative number, which a provider may report.
	input, output, cached := float64(max(call.InputTokens, 0)), float64(max(call.OutputTokens, 0)), float64(max(call.CachedTokens, 0))
	if call.Cancelled {
		m.wastedTokens.WithLabelValues(purpose).Add(input + output)
	} else if call.Fault == nil {
		m.callTime.WithLabelValues(purpose).Observe(call.Ended.Sub(call.Began).Seconds())
	}
	if call.Model != "" {
		model := m.models.label(call.Model)
		m.tokens.WithLabelValues(purpose, model, "input").Add(input)
		m.tokens.WithLabelValues(purpose, model, "output").Add(output)
		m.tokens.WithLabelValues(purpose, model, "cached").Add(cached)
	}
}

func (m *Metrics) countLease(step *observe.Step, recordType string, attempt blackboard.AttemptRecord) {
	if recordType == blackboard.RecordAttemptEnded {
		m.leasesEnded.WithLabelValues(attempt.Result).Inc()
		return
	}
	m.leasesStarted.Inc()
	if task := step.After.Task(attempt.TaskID); task != nil && attempt.Lease == 1 {
		m.claimWait.Observe(elapsed(task.ReadyAt, step.At))
	}
}

func (m *Metrics) countRuling(ruling brain.Ruling) {
	relation := ruling.Relation
	if !slices.Contains([]brain.Relation{brain.Amend, brain.Replace, brain.Cancel, brain.Noop}, relation) {
		relation = brain.New // The rules take it so.
	}
	m.rulings.WithLabelValues(string(relation)).Inc()
	if relation == brain.Amend || relation == brain.Replace || len(ruling.Invalidates) > 0 {
		m.userCorrections.Inc()
	}
}
