package replay

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session/rules"
)

// wildcard stands for any text in an expectation.
const wildcard = "..."

// Difference is a step that did not cause what the file expects. Its lists hold lines of the format.
type Difference struct {
	File string
	Line int
	// Step is the step's first line.
	Step                string
	Missing, Unexpected []string

	step *step
	// fresh takes the place of the expectations, in the order of what was seen.
	fresh []replacement
}

// replacement is an expectation as it stands in the file, or else the text of a new one.
type replacement struct {
	kept *clause
	text string
}

func (d *Difference) String() string {
	text := fmt.Sprintf("%s:%d: after `%.100s`\n", d.File, d.Line, d.Step)
	if len(d.Missing) > 0 {
		text += "expected, but not seen (or not in this order):\n" + strings.Join(d.Missing, "")
	}
	if len(d.Unexpected) > 0 {
		text += "seen, but not expected:\n" + strings.Join(d.Unexpected, "")
	}
	return text
}

// played is a step with what it caused. Nothing in it changes afterwards, so it can be compared while later steps run.
type played struct {
	sessionID string
	step      *step
	seen      []observation
}

// compare pairs the step's expectations with what was seen, and returns nil if nothing is left over.
func (p *played) compare() *Difference {
	var missing []*clause
	var next [channelCount]int
	s := p.step
	pairs := make([]*clause, len(p.seen))
	for _, want := range s.expected {
		at := 0
		for ; at < len(p.seen); at++ {
			seen := &p.seen[at]
			if pairs[at] == nil && (seen.channel == unordered || at >= next[seen.channel]) && p.fits(want, seen) {
				pairs[at], next[seen.channel] = want, at
				break
			}
		}
		if at == len(p.seen) {
			missing = append(missing, want)
		}
	}
	same := len(missing) == 0
	for i := range p.seen {
		same = same && (pairs[i] != nil || !s.mustMention(&p.seen[i]))
	}
	if same {
		return nil
	}
	return p.describe(pairs, missing)
}

func (s *step) mustMention(seen *observation) bool {
	return !seen.optional && !slices.Contains(s.quiet, seen.name)
}

// query adds the views of the state that the step asks about.
func (p *player) query(s *step) {
	for _, want := range s.expected {
		seen := observation{name: want.name, optional: true}
		switch {
		case want.name == "board":
			seen.payload, _ = rules.Board(p.state, p.lookup) // The index holds only what the rules encoded.
		case want.name == "task" && len(want.words) > 0:
			id, _ := p.taskNamed(want.words[0])
			task := p.state.Task(id)
			if task == nil && json.Unmarshal(p.index[rules.TaskKey(id)], &task) != nil {
				continue
			}
			seen.words, seen.text, seen.payload = []string{want.words[0], string(task.Status)}, task.Spec.Goal, task.View()
		default:
			continue
		}
		p.seen = append(p.seen, seen)
	}
}

func (p *player) lookup(keys []string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	for i, key := range keys {
		values[i] = p.index[key]
	}
	return values, nil
}

// fits checks what the expectation says, and nothing that it leaves out.
func (p *played) fits(want *clause, seen *observation) bool {
	if want.name != seen.name || !hasWords(seen, want.words) {
		return false
	}
	if seen.state != nil && (want.text != "" || len(want.attrs) > 0) {
		p.addRequest(seen)
	}
	if want.quoted && want.text != seen.text || !want.quoted && want.text != "" && !matches(want.text, seen.text) {
		return false
	}
	return !slices.ContainsFunc(want.attrs, func(a attr) bool { return !holds(a.value, seen.attribute(a.name)) })
}

func hasWords(seen *observation, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(seen.words, word) })
}

// addRequest gives a started call the lines that it reads as its text, and all that it is told as attributes.
func (p *played) addRequest(seen *observation) {
	call, state := seen.payload.(blackboard.CallRecord), seen.state
	seen.state = nil
	run := state.Run(call.RunID)
	if run == nil {
		return
	}
	request := rules.Request(p.sessionID, state, run)
	lines := make([]string, len(request.Window))
	for i, line := range request.Window {
		lines[i] = line.Text
	}
	seen.text = strings.Join(lines, " / ")
	seen.payload = struct {
		blackboard.CallRecord
		Request *brain.Request `json:"request"`
	}{call, request}
}

func holds(want string, got gjson.Result) bool {
	if want == got.Raw || isEmpty(want) && isEmpty(got.Raw) {
		return true
	}
	if want[0] == '{' || want[0] == '[' {
		return reflect.DeepEqual(gjson.Parse(want).Value(), got.Value())
	}
	if got.Type == gjson.JSON {
		return matches(unquote(want), toJSON(got.Value()))
	}
	return got.Exists() && matches(unquote(want), got.String())
}

func matches(pattern, text string) bool {
	first, rest, wild := strings.Cut(pattern, wildcard)
	text, ok := strings.CutPrefix(text, first)
	if !wild || !ok {
		return ok && text == ""
	}
	pieces := strings.Split(rest, wildcard)
	for _, piece := range pieces[:len(pieces)-1] {
		if _, text, ok = strings.Cut(text, piece); !ok {
			return false
		}
	}
	return strings.HasSuffix(text, pieces[len(pieces)-1])
}

func (p *played) describe(pairs, missing []*clause) *Difference {
	s := p.step
	d := &Difference{Line: s.line, step: s}
	for _, want := range missing {
		d.Missing = append(d.Missing, want.format(expectedLead))
	}
	for i := range p.seen {
		seen := &p.seen[i]
		if pairs[i] != nil {
			d.fresh = append(d.fresh, replacement{kept: pairs[i]})
			continue
		}
		// What an expectation narrowly missed is shown with the attributes that it asked about.
		near := slices.IndexFunc(missing, func(want *clause) bool {
			return want.name == seen.name && (s.mustMention(seen) || hasWords(seen, want.words) || seen.name == "task")
		})
		if near < 0 && !s.mustMention(seen) {
			continue
		}
		c := seen.clause(s.input.Seed != "")
		if near >= 0 {
			for _, a := range missing[near].attrs {
				if !slices.ContainsFunc(c.attrs, func(other attr) bool { return other.name == a.name }) {
					c.attrs = append(c.attrs, attr{a.name, attrText(seen.attribute(a.name))})
				}
			}
			missing = slices.Delete(missing, near, near+1)
		}
		text := c.format(expectedLead)
		d.Unexpected, d.fresh = append(d.Unexpected, text), append(d.fresh, replacement{text: text})
	}
	return d
}
