package eval

import (
	"fmt"
	"io"
	"strconv"
	"strings"
)

// evidenceRunes keeps a cell within what spreadsheets hold.
const evidenceRunes = 8000

// Export writes a test set: a row for all that can be labelled, with what happened and the evidence to judge it by.
// Labels that are known are filled in.
func (s *Set) Export(w io.Writer) error {
	var rows [][]string
	for _, c := range s.Conversations {
		story, err := read(c)
		if err != nil {
			return err
		}
		row := func(item, name, observed, evidence string) {
			known := s.Labels[c.Name][labelKey{item, name}]
			rows = append(rows, []string{c.Name, item, name, known.value, known.source, observed, fmt.Sprintf("%.*s", evidenceRunes, evidence)})
		}
		var transcript strings.Builder
		for _, line := range story.transcript {
			transcript.WriteString(line.Who + ": " + line.Text + "\n")
		}
		row("", labelOutcome, story.outcome(), transcript.String())
		row("", labelPlanHas, "", story.plan())
		row("", labelReplyHas, "", story.lastReply())
		for _, criterion := range rubric {
			if criterion.applies(story) {
				row("", criterion.name, "", "From 0 to 1: "+criterion.question)
			}
		}
		for _, w := range story.windows.all {
			if _, labelled := s.Labels[c.Name][labelKey{w.id, labelRuling}]; labelled || len(w.rulings) > 0 {
				row(w.id, labelRuling, w.ruling(), w.text)
			}
			if name := story.playbook(w); name != "" {
				row(w.id, labelPlaybook, name, w.text)
			}
		}
		for at, decision := range story.corrections {
			failed, root, start := story.points(decision)
			row(strconv.Itoa(at+1), labelRootCause, root, "Stage "+failed+" failed")
			row(strconv.Itoa(at+1), labelReplanFrom, start, "Stage "+failed+" failed")
		}
	}
	return writeSheet(w, []string{"source", "observed", "evidence"}, rows)
}
