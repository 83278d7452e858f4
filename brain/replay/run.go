package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/brain/tags"
)

// GCPercent suits a process that does nothing but replay: each step leaves its old state behind, and collecting less
// often than Go's default makes a long file a fifth quicker.
const GCPercent = 400

// Options say what a run keeps and shows. The zero value only compares.
type Options struct {
	// Transcript gets the chat, the handoffs and the refusals as they happen.
	Transcript io.Writer
	// KeepJournal fills Outcome.Journal.
	KeepJournal bool
	// AfterInput sees each input that the service would have stored. An error ends the run.
	AfterInput func(before *blackboard.State, result *rules.Result) error
}

// Outcome is what came of a run.
type Outcome struct {
	Differences []*Difference
	// Journal holds the records as a store would.
	Journal []json.RawMessage
	State   *blackboard.State
	// Skipped says why a live run left out each step that it did.
	Skipped []error

	scenario *Scenario
}

func (s *Scenario) newPlayer(options Options) *player {
	return &player{
		sessionID: s.sessionID, options: options, outcome: &Outcome{scenario: s}, state: &blackboard.State{}, now: beginning,
		index: rules.Index{}, tasks: map[string][]string{}, leases: map[string][]rules.LeaseRef{},
		parsers: map[string]*tags.Parser{}, cancelled: map[brain.Purpose]string{}, announced: map[string]bool{},
	}
}

// Run plays every step. A step that cannot be played, such as the text of a call that was never made, ends the run
// with an *Error; the outcome then holds the differences that led to it.
func (s *Scenario) Run(ctx context.Context, options Options) (*Outcome, error) {
	p := s.newPlayer(options)
	batches := make(chan []played, 1)
	var comparing sync.WaitGroup
	comparing.Go(func() { p.outcome.Differences = s.differences(batches) })
	var batch []played
	defer func() {
		batches <- batch
		close(batches)
		comparing.Wait()
		p.outcome.State = p.state
	}()
	for _, step := range s.steps {
		p.settings = cmp.Or(step.input.Settings, p.settings)
		if err := cmp.Or(ctx.Err(), s.errorAt(step.line, p.play(step))); err != nil {
			return p.outcome, err
		}
		p.query(step)
		if len(batch) == batchSteps {
			batches <- batch
			batch = make([]played, 0, batchSteps)
		}
		batch = append(batch, played{s.sessionID, step, slices.Clone(p.seen)})
		if err := p.show(); err != nil {
			return p.outcome, err
		}
	}
	return p.outcome, nil
}

// batchSteps is how many steps go to be compared at once. Comparing is a quarter of the work, so it gets its own core.
const batchSteps = 128

func (s *Scenario) differences(batches <-chan []played) (found []*Difference) {
	for batch := range batches {
		for _, done := range batch {
			if d := done.compare(); d != nil {
				d.File, d.Step = s.name, strings.TrimSpace(s.lines[d.Line-1])
				found = append(found, d)
			}
		}
	}
	return found
}

// show writes what was seen to the transcript, and forgets it.
func (p *player) show() error {
	seen := p.seen
	if p.seen = p.seen[:0]; p.options.Transcript == nil {
		return nil
	}
	for i := range seen {
		if seen[i].channel == unordered && seen[i].name != "refused" {
			continue
		}
		c := seen[i].clause(false)
		c.quoted = false
		if _, err := io.WriteString(p.options.Transcript, c.format(stepLead)); err != nil {
			return err
		}
	}
	return nil
}

// Updated returns the file with the expectations that this run would meet. All else stays as it was written.
func (o *Outcome) Updated() []byte {
	var out []byte
	lines, done := o.scenario.lines, 0
	write := func(lines []string) {
		for _, line := range lines {
			out = append(append(out, line...), '\n')
		}
	}
	for _, d := range o.Differences {
		start := d.step.last
		if len(d.step.expected) > 0 {
			start = d.step.expected[0].line - 1
		}
		write(lines[done:start])
		// Comments and settings that stood among the expectations follow them.
		var others []string
		for _, want := range d.step.expected {
			others, start = slices.Concat(others, lines[start:want.line-1]), want.last
		}
		for _, next := range d.fresh {
			if out = append(out, next.text...); next.kept != nil {
				write(lines[next.kept.line-1 : next.kept.last])
			}
		}
		write(others)
		done = d.step.last
	}
	write(lines[done:])
	return out
}
