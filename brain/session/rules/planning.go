package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/tags"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

// An intent's budget. Calls, tokens and time bound the rest together, so that the limits do not multiply.
const (
	maxRevisions = 3
	maxRepairs   = 2
	maxRetries   = 6
	maxCalls     = 24
	maxTokens    = 500_000
	maxThinking  = 30 * time.Minute
)

func overBudget(spent blackboard.Budget) bool {
	return spent.Calls >= maxCalls || spent.Tokens >= maxTokens || spent.ThinkingMS >= maxThinking.Milliseconds()
}

// writePlan asks the deep brain for whatever the intent's draft lacks.
func (s *step) writePlan(intent *blackboard.Intent) {
	draft, spent := &intent.Draft, &topOf(s.State, intent).Spent
	if overBudget(*spent) || s.gapSpent(intent) {
		s.giveUp(intent, chat.Payload{Reason: chat.ReasonLimit}, s.words().overBudget)
		return
	}
	mode, problems := brain.Plan, s.graph(intent).problems()
	switch {
	case draft.Revising:
		mode, problems = brain.Revise, slices.Concat(draft.Problems, problems)
		if len(draft.Problems) == 0 {
			problems = append(s.graph(intent).failures(), problems...)
		}
		draft.Previous = ""
	case intent.Stages > 0 && draft.Continuations+draft.Repairs+draft.Handovers > 0:
		mode = brain.Continue
	}
	draft.Seen, draft.Wrote = nil, false
	spent.Calls++
	intent.Writer = s.startRun(blackboard.Run{
		Purpose: brain.Deep, IntentID: intent.ID, Origin: intent.Brief.Origin, Mode: mode, Problems: problems,
	}).ID
}

// beginRevision freezes the unfinished stages until the new plan keeps them: all, or with a start those from there on.
func (s *step) beginRevision(intent *blackboard.Intent, problems []string, start string) {
	s.dropConfirms(intent, nil)
	g := s.graph(intent)
	for _, task := range g.tasks {
		affected := g.byKey[start] == nil || task.Status == handoff.Failed || g.reaches([]string{task.Spec.Key}, start)
		task.Retired, task.KeptAfter = task.Status.Revoked(), ""
		task.Unconfirmed = !task.Retired && task.Spec.Settles == "" && (stale(task) || affected && (!task.Status.Final() || openTry(task)))
	}
	intent.Version++
	intent.Open, intent.Broken = true, false
	intent.Draft = blackboard.Draft{Revising: true, Problems: problems}
	s.record(blackboard.RecordIntent, intent.View())
	s.writePlan(intent)
}

// silence ends every run that works on the intent's plan, and discards what they have written but not issued.
func (s *step) silence(intent *blackboard.Intent) {
	s.stopRuns(func(run *blackboard.Run) bool {
		if run.Purpose == brain.Think && (!run.Reading.Settled || run.Reading.Relation == brain.Noop) {
			return false // It still owes the user a ruling or an answer.
		}
		return run.IntentID == intent.ID && run.Purpose != brain.Verify
	})
	s.discardHeld(func(held *blackboard.Held) bool { return held.IntentID == intent.ID })
	intent.Writer, intent.Reviewing = "", false
}

// applyToPlan takes a piece of output that no hold keeps back.
func (s *step) applyToPlan(piece *blackboard.Held) {
	intent := s.Intent(piece.IntentID)
	switch {
	case intent == nil || !intent.Live():
		s.discard(piece)
	case intent.Writer != piece.RunID:
		s.takeFirstStage(intent, piece)
	case piece.End != nil:
		s.writerEnded(intent, piece)
	case piece.Purpose == brain.Report:
		intent.Draft.ReplyID, intent.Draft.Reply = piece.MessageID, piece.Chunk.Body
	default:
		s.takePlanTag(intent, piece)
	}
}

// takeFirstStage lets the fast brain issue one stage of a plan that the deep brain has only begun to think about.
// The deep run starts over, since it would otherwise plan the same step again in other words.
func (s *step) takeFirstStage(intent *blackboard.Intent, piece *blackboard.Held) {
	stage, err := brain.ParseStage(piece.Chunk.Body)
	if piece.Purpose != brain.Think || piece.Chunk.Tag != tags.StageTask || err != nil ||
		!s.obvious(stage) || !intent.Open || intent.Version > 1 || intent.Stages > 0 || intent.Draft.Summarized {
		s.discard(piece)
		return
	}
	writer := intent.Writer
	s.stopRuns(func(run *blackboard.Run) bool { return run.ID == writer })
	s.discardHeld(func(held *blackboard.Held) bool { return held.RunID == writer })
	s.takePlanTag(intent, piece)
	if intent.Live() && !intent.Broken {
		s.writePlan(intent)
	}
}

// obvious reports whether a stage is plain and safe enough for the fast brain to issue.
func (s *step) obvious(stage brain.Stage) bool {
	stage, err := s.gates().Pass(stage)
	return err == nil && stage.Risk != handoff.RiskHigh && len(stage.After) == 0 && stage.Confirm == nil && !stage.Expand
}

func (s *step) takePlanTag(intent *blackboard.Intent, piece *blackboard.Held) {
	body := piece.Chunk.Body
	text := blackboard.TextRecord{IntentID: intent.ID, Text: body}
	switch piece.Chunk.Tag {
	case tags.Reasoning:
		s.record(blackboard.RecordReasoning, text)
	case tags.Milestone:
		s.record(blackboard.RecordMilestone, text)
	case tags.StageTask:
		s.record(blackboard.RecordStage, text)
		s.flushReply(intent)
		s.takeStage(intent, piece)
		s.dispatch(intent)
	case tags.Keep:
		s.keepStages(intent, body)
		s.dispatch(intent)
	case tags.Warning:
		s.record(blackboard.RecordWarning, text)
		if body != "" {
			s.sayAbout(intent, speech{id: piece.MessageID, kind: chat.Blocker, text: body, payload: chat.Payload{Reason: chat.ReasonWarning}})
		}
	case tags.FinalSummary:
		s.record(blackboard.RecordSummary, text)
		s.takeFinalSummary(intent, piece)
	default:
		s.takePart(intent, piece.Chunk)
		s.dispatch(intent)
	}
}

// takeFinalSummary keeps the summary back while the plan's end may yet withdraw a stage, so that the user is not told of
// a new plan with the old one still standing.
func (s *step) takeFinalSummary(intent *blackboard.Intent, piece *blackboard.Held) {
	draft, g, body := &intent.Draft, s.graph(intent), piece.Chunk.Body
	kind, payload := g.summaryVoice()
	draft.Wrote = draft.Wrote || body != ""
	switch {
	case kind == "" || body == "":
	case slices.ContainsFunc(g.tasks, func(task *blackboard.Task) bool { return task.Unconfirmed }):
		s.flushReply(intent)
		draft.ReplyID, draft.Reply = piece.MessageID, body
	default:
		draft.Summarized = true
		s.dropReply(intent)
		s.sayAbout(intent, speech{id: piece.MessageID, kind: kind, text: body, payload: payload})
	}
}

// flushReply speaks a reply or summary that was kept back, once it is plain that more follows.
func (s *step) flushReply(intent *blackboard.Intent) {
	if draft := &intent.Draft; draft.Reply != "" {
		s.sayAbout(intent, speech{id: draft.ReplyID, kind: chat.Progress, text: draft.Reply})
		draft.ReplyID, draft.Reply = "", ""
	}
}

func (s *step) writerEnded(intent *blackboard.Intent, piece *blackboard.Held) {
	draft, end := &intent.Draft, piece.End
	intent.Writer = ""
	fault := end.Fault
	if fault == nil && !draft.Wrote {
		fault = &brain.Fault{Cause: brain.CauseEmpty}
	}
	switch {
	case piece.Purpose == brain.Report:
		s.complete(intent)
	case piece.Purpose == brain.Diagnose:
		s.diagnoseEnded(intent, piece)
	case piece.Purpose == brain.Review:
		s.reviewEnded(intent, piece)
	case piece.Purpose == brain.Think && draft.Reply != "" && end.Fault == nil && !end.HandedOver:
		s.sayAbout(intent, speech{id: draft.ReplyID, kind: chat.Final, text: draft.Reply, payload: chat.Payload{Outcome: chat.Answered}})
		s.endIntent(intent, blackboard.IntentCompleted)
	case end.HandedOver:
		s.flushReply(intent)
		draft.Handovers++
		topOf(s.State, intent).Spent.Calls--
		s.writePlan(intent)
	case fault == nil:
		s.closePlan(intent)
	case piece.Purpose == brain.Think || fault.Cause.Resumable() && draft.Continuations < maxContinuations:
		s.flushReply(intent)
		draft.Continuations++
		s.writePlan(intent)
	default:
		s.giveUp(intent, faultPayload(fault), s.words().fault(fault.Cause))
	}
}

// closePlan follows a run that ended well.
func (s *step) closePlan(intent *blackboard.Intent) {
	draft := &intent.Draft
	abandoned := s.graph(intent).abandoned()
	summary := speech{id: draft.ReplyID, text: draft.Reply}
	if summary.text != "" {
		summary.kind, summary.payload = s.graph(intent).summaryVoice()
		draft.ReplyID, draft.Reply = "", ""
	}
	draft.Revising = false
	s.dropUnconfirmed(intent) // Also after a repair, which may fill a frozen stage's gap with another stage.
	g := s.graph(intent)
	if problems := g.problems(); len(problems) > 0 {
		if draft.Repairs >= maxRepairs {
			s.giveUp(intent, chat.Payload{Reason: chat.ReasonBadStage}, s.words().badStage)
			return
		}
		draft.Repairs++
		draft.Repairing = true
		s.writePlan(intent)
		return
	}
	summarized := draft.Summarized
	s.dropReply(intent)
	if summary.kind != "" {
		summarized = true
		s.sayAbout(intent, summary)
	}
	intent.Open, intent.Draft = false, blackboard.Draft{}
	switch {
	case abandoned:
		if !summarized {
			s.sayFailure(intent.Brief.Origin, intent.ID, chat.Payload{Reason: chat.ReasonStageFailed}, fmt.Sprintf(s.words().failed, intent.Brief.Summary))
		}
		s.endIntent(intent, blackboard.IntentFailed)
	case len(g.tasks) == 0:
		if !summarized {
			s.conclude(intent.Brief.Origin, intent.ID, chat.Answered, s.words().nothingToDo)
		}
		s.endIntent(intent, blackboard.IntentCompleted)
	default:
		if !summarized {
			s.conclude(intent.Brief.Origin, intent.ID, chat.Planned, s.words().planned+g.list())
		}
		s.record(blackboard.RecordIntent, intent.View())
		if s.wantsReview(g) {
			s.review(intent)
		}
	}
}

// giveUp stops planning. The stages already issued go on, and the plan stays open.
func (s *step) giveUp(intent *blackboard.Intent, payload chat.Payload, text string) {
	s.dropReply(intent)
	s.silence(intent)
	if s.forgoRevision(intent) {
		return
	}
	intent.Broken, intent.BrokenBy = true, string(payload.Reason)
	s.sayFailure(intent.Brief.Origin, intent.ID, payload, text)
	if s.stuck(s.graph(intent)) {
		s.endIntent(intent, blackboard.IntentFailed)
	}
}
