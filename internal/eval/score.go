package eval

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/tags"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

const (
	resultOK        = "ok"
	resultCancelled = "cancelled"
	noRuling        = "none"
)

// scorer adds one conversation to a run's samples.
type scorer struct {
	*story
	samples
	labels map[labelKey]label
	// judged holds the judge's scores, if it gave any.
	judged map[string]float64
	result Result
}

func (s *scorer) miss(measure, format string, args ...any) {
	s.result.Findings = append(s.result.Findings, Finding{measure, fmt.Sprintf(format, args...)})
}

func (s *scorer) score() {
	leaks := s.leaks()
	s.add(measureBroken, float64(len(s.breaches)))
	s.add(measureLeaks, float64(len(leaks)))
	s.result = Result{Name: s.name, Outcome: s.outcome(), Findings: slices.Concat(s.breaches, leaks), Transcript: s.transcript}
	s.scoreWindows()
	s.scoreMessages()
	s.scoreEnding()
	s.scoreCalls()
	s.scoreIntents()
	s.scoreCorrections()
	s.scoreActions()
	s.scoreRubric()
}

func (w *window) ruling() string {
	var relations []string
	for _, ruling := range w.rulings {
		relations = append(relations, string(ruling.Relation))
	}
	if relations == nil {
		return noRuling
	}
	return strings.Join(slices.Compact(relations), "+")
}

// playbook names the playbook that the window's stages came from.
func (s *story) playbook(w *window) string {
	for _, ruling := range w.rulings {
		if owner := s.intents.byID[ruling.IntentID]; ruling.Playbook != "" && owner != nil && owner.fromPlaybook() {
			return ruling.Playbook
		}
	}
	return ""
}

func (i *intent) fromPlaybook() bool {
	return slices.ContainsFunc(i.tasks, func(t *task) bool { return t.Spec.Source == handoff.Playbook })
}

func (s *scorer) scoreWindows() {
	for _, w := range s.windows.all {
		if w.fromUser && w.firstWords != nil {
			s.add("first_words_seconds", *w.firstWords)
		}
		if w.fromUser && w.firstStage != nil {
			s.add("first_stage_seconds", *w.firstStage)
		}
	}
	for _, key := range sortedKeys(s.labels) {
		want, w := s.labels[key], s.windows.byID[key.item]
		switch {
		case key.name != labelRuling && key.name != labelPlaybook:
		case w == nil:
			s.miss(key.name, "a label names window %q, which the conversation lacks", key.item)
		case key.name == labelRuling:
			right := want.is(w.ruling())
			s.count("ruling_accuracy", right)
			s.result.Rulings = append(s.result.Rulings, Ruled{w.id, want.value, w.ruling(), right})
			if !right {
				s.miss("ruling_accuracy", "window %s was ruled %s, not %s", w.id, w.ruling(), want.value)
			}
		case s.playbook(w) != "":
			wrong := !want.is(s.playbook(w))
			if s.count("playbook_wrong_reuse", wrong); wrong {
				s.miss("playbook_wrong_reuse", "window %s ran playbook %q, not %s", w.id, s.playbook(w), want.value)
			}
		}
	}
}

func (s *scorer) scoreMessages() {
	for _, m := range s.messages {
		if m.Kind != chat.StageResult && m.Kind != chat.Blocker && m.language != "" && strings.ContainsFunc(m.Text, unicode.IsLetter) {
			s.count("language_match", strings.ContainsFunc(m.Text, func(r rune) bool { return unicode.Is(unicode.Han, r) }) == (m.language == "zh"))
		}
	}
}

// plan is all that the stages which still stand tell an action agent.
func (s *story) plan() string {
	var text strings.Builder
	for _, t := range s.tasks.all {
		if t.Spec != nil && t.Status != handoff.Superseded && t.Status != handoff.Cancelled {
			card := t.Card()
			fmt.Fprintln(&text, card.Goal, card.ContextSummary, card.Constraints, card.CompletionCriteria, string(t.Spec.Args))
		}
	}
	return text.String()
}

func (s *story) lastReply() string {
	for _, m := range slices.Backward(s.messages) {
		if m.Kind == chat.Final {
			return m.Text
		}
	}
	return ""
}

func (s *scorer) scoreEnding() {
	outcome := s.result.Outcome
	wanted, hasOutcome := s.labels[labelKey{name: labelOutcome}]
	if hasOutcome && !wanted.is(outcome) {
		s.miss("success_rate", "it ended %s, not %s", outcome, wanted.value)
	} else if !hasOutcome && outcome == string(chat.Failed) {
		s.miss("success_rate", "it ended in a failure")
	}
	if want, ok := s.labels[labelKey{name: labelPlanHas}]; ok {
		covered := want.within(s.plan())
		if s.count("plan_coverage", covered); !covered {
			s.miss("plan_coverage", "the plan lacks some of %q", want.value)
		}
	}
	if want, ok := s.labels[labelKey{name: labelReplyHas}]; ok && !want.within(s.lastReply()) {
		s.miss("success_rate", "the last reply lacks some of %q", want.value)
	}
	if given, ok := s.labels[labelKey{name: scoreSuccess}]; ok && !passes(given.score()) {
		s.miss("success_rate", "it is labelled as no success")
	}
	if hasOutcome || !s.busy() || s.result.Findings != nil {
		s.result.Success = new(s.result.Findings == nil)
		s.count("success_rate", *s.result.Success)
	}
}

func (s *scorer) scoreCalls() {
	var cached int
	for _, c := range s.calls.all {
		if c.Result == "" {
			continue
		}
		r := &s.result
		r.Calls, r.InputTokens, r.OutputTokens = r.Calls+1, r.InputTokens+c.InputTokens, r.OutputTokens+c.OutputTokens
		r.Seconds, cached = r.Seconds+float64(c.LatencyMS)/1000, cached+c.CachedTokens
		if c.Result != resultCancelled && c.Result != "handed_over" {
			s.count("calls_ok", c.Result == resultOK)
		}
		if !c.Purpose.Plain() && (c.Result == resultOK || len(c.chunks) > 0) {
			s.scoreTags(c)
		}
	}
	s.add("model_calls", float64(s.result.Calls))
	s.add("model_seconds", s.result.Seconds)
	s.add("input_tokens", float64(s.result.InputTokens))
	s.add("cached_tokens", float64(cached))
	s.add("output_tokens", float64(s.result.OutputTokens))
}

func (s *scorer) scoreTags(c *call) {
	first := func(tag string) int {
		return slices.IndexFunc(c.chunks, func(chunk blackboard.Chunk) bool { return chunk.Tag == tag })
	}
	if c.Purpose == brain.Think {
		s.count("intent_first", first(tags.Intent) == 0)
	}
	if stage, thought := first(tags.StageTask), first(tags.Reasoning); c.Purpose == brain.Deep && c.Mode == brain.Plan && stage >= 0 {
		s.count("stage_first", thought < 0 || stage < thought)
	}
	if len(c.chunks) == 0 {
		s.count("tags_parsed", false)
		s.count("tags_clean", false)
	}
	for _, chunk := range c.chunks {
		parsed := readable(chunk)
		s.count("tags_parsed", parsed)
		s.count("tags_clean", parsed && !chunk.Unclosed && (!tags.JSON(chunk.Tag) || json.Valid([]byte(chunk.Body))))
	}
}

func readable(chunk blackboard.Chunk) bool {
	var err error
	switch {
	case chunk.Tag == tags.Intent:
		_, err = brain.ParseRuling(chunk.Body)
	case chunk.Tag == tags.StageTask:
		_, err = brain.ParseStage(chunk.Body)
	case tags.JSON(chunk.Tag):
		err = brain.DecodeObject(chunk.Body, new(struct{}))
	}
	return err == nil
}
