package rules

import (
	"strings"
	"unicode/utf8"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
)

// The bounds that keep a prompt the same size at any age.
const (
	briefBytes   = 400
	lineBytes    = 2000
	summaryBytes = 4000
	// Talk is condensed when it reaches condenseLines, down to recentLines. Past maxLines its oldest lines go unread.
	recentLines   = 8
	condenseLines = 24
	maxLines      = 40
	// notesPerKind keeps telemetry from crowding out late reports.
	notesPerKind = 5
)

// clip shortens a text to about limit bytes.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}

func clipLine(line brain.Line) brain.Line {
	line.Text = clip(line.Text, lineBytes)
	return line
}

func (s *step) entry(line brain.Line) *blackboard.Entry {
	s.Counters.Entries++
	return &blackboard.Entry{Number: s.Counters.Entries, Line: line}
}

func (s *step) remember(line brain.Line) {
	s.Talk = last(with(s.Talk, s.entry(clipLine(line))), maxLines)
}

// note keeps something for the brains to know.
func (s *step) note(kind string, task *blackboard.Task, text string) {
	record := blackboard.TextRecord{Kind: kind, Text: clip(strings.TrimSpace(text), lineBytes)}
	if task != nil {
		record.IntentID, record.TaskID = task.Spec.IntentID, task.ID
	}
	s.record(blackboard.RecordContext, record)
	s.Notes = with(s.Notes, s.entry(brain.Line{Role: brain.RoleSystem, Speaker: kind, Text: clip(record.Text, 2*briefBytes)}))
	if same := without(s.Notes, func(e *blackboard.Entry) bool { return e.Speaker != kind }); len(same) > notesPerKind {
		s.Notes = without(s.Notes, func(e *blackboard.Entry) bool { return e == same[0] })
	}
}

// condenseTalk waits until no think is running, to stay off the turn's path.
func (s *step) condenseTalk() {
	if len(s.Talk) < condenseLines || s.running(brain.Summarize) || s.running(brain.Think) {
		return
	}
	through := s.Talk[len(s.Talk)-recentLines-1].Number
	if through <= s.Memory.SummaryTried {
		return
	}
	s.Memory.SummaryTried = s.Talk[len(s.Talk)-1].Number
	s.startRun(blackboard.Run{Purpose: brain.Summarize, Origin: s.Turn.Latest, Through: through})
}

func (s *step) takeSummary(run *blackboard.Run, text string) {
	if text != "" {
		s.Memory.Summary = clip(text, summaryBytes)
		s.Talk = without(s.Talk, func(e *blackboard.Entry) bool { return e.Number <= run.Through })
	}
}
