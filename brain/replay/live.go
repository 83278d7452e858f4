package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/memstore"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/catalog"
)

// Live plays the inputs that came from outside, and asks the brains instead of reading the file's model text. It
// compares nothing, since a model's words differ from run to run.
//
// Each step waits until the brains are done, unless it is marked early or belongs to a recorded burst of windows.
// A key that the new plan lacks goes to its oldest unfinished stage that no other key has; a step that has no such
// stage is skipped.
func (s *Scenario) Live(ctx context.Context, fast, deep brain.Brain, options Options) (*Outcome, error) {
	if fast == nil || deep == nil {
		return &Outcome{scenario: s}, errors.New("a live run needs both brains")
	}
	actions, err := catalog.New(memstore.New(), s.actions())
	if err != nil {
		return &Outcome{scenario: s}, fmt.Errorf("%s: catalogue: %w", s.name, err)
	}
	l := &live{
		player: s.newPlayer(options), fast: fast, deep: deep, catalog: actions,
		calls: map[string]context.CancelFunc{}, pieces: make(chan piece), keys: map[string]string{},
	}
	l.stand = l.standIn
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		l.streams.Wait()
		l.outcome.State = l.state
	}()
	recorded, at := slices.ContainsFunc(s.steps, func(step *step) bool { return step.model() != nil }), blackboard.Time(0)
	for i, step := range s.steps {
		gap := max(step.input.At-cmp.Or(at, step.input.At), 0)
		at, l.settings = cmp.Or(step.input.At, at), cmp.Or(step.input.Settings, l.settings)
		if step.model() != nil {
			continue
		}
		burst := recorded && i > 0 && step.parts[0].verb == "say" && s.steps[i-1].parts[0].verb == "say"
		if !step.early && !burst {
			if err := l.listen(ctx); err != nil {
				return l.outcome, err
			}
		}
		shifted := *step
		if shifted.input.At = max(l.now+gap, step.input.At); l.state.Seq == 0 {
			shifted.input.At = step.input.At
		}
		if err := l.play(&shifted); err != nil {
			l.outcome.Skipped = append(l.outcome.Skipped, s.errorAt(step.line, err))
		}
		if err := l.show(); err != nil {
			return l.outcome, err
		}
	}
	return l.outcome, l.listen(ctx)
}

// actions gathers the file's catalogue. An export has each entry at the step that first needed it.
func (s *Scenario) actions() []handoff.Action {
	byName := map[string]handoff.Action{}
	for _, step := range s.steps {
		if step.input.Catalogue != nil {
			for _, action := range step.input.Catalogue.Actions {
				byName[action.Name] = action
			}
		}
	}
	return slices.Collect(maps.Values(byName))
}

type live struct {
	*player
	catalog    *catalog.Catalog
	fast, deep brain.Brain
	calls      map[string]context.CancelFunc
	pieces     chan piece
	streams    sync.WaitGroup
	// keys maps the file's keys to those of the new plan.
	keys map[string]string
}

// piece is more of a run's text, or its end.
type piece struct {
	run  *blackboard.Run
	text string
	end  *blackboard.End
}

// listen does the runs side by side until none is left. The session's clock moves as the real one does.
func (l *live) listen(ctx context.Context) error {
	start, began := l.now, time.Now()
	for l.matchCalls(ctx); len(l.calls) > 0; l.matchCalls(ctx) {
		var next piece
		select {
		case next = <-l.pieces:
		case <-ctx.Done():
			return ctx.Err()
		}
		if l.calls[next.run.ID] == nil {
			continue
		}
		output := &rules.Output{RunID: next.run.ID, Chunks: l.read(next.run.ID, next.run.Purpose, next.text, next.end), End: next.end}
		if len(output.Chunks) == 0 && output.End == nil {
			continue
		}
		in := rules.Input{At: start.Add(time.Since(began)), Output: output, Catalogue: l.catalog.Needed(l.state.Setup.Catalogue, output.Chunks)}
		if err := cmp.Or(l.apply(in), l.show()); err != nil {
			return err
		}
		if next.end != nil && l.state.Run(next.run.ID) != nil {
			return fmt.Errorf("the rules refused the end of the %s call", next.run.Purpose)
		}
	}
	return nil
}

// matchCalls starts and stops calls until they are the state's runs.
func (l *live) matchCalls(ctx context.Context) {
	for id, cancel := range l.calls {
		if l.state.Run(id) == nil {
			cancel()
			delete(l.calls, id)
		}
	}
	for _, run := range l.state.Runs {
		if l.calls[run.ID] == nil {
			callCtx, cancel := context.WithCancel(ctx)
			request := rules.Request(l.sessionID, l.state, run)
			l.catalog.Show(request, l.state.Setup.Profile)
			l.calls[run.ID] = cancel
			l.streams.Go(func() { l.ask(callCtx, run, request) })
		}
	}
}

func (l *live) ask(ctx context.Context, run *blackboard.Run, request *brain.Request) {
	send := func(next piece) bool {
		select {
		case l.pieces <- next:
			return true
		case <-ctx.Done():
			return false
		}
	}
	chosen := l.deep
	if run.Purpose.Fast() {
		chosen = l.fast
	}
	end, began := &blackboard.End{}, time.Now()
	for next, err := range chosen.Stream(ctx, request) {
		end.Note(next, began)
		if !send(piece{run: run, text: next.Text}) {
			return
		}
		if err != nil {
			end.Fault = brain.FaultOf(err)
			break
		}
	}
	send(piece{run: run, end: end})
}

func (l *live) standIn(name string) (string, error) {
	name, _, _ = strings.Cut(name, "#")
	if len(l.tasks[name]) > 0 {
		l.keys[name] = name
	}
	id, err := l.taskNamed(cmp.Or(l.keys[name], name))
	if err == nil {
		return id, nil
	}
	taken := map[string]bool{}
	for _, key := range l.keys {
		taken[key] = true
	}
	for _, task := range l.state.Tasks {
		if !taken[task.Spec.Key] && !task.Status.Final() && task.Status != handoff.Failed {
			l.keys[name] = task.Spec.Key
			return task.ID, nil
		}
	}
	return "", err
}
