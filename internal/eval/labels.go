package eval

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/taskagent/task-agent/internal/textfile"
)

// The labels, beside the scores of the rubric. A value may list alternatives with "|".
const (
	labelRuling     = "ruling"
	labelPlaybook   = "playbook"
	labelRootCause  = "root_cause"
	labelReplanFrom = "replan_from"
	labelOutcome    = "outcome"
	labelPlanHas    = "plan_has"
	labelReplyHas   = "reply_has"
)

var (
	// itemLabels are about one window or one correction; the rest are about the whole conversation.
	itemLabels = []string{labelRuling, labelPlaybook, labelRootCause, labelReplanFrom}
	labelNames = slices.Concat(itemLabels, []string{labelOutcome, labelPlanHas, labelReplyHas}, rubricNames())
	labelWords = map[string][]string{
		labelRuling:  {"new", "amend", "replace", "cancel", "noop"},
		labelOutcome: {"answered", "planned", "asked", "completed", "cancelled", "failed", unfinished},
	}
	labelColumns = []string{"conversation", "item", "label", "value"}
)

type labelKey struct{ item, name string }

type label struct{ value, source string }

// Labels say what is right, by conversation.
type Labels map[string]map[labelKey]label

// Import reads a CSV file. Its rows replace earlier labels, and one with no value is passed over.
func (l *Labels) Import(name string, content []byte) error {
	text, err := textfile.Decode(content)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.FieldsPerRecord = -1
	var header []string
	for {
		row, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF) && header == nil:
			return fmt.Errorf("%s: the file is empty", name)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w", name, err)
		case strings.TrimSpace(strings.Join(row, "")) == "":
		case header == nil:
			header, err = readHeader(row)
		default:
			err = l.add(header, row)
		}
		if err != nil {
			line, _ := reader.FieldPos(0)
			return fmt.Errorf("%s:%d: %w", name, line, err)
		}
	}
}

func readHeader(row []string) ([]string, error) {
	for i := range row {
		row[i] = strings.ToLower(strings.TrimSpace(row[i]))
	}
	for _, column := range labelColumns {
		if !slices.Contains(row, column) {
			return nil, fmt.Errorf("there is no column %q; the first row must name %s, with commas between", column, strings.Join(labelColumns, ", "))
		}
	}
	return row, nil
}

func (l *Labels) add(header, row []string) error {
	if len(row) < len(labelColumns) || len(row) > len(header) && strings.Join(row[len(header):], "") != "" {
		return fmt.Errorf("the row has %d cells, and the first row %d", len(row), len(header))
	}
	cell := func(column string) string {
		if at := slices.Index(header, column); at >= 0 && at < len(row) {
			return strings.TrimPrefix(strings.TrimSpace(row[at]), "'")
		}
		return ""
	}
	conversation, key, value := cell("conversation"), labelKey{cell("item"), cell("label")}, cell("value")
	if value == "" {
		return nil
	}
	if conversation == "" {
		return errors.New("the row names no conversation")
	}
	if err := key.check(value); err != nil {
		return err
	}
	if *l == nil {
		*l = Labels{}
	}
	if (*l)[conversation] == nil {
		(*l)[conversation] = map[labelKey]label{}
	}
	(*l)[conversation][key] = label{value, cell("source")}
	return nil
}

func (k labelKey) check(value string) error {
	switch needsItem := slices.Contains(itemLabels, k.name); {
	case !slices.Contains(labelNames, k.name):
		return fmt.Errorf("%.40q is no label; the labels are %s", k.name, strings.Join(labelNames, ", "))
	case needsItem && k.item == "":
		return fmt.Errorf("%s needs an item: a window's id, or a correction's number", k.name)
	case !needsItem && k.item != "":
		return fmt.Errorf("%s is about the whole conversation, so its item must be empty", k.name)
	case k.name == labelPlanHas || k.name == labelReplyHas:
		// Every text holds the empty word, so such a label could never fail.
		for words := range strings.SplitSeq(strings.ReplaceAll(value, "|", ";"), ";") {
			if strings.TrimSpace(words) == "" {
				return fmt.Errorf(`%s is %.40q; write words on both sides of each "|" and ";"`, k.name, value)
			}
		}
	case slices.Contains(rubricNames(), k.name):
		if score, err := strconv.ParseFloat(value, 64); err != nil || !(score >= 0 && score <= 1) {
			return fmt.Errorf("%s is %.40q; write a score from 0 to 1", k.name, value)
		}
	}
	for _, word := range strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return strings.ContainsRune("|+ ", r) }) {
		if words := labelWords[k.name]; words != nil && !slices.Contains(words, word) {
			return fmt.Errorf("%.40q is no %s; write one of %s", word, k.name, strings.Join(words, ", "))
		}
	}
	return nil
}

func (l label) allows(fits func(alternative string) bool) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(l.value), "|"), func(alternative string) bool { return fits(strings.TrimSpace(alternative)) })
}

func (l label) is(observed ...string) bool {
	return l.allows(func(alternative string) bool {
		return slices.ContainsFunc(observed, func(word string) bool { return strings.EqualFold(word, alternative) })
	})
}

// within reports whether the text has each of the label's parts, which stand between ";".
func (l label) within(text string) bool {
	text = strings.ToLower(text)
	for part := range strings.SplitSeq(l.value, ";") {
		if !(label{value: part}).allows(func(words string) bool { return strings.Contains(text, words) }) {
			return false
		}
	}
	return true
}

func (l label) score() float64 {
	score, _ := strconv.ParseFloat(l.value, 64) // Import has checked it.
	return score
}

func sortedKeys(labels map[labelKey]label) []labelKey {
	return slices.SortedFunc(maps.Keys(labels), func(a, b labelKey) int { return strings.Compare(a.item+" "+a.name, b.item+" "+b.name) })
}

// Write gives the labels in the form that Import reads.
func (l Labels) Write(w io.Writer) error {
	var rows [][]string
	for _, conversation := range slices.Sorted(maps.Keys(l)) {
		for _, key := range sortedKeys(l[conversation]) {
			given := l[conversation][key]
			rows = append(rows, []string{conversation, key.item, key.name, given.value, given.source})
		}
	}
	return writeSheet(w, []string{"source"}, rows)
}

// writeSheet starts with a byte order mark, without which Excel garbles Chinese, and lets no cell be a formula.
func writeSheet(w io.Writer, moreColumns []string, rows [][]string) error {
	for _, row := range rows {
		for i, cell := range row {
			if strings.IndexAny(strings.TrimSpace(cell), "=+-@'") == 0 {
				row[i] = "'" + cell
			}
		}
	}
	if _, err := io.WriteString(w, "\uFEFF"); err != nil {
		return err
	}
	return csv.NewWriter(w).WriteAll(slices.Insert(rows, 0, slices.Concat(labelColumns, moreColumns)))
}
