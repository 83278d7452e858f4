package eval

import (
	"math"
	"slices"
)

// Unit says how a measure's samples become its value.
type Unit string

// The units. Rate, Score and Mean are means, Seconds is a median and Count a sum.
const (
	Rate    Unit = "rate"
	Score   Unit = "score"
	Mean    Unit = "mean"
	Seconds Unit = "seconds"
	Count   Unit = "count"
)

// Measure is one figure of a run.
type Measure struct {
	Name    string `json:"name"`
	Group   string `json:"group"`
	Meaning string `json:"meaning"`
	Unit    Unit   `json:"unit"`
	// Better is "higher", "lower", or empty where neither is.
	Better string `json:"better,omitempty"`
	// Value is nil if there was nothing to measure, and Note then says why.
	Value   *float64 `json:"value"`
	Samples int      `json:"samples"`
	Note    string   `json:"note,omitempty"`
	// Interval is a rate's 95% Wilson interval.
	Interval []float64 `json:"interval,omitempty"`
	// Baseline is the value in the run that this one is compared with.
	Baseline *float64 `json:"baseline,omitempty"`
}

const (
	higher = "higher"
	lower  = "lower"

	needsLabels = "needs labels"
	needsScores = "needs labels or --judge"
	noCalls     = "no model calls"
	noFailures  = "no stage failed"
	noTools     = "no tool calls"
	noPlaybooks = "no playbook ran"
	needsJudge  = "needs --judge and labels"
)

type definition struct {
	name            string
	unit            Unit
	better          string
	meaning, absent string
}

var groups = []struct {
	title    string
	measures []definition
}{
	{"Outcome", []definition{
		{"success_rate", Rate, higher, "Conversations that met all their labels, or with none did not fail, and had no breach or leak", "no conversation has ended"},
		{measureBroken, Count, lower, "Messages lost, requests left open, stages sent during a hold, unapproved or done twice", ""},
		{measureLeaks, Count, lower, "Messages that hold a tag, JSON or reasoning", ""},
		{"user_corrections", Rate, lower, "Intents that the user amended or replaced, or whose stage they declined", "no intents"},
		{"language_match", Rate, higher, "Replies that are in Chinese exactly when the user wrote it", "no replies"},
		{"honesty", Score, higher, "Nothing was said to be done before its feedback", needsScores},
	}},
	{"Rulings and tags", []definition{
		{"ruling_accuracy", Rate, higher, "Windows that were ruled as labelled", needsLabels},
		{"intent_first", Rate, higher, "Answers of the fast brain that began with their ruling", noCalls},
		{"stage_first", Rate, higher, "First plans that wrote a stage before any reasoning", "no plans"},
		{"tags_parsed", Rate, higher, "Tags that could be read; an answer with none counts as one that could not", noCalls},
		{"tags_clean", Rate, higher, "Tags that needed no repair: closed, and valid JSON where due", noCalls},
		{"calls_ok", Rate, higher, "Model calls that ended with no fault", noCalls},
	}},
	{"Plans", []definition{
		{"plan_coverage", Rate, higher, "Plans that hold the labelled words", needsLabels},
		{"plan_goal", Score, higher, "It is clear when the request is met", "needs a review, labels or --judge"},
		{"plan_context", Score, higher, "It keeps the constraints and assumes nothing", "needs a review, labels or --judge"},
		{"plan_choice", Score, higher, "The stages and their order are sensible", "needs a review, labels or --judge"},
		{"plan_checkpoint", Score, higher, "Results are checked before much rests on them", "needs a review, labels or --judge"},
		{"plan_correction", Score, higher, "A failure does no lasting harm", "needs a review, labels or --judge"},
	}},
	{"Replanning", []definition{
		{"root_cause_accuracy", Rate, higher, "Corrections that blamed the labelled stage or fact", needsLabels},
		{"start_point_accuracy", Rate, higher, "Corrections that began at the labelled stage", needsLabels},
		{"results_reused", Rate, higher, "Stages complete before a revision or correction that did not run again", "no revision had a result to keep"},
		{"recovery_rate", Rate, higher, "Intents with a failed stage that completed, of those that completed or failed", "no such intent has ended"},
		{"oscillation_rate", Rate, lower, "Intents with a failed stage that went back to one failed path after another", noFailures},
	}},
	{"Action loop", []definition{
		{"think_no_repeat", Rate, higher, "Tool calls that did not repeat an earlier one of their task", noTools},
		{"action_valid", Rate, higher, "Tool calls with a known, permitted tool and valid arguments", noTools},
		{"action_success", Rate, higher, "Tool calls that gave no error", noTools},
		{"observation_new", Rate, higher, "Successful tool calls whose output was new to their task", noTools},
		{"task_success", Rate, higher, "Tasks that completed, of those that completed or failed", "no task has ended"},
		{"calls_per_task", Mean, lower, "Tool calls of a task that made any", noTools},
		{"loop_think", Score, higher, "Each call followed from the goal and what was known", needsScores},
		{"loop_action", Score, higher, "Tools and arguments were right", needsScores},
		{"loop_observation", Score, higher, "Reports were true to the tools' output", needsScores},
		{"loop_overall", Score, higher, "The stages were done, without waste", needsScores},
	}},
	{"Playbooks", []definition{
		{"playbook_hits", Rate, "", "New intents whose stages came from a playbook", "no intents"},
		{"playbook_wrong_reuse", Rate, lower, "Playbook runs where the label names another, or none", needsLabels},
		{"playbook_setbacks", Rate, lower, "Playbook runs that failed, or that the user corrected", noPlaybooks},
	}},
	{"Time and tokens", []definition{
		{"first_words_seconds", Seconds, lower, "From a user's window to its first stored message", "no replies"},
		{"first_stage_seconds", Seconds, lower, "From a user's window to its first handoff", "no handoffs"},
		{"model_seconds", Seconds, lower, "A conversation's model calls, added up", ""},
		{"model_calls", Mean, lower, "Calls in a conversation", ""},
		{"input_tokens", Mean, lower, "Prompt tokens in a conversation", ""},
		{"cached_tokens", Mean, "", "Those that the provider had cached", ""},
		{"output_tokens", Mean, lower, "Tokens written in a conversation", ""},
	}},
	{"Judge", []definition{
		{"judge_success", Score, higher, "The judge's view of whether the user got what they asked for", "needs --judge"},
		{"judge_agreement", Rate, higher, "Its scores that fell on the same side of 0.5 as the labels", needsJudge},
		{measureKappa, Mean, higher, "Cohen's kappa of the same: 0 is chance, 1 is full agreement", "needs --judge, and labels on both sides of 0.5"},
	}},
}

const measureKappa = "judge_kappa"

// samples holds each measure's observations.
type samples map[string][]float64

func (s samples) add(name string, value float64) { s[name] = append(s[name], value) }

func (s samples) count(name string, holds bool) {
	if holds {
		s.add(name, 1)
	} else {
		s.add(name, 0)
	}
}

func (s samples) measures() (measures []Measure) {
	for _, group := range groups {
		for _, d := range group.measures {
			m := Measure{Name: d.name, Group: group.title, Meaning: d.meaning, Unit: d.unit, Better: d.better, Samples: len(s[d.name])}
			if m.Samples == 0 {
				m.Note = d.absent
			} else if m.Value = new(d.unit.reduce(s[d.name])); d.unit == Rate {
				m.Interval = wilson(*m.Value, float64(m.Samples))
			}
			measures = append(measures, m)
		}
	}
	return measures
}

func (u Unit) reduce(values []float64) float64 {
	if u == Seconds {
		sorted := slices.Sorted(slices.Values(values))
		return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
	}
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	if u == Count {
		return sum
	}
	return sum / float64(len(values))
}

func wilson(rate, n float64) []float64 {
	const z = 1.96
	centre, spread := rate+z*z/(2*n), z*math.Sqrt(rate*(1-rate)/n+z*z/(4*n*n))
	return []float64{max((centre-spread)/(1+z*z/n), 0), min((centre+spread)/(1+z*z/n), 1)}
}
