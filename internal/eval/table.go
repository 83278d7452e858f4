package eval

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// shownFailures keeps the table on the screen; the JSON and the page have them all.
const shownFailures = 20

func (u Unit) format(value float64) string {
	switch {
	case u == Count || u == Mean && (value >= 100 || value <= -100):
		return fmt.Sprintf("%.0f", value)
	case u == Seconds:
		return fmt.Sprintf("%.2f s", value)
	}
	return fmt.Sprintf("%.2f", value)
}

// Shown is the value as text.
func (m Measure) Shown() string {
	if m.Value == nil {
		return "-"
	}
	return m.Unit.format(*m.Value)
}

// Verdict is "better" or "worse" where the value has moved from its baseline.
func (m Measure) Verdict() string {
	if m.Value == nil || m.Baseline == nil || m.Better == "" || m.Shown() == m.Unit.format(*m.Baseline) {
		return ""
	}
	if (*m.Value > *m.Baseline) == (m.Better == higher) {
		return "better"
	}
	return "worse"
}

// Comparison gives the baseline and the verdict.
func (m Measure) Comparison() string {
	if m.Baseline == nil {
		return ""
	}
	return strings.TrimSuffix("was "+m.Unit.format(*m.Baseline)+", "+m.Verdict(), ", ")
}

// Basis says what the value rests on, or why there is none.
func (m Measure) Basis() string {
	switch {
	case m.Value == nil:
		return m.Note
	case len(m.Interval) == 2:
		return fmt.Sprintf("%.0f of %d (%.2f to %.2f)", *m.Value*float64(m.Samples), m.Samples, m.Interval[0], m.Interval[1])
	}
	return fmt.Sprintf("n = %d", m.Samples)
}

// Summary says what was measured, on what, and by whose labels.
func (r *Report) Summary() string {
	parts := []string{fmt.Sprintf("Conversations: %d", len(r.Conversations))}
	if len(r.Models) > 0 {
		parts = append(parts, "Models: "+strings.Join(r.Models, ", "))
	}
	var sources []string
	for _, source := range slices.Sorted(maps.Keys(r.LabelSources)) {
		sources = append(sources, fmt.Sprintf("%d %s", r.LabelSources[source], source))
	}
	parts = append(parts, "Labels: "+cmp.Or(strings.Join(sources, ", "), "none"))
	if r.Judge != "" {
		parts = append(parts, "Judge: "+r.Judge)
	}
	return strings.Join(parts, ". ") + "."
}

// Group is the measures under one heading.
type Group struct {
	Title    string
	Measures []Measure
}

// Groups returns the measures under their headings.
func (r *Report) Groups() (all []Group) {
	for _, m := range r.Measures {
		if len(all) == 0 || all[len(all)-1].Title != m.Group {
			all = append(all, Group{Title: m.Group})
		}
		all[len(all)-1].Measures = append(all[len(all)-1].Measures, m)
	}
	return all
}

// Table returns the report as text for a terminal.
func (r *Report) Table() string {
	var text strings.Builder
	text.WriteString(r.Summary() + "\n")
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, group := range r.Groups() {
		_, _ = io.WriteString(columns, "\t\t\t\n"+group.Title+"\t\t\t\n")
		for _, m := range group.Measures {
			_, _ = fmt.Fprintf(columns, "  %s\t%s\t%s\t%s\n", m.Name, m.Shown(), m.Basis(), m.Comparison())
		}
	}
	_ = columns.Flush() // A Builder takes every write.
	text.WriteString("\n")
	failures := 0
	for _, c := range r.Conversations {
		if len(c.Findings) > 0 {
			if failures++; failures <= shownFailures {
				fmt.Fprintf(&text, "FAIL %s: %s\n", c.Name, c.Findings[0].Text)
			}
		}
		if c.Change != "" {
			fmt.Fprintf(&text, "%s %s\n", strings.ToUpper(c.Change), c.Name)
		}
	}
	if failures > shownFailures {
		fmt.Fprintf(&text, "%d more failed; --json and --html list them all.\n", failures-shownFailures)
	}
	text.WriteString(strings.Join(r.Notes, "\n"))
	lines := strings.Split(strings.TrimSpace(text.String()), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.Join(lines, "\n") + "\n"
}
