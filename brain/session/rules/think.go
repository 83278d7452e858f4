package rules

import (
	"cmp"
	"slices"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/tags"
	"github.com/taskagent/task-agent/chat"
)

const (
	// maxRestarts keeps a user who never pauses from never getting an answer.
	maxRestarts = 3
	// maxContinuations bounds the further calls after a cut, empty or stalled stream.
	maxContinuations = 2
)

// reader returns the think whose windows have no ruling yet. There is at most one.
func (s *step) reader() *blackboard.Run {
	for _, run := range s.Runs {
		if run.Purpose == brain.Think && !run.Reading.Settled {
			return run
		}
	}
	return nil
}

func (s *step) acknowledge(origin blackboard.Origin) {
	if reader := s.reader(); s.running(brain.Acknowledge) || reader != nil && reader.Reading.Messages > 0 {
		return
	}
	s.startRun(blackboard.Run{Purpose: brain.Acknowledge, Origin: origin, After: s.Turn.Ruled, Through: s.Turn.Cut})
}

func (s *step) takeAcknowledgement(run *blackboard.Run, piece blackboard.Held) {
	if piece.Chunk.Tag == tags.Text && piece.Chunk.Body != "" {
		s.say(speech{id: piece.MessageID, kind: chat.Acknowledgement, text: piece.Chunk.Body, origin: run.Origin})
	}
}

// readWindows starts a think if there is something new to read and its turn has come.
func (s *step) readWindows() {
	s.forgetRead()
	fresh := s.unread(s.Turn.Tried, s.Turn.Cut)
	if len(fresh) == 0 {
		return
	}
	if countMessages(fresh) == 0 && s.running(brain.Think) {
		return
	}
	var reading blackboard.Reading
	if reader := s.reader(); reader != nil {
		if reader.Reading.Rulings > 0 || reader.Reading.Restarts >= maxRestarts {
			return
		}
		reading.Restarts = reader.Reading.Restarts + 1
		s.stopRuns(func(run *blackboard.Run) bool { return run == reader })
	}
	s.startThink(reading, nil)
}

func (s *step) startThink(reading blackboard.Reading, problems []string) {
	reading.Messages = countMessages(s.unread(s.Turn.Ruled, s.Turn.Cut))
	origin := s.Turn.Latest
	if reading.Messages > 0 {
		origin = s.Turn.Spoken
	}
	s.Turn.Tried = s.Turn.Cut
	s.speculate(s.startRun(blackboard.Run{
		Purpose: brain.Think, Origin: origin, After: s.Turn.Ruled, Through: s.Turn.Cut, Reading: reading, Problems: problems,
	}))
}

// forgetRead drops the lines that have a ruling and that no run still reads.
func (s *step) forgetRead() {
	through := s.Turn.Ruled
	for _, run := range s.Runs {
		if run.Purpose == brain.Think || run.Purpose == brain.Acknowledge {
			through = min(through, run.After)
		}
	}
	s.Unread = without(s.Unread, func(e *blackboard.Entry) bool { return e.Number <= through })
}

// markRead lifts the hold of the lines up to and including through.
func (s *step) markRead(through int64) {
	for _, entry := range s.unread(s.Turn.Ruled, through) {
		if entry.FromUser() {
			s.remember(entry.Line)
		} else {
			s.note(entry.Speaker, nil, entry.Text)
		}
	}
	s.Turn.Ruled = max(s.Turn.Ruled, through)
}

func (s *step) takeThought(run *blackboard.Run, piece blackboard.Held) {
	switch tag := piece.Chunk.Tag; {
	case tag == tags.Intent:
		s.takeRuling(run, piece.Chunk.Body)
	case tag == tags.Reasoning:
		s.record(blackboard.RecordReasoning, blackboard.TextRecord{Text: piece.Chunk.Body})
	case run.Reading.Rulings == 0:
		s.hold(piece)
	case tag == tags.Reply:
		s.takeReply(run, piece)
	case run.Reading.Relation == brain.New || run.Reading.Relation == brain.Replace:
		s.holdOrApply(piece)
	default:
		s.discard(&piece)
	}
}

func (s *step) takeRuling(run *blackboard.Run, body string) {
	ruling, err := brain.ParseRuling(body)
	s.closeRuling(run, nil)
	reading := &run.Reading
	if err != nil {
		// What follows belongs to a ruling that nobody knows.
		reading.Unreadable, reading.Relation = err.Error(), ""
		return
	}
	reading.Rulings++
	s.Turn.Faulted = false
	// A think that reads several messages may rule on each, and the last may be "stop".
	if reading.Rulings >= reading.Messages && reading.Unreadable == "" {
		s.settleReading(run)
	}
	s.applyRuling(run, ruling)
	s.dropWrongGuesses()
	s.releaseHeld()

	early := func(held *blackboard.Held) bool { return held.RunID == run.ID && held.IntentID == "" }
	pieces := slices.Clone(s.Held)
	s.Held = without(s.Held, early)
	for _, held := range pieces {
		if early(held) {
			piece := *held
			piece.IntentID = run.IntentID
			s.takeThought(run, piece)
		}
	}
}

func (s *step) settleReading(run *blackboard.Run) {
	run.Reading.Settled = true
	s.markRead(run.Through)
}

// replyVoice says how the reply to a think's latest ruling is spoken; an empty kind means not at all.
func replyVoice(state *blackboard.State, run *blackboard.Run) (chat.Kind, chat.Outcome) {
	switch run.Reading.Relation {
	case brain.Noop:
		return chat.Final, chat.Answered
	case brain.Cancel:
		return chat.Final, chat.Cancelled
	case "":
		return "", ""
	}
	intent := state.Intent(run.IntentID)
	switch {
	case intent == nil || !intent.Live():
		return "", ""
	case intent.Writer == run.ID && intent.Stages == 0:
		return chat.Final, chat.Answered
	}
	return chat.Progress, ""
}

func (s *step) takeReply(run *blackboard.Run, piece blackboard.Held) {
	kind, outcome := replyVoice(s.State, run)
	if kind == "" || piece.Chunk.Body == "" {
		s.discard(&piece)
		return
	}
	run.Reading.Replied = true
	s.dropAcknowledgement(run.Origin)
	if intent := s.Intent(run.IntentID); intent != nil && intent.Writer == run.ID && kind == chat.Final {
		s.flushReply(intent)
		intent.Draft.ReplyID, intent.Draft.Reply = piece.MessageID, piece.Chunk.Body
		return
	}
	s.say(speech{
		id: piece.MessageID, kind: kind, text: piece.Chunk.Body, origin: run.Origin, intentID: run.IntentID,
		payload: chat.Payload{Outcome: outcome},
	})
}

// dropAcknowledgement keeps first words from arriving after the reply.
func (s *step) dropAcknowledgement(origin blackboard.Origin) {
	s.stopRuns(func(run *blackboard.Run) bool {
		return run.Purpose == brain.Acknowledge && run.Origin.Generation <= origin.Generation
	})
}

// dropReply keeps a slow think from saying that more will follow once the plan has had its last word. The think goes on
// apart from the intent, since it may have further rulings to write.
func (s *step) dropReply(intent *blackboard.Intent) {
	for _, run := range s.Runs {
		if run.Purpose == brain.Think && run.IntentID == intent.ID && run.ID != intent.Writer && run.Reading.Relation != brain.Noop {
			run.IntentID, run.Reading.Relation = "", ""
		}
	}
}

// closeRuling finishes what a think's latest ruling began. end is nil if another ruling follows.
func (s *step) closeRuling(run *blackboard.Run, end *blackboard.End) {
	reading := run.Reading
	if intent := s.Intent(run.IntentID); intent != nil && intent.Writer == run.ID {
		piece := blackboard.Held{RunID: run.ID, Purpose: brain.Think, IntentID: intent.ID, End: cmp.Or(end, &blackboard.End{})}
		run.IntentID = "" // If this ends the intent, the think must still go on to its next ruling.
		if slices.ContainsFunc(s.Held, func(held *blackboard.Held) bool { return held.IntentID == intent.ID }) {
			s.hold(piece)
		} else {
			s.applyToPlan(&piece)
		}
	}
	switch {
	case reading.Replied:
	case reading.Relation == brain.Cancel:
		s.conclude(run.Origin, run.IntentID, chat.Cancelled, s.words().stopped)
	case reading.Relation != brain.Noop || end == nil || reading.Messages == 0 || !reading.Settled:
	case end.Fault != nil:
		s.sayFault(run.Origin, end.Fault, "")
	default:
		s.conclude(run.Origin, run.IntentID, chat.Answered, s.statusLine())
	}
	run.Reading.Relation = ""
}

func (s *step) thinkEnded(run *blackboard.Run, end *blackboard.End) {
	reading := &run.Reading
	whole := end.Fault == nil && !end.HandedOver
	if whole && !reading.Settled && reading.Rulings > 0 && reading.Unreadable == "" {
		s.settleReading(run)
		s.releaseHeld()
	}
	if whole || !s.answerAgain(run, end) {
		s.closeRuling(run, end)
	}
	s.discardHeld(func(held *blackboard.Held) bool { return held.RunID == run.ID && held.IntentID == "" })
	if reading.Settled {
		if reading.Unreadable != "" {
			s.sayFault(run.Origin, &brain.Fault{Cause: brain.CauseEmpty}, "")
		}
		return
	}

	fault, problems := end.Fault, run.Problems
	if whole {
		fault = &brain.Fault{Cause: brain.CauseEmpty}
		problems = []string{cmp.Or(reading.Unreadable, "Your last answer had no <intent> tag. Write it first.")}
	}
	if reading.Rulings > 0 {
		problems = with(problems, "Your last answer was taken in part, and the intents show its effect. Do not repeat them; rule on the rest, or write noop.")
	}
	again := blackboard.Reading{Restarts: reading.Restarts, Retries: reading.Retries}
	switch {
	case end.HandedOver:
		s.startThink(again, last(problems, 2))
	case fault.Cause.Resumable() && reading.Retries < maxContinuations:
		again.Retries++
		s.startThink(again, last(problems, 2))
	default:
		s.thinkFailed(run, fault)
	}
}

// answerAgain starts over a think that ruled only noop and broke off before its answer, and reports whether it did.
func (s *step) answerAgain(run *blackboard.Run, end *blackboard.End) bool {
	reading := run.Reading
	if !reading.Settled || reading.Relation != brain.Noop || reading.Replied || reading.Rulings > 1 || reading.Messages == 0 {
		return false
	}
	if !end.HandedOver {
		if reading.Retries++; !end.Fault.Cause.Resumable() || reading.Retries > maxContinuations {
			return false
		}
	}
	reading.Rulings, reading.Guess = 0, ""
	s.startRun(blackboard.Run{
		Purpose: brain.Think, IntentID: run.IntentID, Origin: run.Origin, After: run.After, Through: run.Through, Reading: reading,
	})
	return true
}

// thinkFailed leaves the user's messages unread and the hold in place: one of them may have been "stop".
func (s *step) thinkFailed(run *blackboard.Run, fault *brain.Fault) {
	if run.Reading.Messages == 0 {
		s.markRead(run.Through)
		if !s.Turn.Faulted {
			s.sayFault(run.Origin, fault, "")
		}
	} else {
		s.sayFault(run.Origin, fault, s.words().onHold)
	}
	s.Turn.Faulted = true
	if fault.Cause != brain.CauseContext {
		return
	}
	// Whole, these lines would overflow every later think too.
	for i, entry := range s.Unread {
		if entry.Number <= run.Through && len(entry.Text) > lineBytes {
			clipped := *entry
			clipped.Text = clip(entry.Text, lineBytes)
			s.Unread[i] = &clipped
		}
	}
}
