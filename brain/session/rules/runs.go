package rules

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/tags"
)

// JobLease is how long the others wait for a silent node before they take over its runs and deliveries.
const JobLease = 6 * time.Second

// ErrRunOver refuses the output of a run that has been ended, or part of whose output was lost.
var ErrRunOver = blackboard.Refuse(blackboard.CodeConflict, "run_id: the run is over")

// MessageID names the message that a run's number-th chunk becomes, so that its deltas can go out first.
func MessageID(runID string, number int) string {
	return "message-" + strings.TrimPrefix(runID, "run-") + "-" + strconv.Itoa(number)
}

func (s *step) jobLease() blackboard.Lease {
	if s.in.Node == "" {
		return blackboard.Lease{Until: s.now}
	}
	return blackboard.Lease{Node: s.in.Node, Until: s.now.Add(JobLease)}
}

func (s *step) startRun(run blackboard.Run) *blackboard.Run {
	s.Counters.Runs++
	run.ID, run.Lease, run.StartedAt = s.newID("run", s.Counters.Runs), s.jobLease(), s.now
	s.Runs = with(s.Runs, &run)
	s.record(blackboard.RecordCallStarted, blackboard.CallRecord{
		RunID: run.ID, Purpose: run.Purpose, WindowID: run.Origin.WindowID, IntentID: run.IntentID, Mode: run.Mode,
	})
	return &run
}

func (s *step) running(purpose brain.Purpose) bool {
	return slices.ContainsFunc(s.Runs, func(run *blackboard.Run) bool { return run.Purpose == purpose })
}

// stopRuns ends runs early, along with what they wrote before a ruling.
func (s *step) stopRuns(match func(*blackboard.Run) bool) {
	for _, run := range s.Runs {
		if match(run) {
			s.removeRun(run, &blackboard.End{}, "cancelled")
			s.discardHeld(func(held *blackboard.Held) bool { return held.RunID == run.ID && held.IntentID == "" })
		}
	}
}

func (s *step) removeRun(run *blackboard.Run, end *blackboard.End, result string) {
	s.Runs = without(s.Runs, func(other *blackboard.Run) bool { return other == run })
	s.record(blackboard.RecordCallEnded, blackboard.CallRecord{
		RunID: run.ID, Purpose: run.Purpose, WindowID: run.Origin.WindowID, IntentID: run.IntentID, Mode: run.Mode, Call: end.Call,
		FirstTokenMS: end.FirstTokenMS, LatencyMS: int64(s.now - run.StartedAt), Result: result,
	})
}

func (s *step) takeOutput(output *Output) error {
	run := s.Run(output.RunID)
	if run == nil || output.First > run.Chunks+1 {
		return ErrRunOver
	}
	chunks := output.Chunks
	if output.First > 0 {
		chunks = chunks[min(run.Chunks+1-output.First, len(chunks)):]
	}
	if run.Lease.Node == s.in.Node && s.in.Node != "" && run.Lease.Until < s.now.Add(JobLease*3/4) {
		run.Lease = s.jobLease()
	}
	for _, chunk := range chunks {
		if run.Chunks++; run.Chunks > maxChunks(s.Setup.Settings) {
			s.endRun(run, &blackboard.End{Fault: &brain.Fault{Cause: brain.CauseCut, Detail: "the model wrote too many tags"}})
		} else {
			s.takeChunk(run, chunk)
		}
		if s.Run(run.ID) == nil {
			return nil
		}
	}
	if output.End != nil {
		s.endRun(run, output.End)
	}
	return nil
}

// maxChunks bounds what a model that loops can make a session store.
func maxChunks(settings blackboard.Settings) int { return 8*settings.Stages + 64 }

var judgementTags = map[brain.Purpose]string{brain.Verify: tags.Verdict, brain.Diagnose: tags.Diagnosis, brain.Review: tags.Review}

func (s *step) takeChunk(run *blackboard.Run, chunk blackboard.Chunk) {
	piece := blackboard.Held{
		RunID: run.ID, Purpose: run.Purpose, IntentID: run.IntentID, MessageID: MessageID(run.ID, run.Chunks), Chunk: chunk,
	}
	switch run.Purpose {
	case brain.Acknowledge:
		s.takeAcknowledgement(run, piece)
	case brain.Think:
		s.takeThought(run, piece)
	case brain.Summarize:
		s.takeSummary(run, chunk.Body)
	case brain.Verify, brain.Diagnose, brain.Review:
		if chunk.Tag == judgementTags[run.Purpose] {
			run.Judgement = chunk.Body
		}
	default:
		s.holdOrApply(piece)
	}
}

func (s *step) endRun(run *blackboard.Run, end *blackboard.End) {
	result := "ok"
	switch {
	case end.HandedOver:
		result = "handed_over"
	case end.Fault != nil:
		result = string(end.Fault.Cause)
		s.record(blackboard.RecordError, blackboard.TextRecord{IntentID: run.IntentID, Kind: result, Text: end.Fault.Detail})
	}
	s.removeRun(run, end, result)
	if intent := s.Intent(run.IntentID); intent != nil {
		spent := &topOf(s.State, intent).Spent
		spent.Tokens += end.Call.InputTokens + end.Call.OutputTokens
		spent.ThinkingMS += int64(s.now - run.StartedAt)
	}
	switch run.Purpose {
	case brain.Acknowledge, brain.Summarize:
	case brain.Verify:
		s.verifyEnded(run, end)
	case brain.Think:
		s.thinkEnded(run, end)
	default:
		s.holdOrApply(blackboard.Held{
			RunID: run.ID, Purpose: run.Purpose, IntentID: run.IntentID, TaskID: run.TaskID,
			Chunk: blackboard.Chunk{Body: run.Judgement}, End: end,
		})
	}
}

func (s *step) holdOrApply(piece blackboard.Held) {
	if s.OnHold() {
		s.hold(piece)
	} else {
		s.applyToPlan(&piece)
	}
}

func (s *step) hold(piece blackboard.Held) {
	s.Counters.Held++
	piece.Number = s.Counters.Held
	s.Held = with(s.Held, &piece)
}

func (s *step) releaseHeld() {
	for !s.OnHold() {
		at := slices.IndexFunc(s.Held, forIntent)
		if at < 0 {
			return
		}
		piece := s.Held[at]
		s.Held = slices.Concat(s.Held[:at], s.Held[at+1:])
		s.applyToPlan(piece)
	}
}

func (s *step) discardHeld(match func(*blackboard.Held) bool) {
	for _, held := range s.Held {
		if match(held) {
			s.discard(held)
		}
	}
	s.Held = without(s.Held, match)
}

func (s *step) discard(piece *blackboard.Held) {
	if piece.End == nil {
		s.record(blackboard.RecordDiscarded, blackboard.TextRecord{IntentID: piece.IntentID, Kind: piece.Chunk.Tag, Text: piece.Chunk.Body})
	}
}
