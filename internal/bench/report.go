package bench

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

// Report is the result of one run.
type Report struct {
	Machine string   `json:"machine"`
	Quick   bool     `json:"quick"`
	Tables  []*Table `json:"tables"`
}

// Table holds the figures of one measure.
type Table struct {
	Measure string   `json:"measure"`
	Title   string   `json:"title"`
	Figures []Figure `json:"figures"`

	mu sync.Mutex
}

// Figure is one number. Its subject is a store or a peer.
type Figure struct {
	Name    string  `json:"name"`
	Subject string  `json:"subject"`
	Value   float64 `json:"value"`
}

func newReport(quick bool) *Report {
	return &Report{Quick: quick, Machine: fmt.Sprintf("%s/%s, %d cores, %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())}
}

// add passes over a value that could not be measured.
func (t *Table) add(subject, name string, value float64) {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Figures = append(t.Figures, Figure{Name: name, Subject: subject, Value: value})
}

// Value is NaN if the table has no such figure.
func (t *Table) Value(subject, name string) float64 {
	for _, figure := range t.Figures {
		if figure.Subject == subject && figure.Name == name {
			return figure.Value
		}
	}
	return math.NaN()
}

// Print writes a row for each figure's name and a column for each subject.
func (r *Report) Print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, r.Machine)
	if r.Quick {
		fmt.Fprintln(w, "A quick run: the loads are far smaller than the titles say.")
	}
	for _, table := range r.Tables {
		var names, subjects []string
		for _, figure := range table.Figures {
			names, subjects = including(names, figure.Name), including(subjects, figure.Subject)
		}
		fmt.Fprintf(w, "\n%s\n\t%s\n", table.Title, strings.Join(subjects, "\t"))
		for _, name := range names {
			fmt.Fprint(w, "  ", name)
			for _, subject := range subjects {
				fmt.Fprint(w, "\t", rounded(table.Value(subject, name)))
			}
			fmt.Fprintln(w)
		}
	}
	return w.Flush()
}

func including(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func rounded(value float64) string {
	switch {
	case math.IsNaN(value):
		return "-"
	case math.Abs(value) >= 100:
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// percentile takes the nearest rank.
func percentile(values []float64, p float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(values))[int(math.Ceil(p/100*float64(len(values))))-1]
}
