// Package replay runs a file of a session's inputs through the real rules, with no network or waiting, and compares
// the chat and handoffs with what the file expects. Files are written by hand, or exported from a journal.
// docs/replay.md describes the format.
package replay

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/textfile"
)

// Extension ends the names of replay files.
const Extension = ".replay"

// Scenario is a parsed file. It can be run any number of times, also at once.
type Scenario struct {
	name      string
	sessionID string
	lines     []string
	steps     []*step
}

// Error is a line that cannot be read, or a step that cannot be run.
type Error struct {
	File string
	Line int
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Load reads and parses a file.
func Load(path string) (*Scenario, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return parse(path, text)
}

// Parse reads the content of a file. name is for messages.
func Parse(name string, content []byte) (*Scenario, error) {
	text, err := textfile.Decode(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return parse(name, text)
}

type parser struct {
	*Scenario
	// settings go with the next step if unsent.
	settings blackboard.Settings
	unsent   bool
	quiet    []string

	// open is the clause that further lines may add to, and text its lines so far.
	open     *clause
	text     []string
	expected bool
}

func parse(name, text string) (*Scenario, error) {
	p := &parser{
		Scenario: &Scenario{name: name, sessionID: "replay", lines: strings.Split(strings.TrimSuffix(text, "\n"), "\n")},
		settings: session.Options{}.Settings(), unsent: true,
	}
	for i, line := range p.lines {
		if err := p.readLine(i+1, strings.TrimSpace(line)); err != nil {
			return nil, err
		}
	}
	if err := p.closeClause(); err != nil {
		return nil, err
	}
	if len(p.steps) == 0 {
		return nil, p.errorAt(1, errors.New("the file has no steps; begin with one such as `say: hello`"))
	}
	return p.Scenario, nil
}

func (s *Scenario) errorAt(line int, err error) error {
	if err == nil {
		return nil
	}
	return &Error{s.name, line, err}
}

func (p *parser) readLine(number int, line string) error {
	if line == "" || line[0] == '#' {
		return nil
	}
	if line[0] == '|' || line[0] == '+' {
		return p.errorAt(number, p.extend(number, line))
	}
	if err := p.closeClause(); err != nil {
		return err
	}
	line, p.expected = strings.CutPrefix(line, ">")
	p.open = &clause{line: number, last: number}
	text, err := p.open.readHead(line)
	if p.text = append(p.text[:0], text); err == nil && p.open.name == "" {
		err = errors.New("the line must begin with a name, such as `say` or `> final`")
	}
	return p.errorAt(number, err)
}

func (p *parser) extend(number int, line string) error {
	if p.open == nil {
		return fmt.Errorf("%q continues a step, but none comes before it", line[:1])
	}
	p.open.last = number
	if line[0] == '|' {
		p.text = append(p.text, strings.TrimPrefix(line[1:], " "))
		return nil
	}
	text, err := p.open.readHead(line[1:])
	if text != "" {
		return errors.New(`a "+" line takes attributes only; text goes on a "|" line`)
	}
	return err
}

func (p *parser) closeClause() error {
	c := p.open
	if c == nil {
		return nil
	}
	c.setText(p.text)
	if !p.expected {
		return p.errorAt(c.line, p.take(c))
	}
	if len(p.steps) == 0 {
		return p.errorAt(c.line, errors.New("an expectation must follow the step that causes it"))
	}
	s := p.steps[len(p.steps)-1]
	s.expected, s.last = append(s.expected, c), c.last
	return nil
}

func (p *parser) take(c *clause) error {
	switch c.name {
	case "session":
		if len(p.steps) > 0 {
			return errors.New("`session` must come before the first step")
		}
		if err := (&form{usage: " ID", words: []*string{&p.sessionID}}).fill(c); err != nil {
			return err
		}
		return blackboard.CheckSessionID(p.sessionID)
	case "settings":
		p.unsent = true
		if err := (&form{usage: " NAME=VALUE", targets: []any{&p.settings}}).fill(c); err != nil {
			return err
		}
		if mode := p.settings.Dispatch; mode != handoff.ModeClaim && mode != handoff.ModePush {
			return errors.New("dispatch must be claim or push")
		}
		return nil
	case "ignore":
		if len(c.attrs) > 0 || c.text != "" {
			return errors.New("write `ignore NAME NAME`, with no colon")
		}
		p.quiet = slices.Clone(c.words)
		return nil
	case "and":
		return p.addEvent(c)
	}
	s := &step{quiet: p.quiet, line: c.line}
	if p.unsent {
		s.input.Settings, p.unsent = new(p.settings), false
	}
	p.steps = append(p.steps, s)
	return s.add(c)
}

func (p *parser) addEvent(c *clause) error {
	if len(p.steps) > 0 && len(c.words) > 0 {
		s, next := p.steps[len(p.steps)-1], newPart(c.words[0])
		if s.parts[0].event != nil && len(s.expected) == 0 && next != nil && next.event != nil {
			c.name, c.words = c.words[0], c.words[1:]
			return s.add(c)
		}
	}
	return errors.New("`and` adds an event to the window just before it, as in `and say: hello`")
}

func (s *step) add(c *clause) error {
	p := newPart(c.name)
	if p == nil {
		return fmt.Errorf("%.40q is no step; the steps are %s", c.name, verbs)
	}
	s.parts, s.last = append(s.parts, p), c.last
	f := s.form(len(s.parts) - 1)
	if err := f.fill(c); err != nil {
		return err
	}
	switch body := p.body.(type) {
	case *waiting:
		var err error
		if body.length, err = time.ParseDuration(body.written); err != nil || body.length < 0 {
			return fmt.Errorf("%.40q is no length of time; write one such as 400ms, 30s or 2m", body.written)
		}
	case *modelText:
		if body.which != "" && !strings.ContainsFunc(body.which, unicode.IsDigit) {
			return fmt.Errorf("%.40q has no place here; write `%s%s`", body.which, c.name, f.usage)
		}
		if body.open && (body.end.Fault != nil || body.end.HandedOver) {
			return errors.New("a stream that ends in a fault or a crash cannot stay open")
		}
	}
	if s.input.Upkeep != nil {
		return errors.New("upkeep moves work between nodes, and has no place in a replay")
	}
	return nil
}
