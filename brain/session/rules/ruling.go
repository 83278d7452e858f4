package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/tags"
	"github.com/taskagent/task-agent/chat"
)

// keptAmendments is how many earlier lines of a request stay with its intent, beside the first.
const keptAmendments = 8

// applyRuling does what a think has decided. It leaves the ruling's intent and relation on the run, for the reply
// and the stages that follow.
func (s *step) applyRuling(run *blackboard.Run, ruling brain.Ruling) {
	target := s.target(ruling.Target)
	// A slow think may still be ruling when a later one has acted on newer words, which count for more.
	revises := ruling.Relation == brain.Amend || ruling.Relation == brain.Replace
	if run.Reading.Overtaken || revises && target != nil && newer(target, run) {
		run.IntentID, run.Reading.Relation = "", ""
		s.record(blackboard.RecordDiscarded, blackboard.TextRecord{Kind: tags.Intent, Text: string(encode(ruling))})
		return
	}
	run.IntentID, run.Reading.Relation, run.Reading.Replied = "", ruling.Relation, false
	constrained := s.answerFromChat(run, ruling, target)
	s.takeUserCorrections(run, ruling, target)
	switch relation := ruling.Relation; {
	case s.supplyPlaybook(run, ruling):
	case relation == brain.Noop:
		if target != nil && target.Live() {
			run.IntentID = target.ID
		}
	case relation == brain.Cancel:
		s.cancelRuled(run, ruling.Target)
	case relation == brain.Amend:
		s.amend(run, ruling, target)
	case relation == brain.Replace:
		s.openIntent(run, ruling, target)
	default:
		s.openIntent(run, ruling, nil)
	}
	if ruling.Relation != brain.Noop { // Mere talk sets no limit, but an answer can.
		constrained = run.IntentID
	}
	if intent := s.Intent(constrained); intent != nil && intent.Live() {
		for _, quote := range last(ruling.Constraints, maxConstraints) {
			s.takePart(intent, blackboard.Chunk{Tag: tags.Constraint, Body: string(encode(brain.Citation{Quote: quote}))})
		}
	}
	s.record(blackboard.RecordRuling, blackboard.RulingRecord{Ruling: ruling, WindowID: run.Origin.WindowID, IntentID: run.IntentID})
	if run.Reading.Relation == "" {
		run.IntentID = "" // If a playbook ends the intent, the think must still go on to its next ruling.
	}
}

func newer(intent *blackboard.Intent, run *blackboard.Run) bool {
	return intent.Brief.Origin.Generation > run.Origin.Generation
}

// named returns the user's intent that a ruling means, which for a child intent is the one at its top.
func (s *step) named(name string) *blackboard.Intent {
	if intent := s.referred(name); intent != nil && own(topOf(s.State, intent)) {
		return topOf(s.State, intent)
	}
	return nil
}

func (s *step) referred(name string) *blackboard.Intent {
	for _, intent := range s.Intents {
		if name == intent.ID || name == intent.Ref() {
			return intent
		}
	}
	return nil
}

// target returns the named intent, or else the newest live one.
func (s *step) target(name string) *blackboard.Intent {
	if intent := s.named(name); intent != nil {
		return intent
	}
	if live := s.liveIntents(); len(live) > 0 {
		return live[len(live)-1]
	}
	return nil
}

// liveIntents lists those that the user opened.
func (s *step) liveIntents() []*blackboard.Intent {
	return without(s.Intents, func(intent *blackboard.Intent) bool { return !intent.Live() || !own(intent) })
}

// roomForIntent tells the user if there is none, and then silences the rest of the ruling.
func (s *step) roomForIntent(run *blackboard.Run) bool {
	limit := s.Setup.Settings.LiveIntents
	if len(s.liveIntents()) < limit {
		return true
	}
	run.Reading.Relation = ""
	s.sayFailure(run.Origin, "", chat.Payload{Reason: chat.ReasonLimit}, fmt.Sprintf(s.words().tooManyIntents, limit))
	return false
}

func (s *step) newIntent(brief *blackboard.Brief) *blackboard.Intent {
	s.Counters.Intents++
	id := s.newID("intent", s.Counters.Intents)
	intent := &blackboard.Intent{
		ID: id, RootID: id, Number: s.Counters.Intents, Status: blackboard.IntentActive,
		Brief: brief, CreatedAt: s.now, Open: true, Version: 1,
	}
	s.Intents = with(s.Intents, intent)
	return intent
}

func (s *step) openIntent(run *blackboard.Run, ruling brain.Ruling, replaced *blackboard.Intent) {
	replacing := replaced != nil && replaced.Live()
	if !replacing && !s.roomForIntent(run) {
		return
	}
	intent := s.newIntent(s.brief(run, ruling, nil))
	if replaced != nil {
		intent.RootID = replaced.RootID
		if known := document(replaced).Context; len(known.Constraints) > 0 {
			edit(intent).Context = blackboard.PlanContext{Constraints: known.Constraints, Overruled: known.Overruled} // A ruling is a model's, and cannot drop them.
		}
	}
	if replacing {
		replaced.SupersededBy = intent.ID
		s.endIntent(replaced, blackboard.IntentSuperseded)
	}
	s.record(blackboard.RecordIntent, intent.View())
	switch {
	case ruling.Playbook != "":
		s.choosePlaybook(run, intent, ruling)
	case !ruling.Deep:
		intent.Writer = run.ID
	case !s.adoptGuess(run, intent):
		s.writePlan(intent)
	}
	run.IntentID = intent.ID
}

// amend takes a finished intent up again rather than opening another, so that its completed stages stay done.
func (s *step) amend(run *blackboard.Run, ruling brain.Ruling, intent *blackboard.Intent) {
	if users := without(s.Intents, func(other *blackboard.Intent) bool { return !own(other) }); intent == nil && len(users) > 0 {
		if newest := users[len(users)-1]; newest.Status == blackboard.IntentCompleted || newest.Status == blackboard.IntentFailed {
			intent = newest
		}
	}
	if intent == nil || intent.Status == blackboard.IntentSuperseded {
		ruling.Deep, ruling.Playbook = true, ""
		s.openIntent(run, ruling, s.successor(intent))
		return
	}
	if !intent.Live() {
		if !s.roomForIntent(run) {
			return
		}
		intent.Status, intent.EndedAt = blackboard.IntentActive, 0
		s.Memory.Finished = without(s.Memory.Finished, func(id string) bool { return id == intent.ID })
	}
	s.silence(intent)
	s.leavePlaybook(intent)
	intent.Brief, intent.Spent = s.brief(run, ruling, intent.Brief), blackboard.Budget{}
	s.beginRevision(intent, nil, "")
	run.IntentID = intent.ID
}

// successor returns the live intent that has replaced this one, if any.
func (s *step) successor(intent *blackboard.Intent) *blackboard.Intent {
	for intent != nil && !intent.Live() {
		intent = s.Intent(intent.SupersededBy)
	}
	return intent
}

func (s *step) brief(run *blackboard.Run, ruling brain.Ruling, earlier *blackboard.Brief) *blackboard.Brief {
	brief := &blackboard.Brief{Summary: ruling.Summary, Origin: run.Origin}
	if earlier != nil {
		brief.Summary = cmp.Or(brief.Summary, earlier.Summary)
		if len(earlier.Request) > 0 {
			brief.Request = append(brief.Request, earlier.Request[0])
			for _, line := range last(earlier.Request[1:], keptAmendments) {
				brief.Request = append(brief.Request, clipLine(line))
			}
		}
	}
	for _, entry := range s.unread(run.After, run.Through) {
		brief.Request = append(brief.Request, entry.Line)
		brief.Summary = cmp.Or(brief.Summary, entry.Text)
		brief.Latest++
	}
	brief.Summary = clip(brief.Summary, briefBytes)
	return brief
}

// cancelRuled stops the named intent, or all of them: when in doubt, stop. The think's reply closes the last.
func (s *step) cancelRuled(run *blackboard.Run, name string) {
	intents := without(s.liveIntents(), func(intent *blackboard.Intent) bool { return newer(intent, run) })
	if named := s.named(name); named != nil {
		intents = without(intents, func(intent *blackboard.Intent) bool { return intent != named })
	} else if run.Reading.Messages > 0 {
		for _, other := range s.Runs {
			other.Reading.Overtaken = other.Reading.Overtaken || other.Purpose == brain.Think && other.Through < run.Through
		}
	}
	for i, intent := range intents {
		s.endIntent(intent, blackboard.IntentCancelled)
		if i < len(intents)-1 {
			s.conclude(run.Origin, intent.ID, chat.Cancelled, fmt.Sprintf(s.words().stoppedIntent, intent.Brief.Summary))
		} else {
			run.IntentID = intent.ID
		}
	}
}

// cancelAll is the stop button: it needs no model, so it works when nothing else does.
func (s *step) cancelAll() error {
	busy := func(run *blackboard.Run) bool { return run.Purpose == brain.Acknowledge || run.Purpose == brain.Think }
	live := s.liveIntents()
	unanswered := s.OnHold() || slices.ContainsFunc(s.Runs, busy)
	if len(live) == 0 && !unanswered && len(s.Unread) == 0 {
		return errRepeat
	}
	if s.Turn.Inbox.Events > 0 {
		s.cutInbox()
	}
	s.Turn.UpdatedAt, s.Turn.Tried = s.now, s.Turn.Cut
	s.markRead(s.Turn.Cut)
	for _, run := range s.Runs {
		if reading := run.Reading; reading.Relation == brain.Cancel && !reading.Replied && run.IntentID != "" {
			s.closeRuling(run, nil) // Its reply was to close the intent that it stopped.
		}
	}
	s.stopRuns(busy)
	origin := cmp.Or(s.Turn.Spoken, s.Turn.Latest)
	for _, intent := range live {
		s.endIntent(intent, blackboard.IntentCancelled)
		s.conclude(origin, intent.ID, chat.Cancelled, fmt.Sprintf(s.words().stoppedIntent, intent.Brief.Summary))
	}
	if len(live) == 0 && unanswered {
		s.conclude(origin, "", chat.Cancelled, s.words().stopped)
	}
	return nil
}
