package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/internal/textfile"
)

// Report is the result of a run. Its JSON form is what a later run is compared with.
type Report struct {
	// SuccessRate repeats the measure of that name.
	SuccessRate *float64 `json:"success_rate"`
	Models      []string `json:"models"`
	Judge       string   `json:"judge,omitempty"`
	// LabelSources counts the labels in use by who gave them.
	LabelSources  map[string]int `json:"label_sources"`
	Measures      []Measure      `json:"measures"`
	Conversations []Result       `json:"conversations"`
	// Notes warn of what makes the figures weaker than they look.
	Notes    []string `json:"notes,omitempty"`
	Compared bool     `json:"compared,omitempty"`
}

// Result is how one conversation went.
type Result struct {
	Name    string `json:"name"`
	Outcome string `json:"outcome"`
	// Success is nil for a conversation that has not ended.
	Success *bool `json:"success"`
	// Change is "fixed" or "regressed" in a comparison.
	Change       string             `json:"change,omitempty"`
	Findings     []Finding          `json:"findings,omitempty"`
	Rulings      []Ruled            `json:"rulings,omitempty"`
	Judged       map[string]float64 `json:"judged,omitempty"`
	Calls        int                `json:"model_calls"`
	Seconds      float64            `json:"model_seconds"`
	InputTokens  int                `json:"input_tokens"`
	OutputTokens int                `json:"output_tokens"`
	Transcript   []Line             `json:"transcript"`
}

// Finding is a reason why a conversation is no success.
type Finding struct {
	Measure string `json:"measure"`
	Text    string `json:"text"`
}

// Ruled is a labelled window with its ruling.
type Ruled struct {
	Window   string `json:"window_id"`
	Expected string `json:"expected"`
	Got      string `json:"got"`
	Right    bool   `json:"right"`
}

// Judging has a model score each conversation by the rubric. The zero value asks none.
type Judging struct {
	Client   *model.Client
	Progress func(done, of int, name, note string)
}

// Measure reads the journal of every conversation.
func (s *Set) Measure(ctx context.Context, judging Judging) (*Report, error) {
	report, all, models := &Report{LabelSources: map[string]int{}}, samples{}, map[string]bool{}
	unused := maps.Clone(s.Labels)
	for at, c := range s.Conversations {
		delete(unused, c.Name)
		story, err := read(c)
		if err != nil {
			return nil, err
		}
		one := &scorer{story: story, samples: all, labels: s.Labels[c.Name]}
		if judging.Client != nil {
			one.judged = report.ask(ctx, judging.Client, story)
			if judging.Progress != nil {
				judging.Progress(at+1, len(s.Conversations), c.Name, "judged")
			}
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		one.score()
		report.Conversations = append(report.Conversations, one.result)
		for _, call := range story.calls.all {
			models[call.Model] = true
		}
		for _, given := range one.labels {
			report.LabelSources[cmp.Or(given.source, "unnamed")]++
		}
	}
	if slices.ContainsFunc(report.Conversations, func(r Result) bool { return r.Outcome == unfinished }) {
		report.Notes = append(report.Notes, "Some conversations end while a model is being asked. A file with no model text needs --live.")
	}
	if len(unused) > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("Labelled conversations that are not in this run: %d, such as %.80q.",
			len(unused), slices.Min(slices.Collect(maps.Keys(unused)))))
	}
	delete(models, "")
	all.addKappa()
	report.Models, report.Measures = slices.AppendSeq([]string{}, maps.Keys(models)), all.measures()
	slices.Sort(report.Models)
	report.SuccessRate = report.find("success_rate").Value
	if kappa := report.find(measureKappa); kappa.Value != nil {
		kappa.Samples = len(all[labelPassed])
	}
	return report, nil
}

// ask notes a judge's fault and goes on, so that one bad answer does not cost the run.
func (r *Report) ask(ctx context.Context, client *model.Client, s *story) map[string]float64 {
	scores, name, err := judge(ctx, client, s)
	if err != nil {
		r.Notes = append(r.Notes, fmt.Sprintf("The judge did not score %s: %v.", s.name, err))
	}
	r.Judge = cmp.Or(name, r.Judge)
	return scores
}

func (r *Report) find(name string) *Measure {
	if at := slices.IndexFunc(r.Measures, func(m Measure) bool { return m.Name == name }); at >= 0 {
		return &r.Measures[at]
	}
	return nil
}

// ReadReport reads what --json wrote.
func ReadReport(path string) (*Report, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	report := &Report{}
	if err := json.Unmarshal([]byte(text), report); err != nil || len(report.Measures) == 0 {
		return nil, fmt.Errorf("%s is no report; write one with `task-agent eval --json`", path)
	}
	return report, nil
}

// Compare puts an earlier run's figures beside these.
func (r *Report) Compare(baseline *Report) {
	r.Compared = true
	for i, m := range r.Measures {
		if before := baseline.find(m.Name); before != nil {
			r.Measures[i].Baseline = before.Value
		}
	}
	earlier, shared := map[string]*bool{}, 0
	for _, c := range baseline.Conversations {
		earlier[c.Name] = c.Success
	}
	for i, c := range r.Conversations {
		before, known := earlier[c.Name]
		if known {
			shared++
		}
		if before != nil && c.Success != nil && *before != *c.Success {
			r.Conversations[i].Change = map[bool]string{true: "fixed", false: "regressed"}[*c.Success]
		}
	}
	if shared < max(len(earlier), len(r.Conversations)) {
		r.Notes = append(r.Notes, fmt.Sprintf("The runs differ in their conversations: this has %d, the baseline %d, and both %d.",
			len(r.Conversations), len(earlier), shared))
	}
}

// Threshold is a bound on one measure.
type Threshold struct {
	measure string
	bound   float64
	isMax   bool
}

// ParseThresholds reads least and greatest values by the names of their measures.
func ParseThresholds(least, most map[string]string) (thresholds []Threshold, err error) {
	known := &Report{Measures: samples{}.measures()}
	for side, bounds := range []map[string]string{least, most} {
		for _, name := range slices.Sorted(maps.Keys(bounds)) {
			m := known.find(name)
			bound, err := strconv.ParseFloat(bounds[name], 64)
			switch {
			case m == nil:
				return nil, fmt.Errorf("%q is no measure; the table's first column has their names", name)
			case err != nil || math.IsNaN(bound):
				return nil, fmt.Errorf("the bound of %s is %q, which is no number", name, bounds[name])
			case m.fraction() && (bound < 0 || bound > 1):
				return nil, fmt.Errorf("%s goes from 0 to 1, so its bound cannot be %v", name, bound)
			}
			thresholds = append(thresholds, Threshold{name, bound, side == 1})
		}
	}
	return thresholds, nil
}

func (m *Measure) fraction() bool { return m.Unit == Rate || m.Unit == Score }

// Check returns each threshold that the run misses. One that cannot be measured is missed.
func (r *Report) Check(thresholds []Threshold) error {
	var missed []error
	for _, t := range thresholds {
		switch m := r.find(t.measure); {
		case m.Value == nil:
			missed = append(missed, fmt.Errorf("%s has a threshold and no value: %s", m.Name, m.Note))
		case t.isMax && *m.Value > t.bound:
			missed = append(missed, fmt.Errorf("%s is %.4g, above %v", m.Name, *m.Value, t.bound))
		case !t.isMax && *m.Value < t.bound:
			missed = append(missed, fmt.Errorf("%s is %.4g, below %v", m.Name, *m.Value, t.bound))
		}
	}
	return errors.Join(missed...)
}
