// Package worker is an action agent: given one claimed task, it thinks, acts, observes and verifies within a budget.
//
// An Agent does not claim tasks itself. Join it to the worker loop of web/client, as the example shows.
package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/validate"
)

// Model is what the agent needs of a model.Client.
type Model interface {
	Complete(ctx context.Context, request model.Request) (model.Reply, error)
}

// Lease is the agent's hold on its task. A client.Job is one.
type Lease interface {
	// Save returns nil once the heartbeat is stored, and only while the task is still this worker's to do.
	Save(ctx context.Context, beat handoff.Heartbeat) error
	// Partial reports what has been done so far.
	Partial(ctx context.Context, report handoff.Report) error
	// Facts returns what earlier attempts reported after they had lost the task.
	Facts() []handoff.LateReport
	// Restrictions returns the operator's catalogue. The service checks it only for the call that a stage names; the
	// agent lets an entry's scopes, risk, schema and validators bind the calls that a model chooses too.
	Restrictions() []handoff.Action
}

// Options configure an Agent.
type Options struct {
	Tools []Tool
	// Allow names the tools whose side effects need no approval, and Deny those that are never used.
	// Both take patterns such as github__*. No allowance covers a tool of high risk.
	Allow, Deny []string

	// Model chooses the calls. Without one, only stages that name a tool and its arguments can be done.
	Model Model
	// Verifier checks each result, and is Model by default.
	Verifier Model
	// Supervisor, if set, reviews the course before each side effect and every few rounds.
	Supervisor Model

	Budget Budget
	Logger *slog.Logger
}

// Agent does tasks, any number at once.
type Agent struct {
	options Options
	toolbox *toolbox
}

// New checks the tools and indexes them.
func New(options Options) (*Agent, error) {
	toolbox, err := newToolbox(options.Tools, options.Allow, options.Deny)
	if err != nil {
		return nil, err
	}
	if options.Verifier == nil {
		options.Verifier = options.Model
	}
	if options.Logger == nil {
		options.Logger = slog.Default()
	}
	for _, pattern := range slices.Concat(options.Allow, options.Deny) {
		if !slices.ContainsFunc(options.Tools, func(tool Tool) bool { return matches([]string{pattern}, tool.Name) }) {
			options.Logger.Warn("no tool matches an allowance or denial", "pattern", pattern)
		}
	}
	options.Budget = options.Budget.withDefaults()
	return &Agent{options: options, toolbox: toolbox}, nil
}

// Catalogue lists the agent's tools, to be announced. The service holds a side effect for approval unless its risk is
// low, so the allowed ones are given that.
func (a *Agent) Catalogue() []handoff.Action {
	actions, room := make([]handoff.Action, len(a.toolbox.tools)), announcedBytes
	for i, tool := range a.toolbox.tools {
		if actions[i] = tool.Action; tool.allowed && tool.SideEffects {
			actions[i].Risk = handoff.RiskLow
		}
		actions[i].Description = clip(tool.Description, min(descriptionBytes, announcedBytes/len(actions)))
		if room -= len(tool.Args); room < 0 {
			actions[i].Args = nil // The agent checks the arguments all the same.
		}
	}
	return actions
}

// Actions limits a claim to what the agent serves: the stages that name one of its tools, or none.
// With more tools than a claim can list it returns nil, which claims any stage.
func (a *Agent) Actions() []string {
	if len(a.toolbox.tools) >= blackboard.MaxWindowEvents {
		return nil
	}
	names := []string{""}
	for _, tool := range a.toolbox.tools {
		names = append(names, tool.Name)
	}
	return names
}

// Handle does one task and returns the report to send, be it a success, a failure or a question.
// An error means that the work was interrupted, by ctx or by the lease, and says which side effects took place.
func (a *Agent) Handle(ctx context.Context, claim handoff.Claim, lease Lease) (handoff.Report, error) {
	for _, late := range lease.Facts() {
		if late.Outcome == handoff.OutcomeSuccess {
			return late.Report, nil
		}
	}
	t := &task{Agent: a, toolbox: a.toolbox.restricted(lease.Restrictions()), claim: claim, lease: lease, clock: time.Now()}
	t.restore()
	limit := a.options.Budget.Time
	timed, cancel := context.WithTimeoutCause(ctx, limit-t.progress.Spent.Time, exhausted(limit, "in time"))
	defer cancel()

	report, err := t.do(timed)
	if err == nil {
		return report, nil
	}
	if ctx.Err() == nil && timed.Err() != nil && errors.Is(err, context.DeadlineExceeded) {
		err = context.Cause(timed)
	}
	if question, ok := errors.AsType[*blocked](err); ok {
		report = t.report(handoff.OutcomeBlocked, question.text)
		report.Approval = question.approval
		return report, nil
	}
	if reason, ok := errors.AsType[failure](err); ok {
		return t.report(handoff.OutcomeFailed, string(reason)+t.sideEffects()), nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	effects := t.sideEffects()
	if effects != "" {
		// Of a revoked task the user hears only if it reports that something happened.
		ctx, cancel := afterStop(ctx)
		defer cancel()
		if err := lease.Partial(ctx, t.report(handoff.OutcomePartial, "Stopped midway."+effects)); err != nil {
			a.options.Logger.Warn("could not report what an interrupted task had done", "task_id", claim.Handoff.Task.TaskID, "error", err)
		}
	}
	return t.report(handoff.OutcomeFailed, ""), fmt.Errorf("%w.%s", err, effects)
}

// failure ends a task cleanly, with this reason for its user.
type failure string

func (f failure) Error() string { return string(f) }

// blocked pauses a task until its user answers text, or approves a call.
type blocked struct {
	text     string
	approval *handoff.Call
}

func (b *blocked) Error() string { return b.text }

// task is one lease's work.
type task struct {
	*Agent
	// toolbox is the agent's, under the operator's restrictions.
	toolbox  *toolbox
	claim    handoff.Claim
	lease    Lease
	progress progress
	// inherited are the side effects of the tasks that this one replaces.
	inherited []Effect
	// clock is when the time spent was last added up.
	clock time.Time
}

func (t *task) do(ctx context.Context) (handoff.Report, error) {
	stage := t.claim.Stage
	obstacle := "It names no action"
	if tool := t.toolbox.byName[stage.Action]; tool != nil {
		err := validate.Args(tool.Args, stage.Args)
		// Without args the planner has left them to the agent, unless the tool takes none.
		complete := err == nil && (len(stage.Args) > 0 || t.options.Model == nil || !takesArguments(tool))
		// What the user has said since may change the call.
		open := t.progress.Clarified != nil && t.options.Model != nil
		if complete && (len(t.progress.Turns) == 0 && !open || t.progress.Direct) {
			return t.doDirectly(ctx)
		}
		obstacle = fmt.Sprintf("Its arguments do not fit %s (%v)", stage.Action, err)
	} else if stage.Action != "" {
		obstacle = "It names the action " + stage.Action + ", which this worker does not have"
	}
	if t.options.Model == nil {
		return handoff.Report{}, failure(brain.NeedsModel + " " + obstacle + ", and the worker has no " +
			"model to choose one: set TASK_AGENT_MODEL_API_KEY or TASK_AGENT_MODEL_BASE_URL.")
	}
	result, err := t.loop(ctx, &thread{turns: &t.progress.Turns})
	report := t.report(handoff.OutcomeSuccess, result)
	report.Output = t.withActionOutput(report.Output)
	return report, err
}

// withActionOutput adds the fields that the stage's own action last gave, which validators and later stages count on.
func (t *task) withActionOutput(output json.RawMessage) json.RawMessage {
	var given json.RawMessage
	for s := range t.steps {
		if s.Tool == t.claim.Stage.Action && s.State == finished && s.Error == nil {
			given = s.Output
		}
	}
	var fields map[string]json.RawMessage
	if !bytes.HasPrefix(given, []byte("{")) || errors.Join(json.Unmarshal(output, &fields), json.Unmarshal(given, &fields)) != nil {
		return output
	}
	return encode(fields)
}

// doDirectly makes the stage's own call. Its output is the tool's, so that later stages can bind to it.
func (t *task) doDirectly(ctx context.Context) (handoff.Report, error) {
	if len(t.progress.Turns) == 0 {
		only := t.newStep(model.ToolCall{Name: t.claim.Stage.Action, Arguments: string(t.claim.Stage.Args)})
		if t.progress.foreign && t.toolbox.byName[only.Tool].SideEffects {
			only.State, only.Foreign = started, true
		}
		t.progress.Turns, t.progress.Direct = []*turn{{Steps: []*step{only}}}, true
	}
	only := t.progress.Turns[0].Steps[0]
	if err := t.perform(ctx, &thread{}, only, stageOutputBytes); err != nil {
		return handoff.Report{}, err
	}
	if only.Error != nil {
		return handoff.Report{}, failure(fmt.Sprintf("%s: %v", only.Tool, only.Error))
	}
	text := only.Summary
	if text == "" {
		text = only.Tool + " gave " + clip(string(only.Output), summaryBytes)
	}
	return handoff.Report{Outcome: handoff.OutcomeSuccess, FeedbackText: text, Output: only.Output}, nil
}

// Output is the output of a task that a model worked on, and of any that failed.
type Output struct {
	Result string `json:"result"`
	Facts  []Fact `json:"facts"`
	Spent  Usage  `json:"spent"`
	// Effects are for a task that replaces this one, which must not repeat them.
	Effects []Effect `json:"effects,omitempty"`
}

// Effect is a call whose side effect took place, or may have.
type Effect struct {
	// Call is the tool and the start of the arguments. Signature covers them all.
	Call      string `json:"call"`
	Signature string `json:"signature"`
	InDoubt   bool   `json:"in_doubt,omitempty"`
}

func (e Effect) String() string {
	if e.InDoubt {
		return "May have been done: " + e.Call
	}
	return "Already done: " + e.Call
}

func (t *task) effects() (effects []Effect) {
	for s := range t.steps {
		if s.Changed || s.State == started || s.State == inDoubt {
			effects = append(effects, Effect{s.String(), s.Signature, !s.Changed})
		}
	}
	return effects
}

func (t *task) report(outcome handoff.Outcome, text string) handoff.Report {
	t.countTime()
	text, facts := clip(text, resultBytes), t.facts()
	facts = facts[max(0, len(facts)-reportedFacts):]
	return handoff.Report{Outcome: outcome, FeedbackText: text, Output: encode(Output{text, facts, t.progress.Spent, t.effects()})}
}

// sideEffects tells whoever plans next what must not be done again.
func (t *task) sideEffects() string {
	var text strings.Builder
	for _, effect := range t.effects() {
		fmt.Fprintf(&text, "\n%s", effect)
	}
	return text.String()
}
