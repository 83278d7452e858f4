package eval

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"
)

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"percent":  func(fraction float64) string { return fmt.Sprintf("%.1f%%", 100*fraction) },
		"fraction": func(m Measure) bool { return m.fraction() },
		"share":    func(part, whole float64) float64 { return part / max(whole, 1e-9) },
		"verdict":  func(c Result) string { return c.verdict() },
	}).Parse(pageSource))
})

// page is what the template draws beside the report itself.
type page struct {
	*Report
	Headlines []*Measure
	// Relations head the columns of Confusion, which has a row for each labelled ruling.
	Relations   []string
	Confusion   []confusionRow
	MostSeconds float64
}

type confusionRow struct {
	Expected string
	Cells    []confusionCell
}

type confusionCell struct {
	Count int
	Right bool
}

func (c Result) verdict() string {
	switch {
	case c.Success == nil:
		return "open"
	case *c.Success:
		return "pass"
	}
	return "fail"
}

// WriteHTML writes one page that loads nothing else and runs no script.
func (r *Report) WriteHTML(w io.Writer) error {
	p := page{Report: r}
	for _, name := range []string{"success_rate", "ruling_accuracy", "tags_parsed", measureBroken, measureLeaks} {
		p.Headlines = append(p.Headlines, r.find(name))
	}
	var rulings []Ruled
	for _, c := range r.Conversations {
		p.MostSeconds, rulings = max(p.MostSeconds, c.Seconds), append(rulings, c.Rulings...)
	}
	p.Relations, p.Confusion = confusion(rulings)
	return pageTemplate().Execute(w, p)
}

// confusion files a wrong ruling under the label's first alternative, and a right one under itself.
func confusion(rulings []Ruled) (relations []string, rows []confusionRow) {
	relations = slices.Clone(labelWords[labelRuling])
	counts := map[[2]string]int{}
	for _, ruled := range rulings {
		expected, _, _ := strings.Cut(strings.ToLower(ruled.Expected), "|")
		if ruled.Right {
			expected = ruled.Got
		}
		counts[[2]string{expected, ruled.Got}]++
		for _, relation := range []string{expected, ruled.Got} {
			if !slices.Contains(relations, relation) {
				relations = append(relations, relation)
			}
		}
	}
	for _, expected := range relations {
		row, total := confusionRow{Expected: expected}, 0
		for _, got := range relations {
			count := counts[[2]string{expected, got}]
			row.Cells, total = append(row.Cells, confusionCell{count, expected == got}), total+count
		}
		if total > 0 {
			rows = append(rows, row)
		}
	}
	return relations, rows
}
