package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/validate"
)

const (
	failuresOfOneCall = 2
	// windDown is how long a tool that has been told to stop may take before it is left behind.
	windDown = 2 * time.Second
)

// perform takes a step from whatever state it was saved in to finished, and records it.
// What the model can learn from ends up in the step; an error pauses or ends the task.
func (t *task) perform(ctx context.Context, th *thread, s *step, outputBytes int) error {
	if s.State == finished {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.State == planned && len(s.Turns) == 0 {
		if err := spend(&t.progress.Spent.ToolCalls, t.options.Budget.ToolCalls, "tool calls"); err != nil {
			return err
		}
	}
	ctx = context.WithValue(ctx, invocationKey{}, Invocation{IdempotencyKey: t.idempotencyKey(s), OutputBytes: outputBytes})
	result, err := t.resultOf(ctx, th, s)
	if toolError, ok := errors.AsType[*ToolError](err); ok {
		s.Error = toolError
	} else if err != nil {
		return err
	} else {
		t.observe(s, result, outputBytes)
	}
	s.State = finished
	t.record(ctx, s, th.judgement())
	return nil
}

func (t *task) resultOf(ctx context.Context, th *thread, s *step) (any, error) {
	if control, ok := controls[s.Tool]; ok {
		if err := validate.Args(control.Parameters, json.RawMessage(s.Args)); err != nil {
			return nil, Errorf(BadArguments, "%v", err)
		}
		return t.control(ctx, th, s)
	}
	tool := t.toolbox.byName[s.Tool]
	interrupted := s.State == started || s.State == inDoubt
	if interrupted {
		if result, err := t.settleDoubt(ctx, tool, s); result != nil || err != nil {
			return result, err
		}
	} else if s.State == planned && t.isInherited(s) && tool != nil && tool.Check != nil {
		if result, err := t.invoke(ctx, tool, tool.Check, s); result != nil && err == nil {
			s.Changed = true
			return result, nil
		}
	}
	if !interrupted || s.Foreign {
		s.Foreign = false
		if err := t.admit(ctx, th, tool, s); err != nil {
			return nil, err
		}
	}
	switch {
	case tool.delegate != nil:
		return t.delegate(ctx, tool, s)
	case tool.SideEffects:
		return t.change(ctx, tool, s)
	}
	result, err := t.invoke(ctx, tool, tool.Run, s)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return result, typed(err)
}

// isInherited reports whether a task that this one replaces has made the same call.
func (t *task) isInherited(s *step) bool {
	return slices.ContainsFunc(t.inherited, func(effect Effect) bool { return effect.Signature == s.Signature })
}

// admit decides whether a call may start.
func (t *task) admit(ctx context.Context, th *thread, tool *entry, s *step) error {
	if tool == nil {
		return Errorf(UnknownTool, "there is no tool %q", s.Tool)
	}
	if reason := t.withheld(th, tool); reason != "" {
		return Errorf(Denied, "%s", reason)
	}
	failures, repeats, lastChange := 0, 0, ""
	for earlier := range t.steps {
		if earlier.Changed {
			// What failed before may work now.
			failures, lastChange = 0, earlier.Signature
		}
		if earlier.Signature == s.Signature && earlier.Changed {
			repeats++
		} else if earlier.Signature == s.Signature && earlier.Error != nil {
			failures++
		}
	}
	if failures >= failuresOfOneCall {
		return Errorf(Denied, "this very call has failed twice; change the arguments, use another tool or give up")
	}
	if lastChange == s.Signature {
		return Errorf(Denied, "this very call has already taken effect; do not repeat it")
	}
	if err := cmp.Or(validate.Args(tool.Args, []byte(s.Args)), validate.Args(tool.operatorArgs, []byte(s.Args))); err != nil {
		return Errorf(BadArguments, "%v", err)
	}
	if !tool.SideEffects && tool.Risk != handoff.RiskHigh {
		return nil
	}
	// An allowance, or the stage's approval, covers a call once. Only a person can let it happen a second time.
	stage, approved := t.claim.Stage, t.claim.Approved
	if repeats == 0 && (tool.allowed && !t.isInherited(s) || stage.Approved && s.is(stage.Action, stage.Args)) ||
		s.State == awaitingApproval && t.repliesTo(s) && approved != nil && s.is(approved.Action, approved.Args) {
		return nil
	}
	question := "May I run " + s.Tool + "?"
	if repeats > 0 || t.isInherited(s) {
		question = "This very call was made before. May I run " + s.Tool + " again?"
	}
	return t.block(ctx, s, awaitingApproval, &blocked{question, &handoff.Call{Action: s.Tool, Args: json.RawMessage(s.Args)}})
}

func (t *task) block(ctx context.Context, s *step, waiting state, question *blocked) error {
	before := s.State
	s.State, s.AskedIn = waiting, t.claim.Attempt
	if err := t.save(ctx); err != nil {
		s.State = before
		return err
	}
	return question
}

// change runs a side effect, once it is on record that it may have happened.
func (t *task) change(ctx context.Context, tool *entry, s *step) (any, error) {
	s.State = started
	if err := t.save(ctx); err != nil {
		s.State = planned
		return nil, err
	}
	result, err := t.invoke(ctx, tool, tool.Run, s)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if errors.Is(err, ErrOutcomeUnknown) {
		if result, err := t.settleDoubt(ctx, tool, s); result != nil || err != nil {
			return result, err
		}
	}
	s.Changed = err == nil
	return result, typed(err)
}

// settleDoubt returns the result of an interrupted side effect that took place, or nil if it is safe to run it again.
func (t *task) settleDoubt(ctx context.Context, tool *entry, s *step) (any, error) {
	if tool == nil {
		return nil, failure("This worker does not have the tool that an earlier one was using.")
	}
	if s.State == inDoubt {
		switch answer := t.answerTo(s); {
		case isOneOf(answer, "done", "已完成"):
			s.Changed = true
			return map[string]bool{"confirmed_by_user": true}, nil
		case asksForRetry(answer):
			return nil, nil
		}
	} else if tool.Check != nil {
		if result, err := t.invoke(ctx, tool, tool.Check, s); err == nil {
			s.Changed = result != nil
			return result, nil
		}
	}
	return nil, t.block(ctx, s, inDoubt, &blocked{text: fmt.Sprintf(
		`%s was interrupted, and I cannot tell whether it took effect. Answer "done" if it did, or "retry" to run it again.`, s)})
}

func asksForRetry(answer string) bool { return isOneOf(answer, "retry", "重试") }

func isOneOf(answer string, words ...string) bool {
	return slices.Contains(words, strings.ToLower(strings.Trim(answer, " \t\r\n.!。！\"'")))
}

// repliesTo reports whether the claim's reply is for s. A reply resumes the attempt that asked. Under a later one, the
// question may have died with its worker, and the reply be to the one before.
func (t *task) repliesTo(s *step) bool { return s.AskedIn == t.claim.Attempt }

// answerTo lets an answer serve one question only.
func (t *task) answerTo(s *step) (answer string) {
	if t.repliesTo(s) {
		answer, t.claim.Answer = t.claim.Answer, ""
	}
	return answer
}

// invoke runs a tool's code within its time, and outlives both its panic and its refusal to stop.
func (t *task) invoke(ctx context.Context, tool *entry, code func(context.Context, json.RawMessage) (any, error), s *step) (any, error) {
	limit := cmp.Or(tool.Timeout, time.Minute)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	type outcome struct {
		result any
		err    error
	}
	returned, args := make(chan outcome, 1), json.RawMessage(s.Args)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				t.options.Logger.Error("a tool panicked", "tool", tool.Name, "stack", string(debug.Stack()))
				returned <- outcome{err: fmt.Errorf("the tool crashed (%w)", ErrOutcomeUnknown)}
			}
		}()
		result, err := code(ctx, args)
		returned <- outcome{result, err}
	}()
	var got outcome
	select {
	case got = <-returned:
	case <-ctx.Done():
		select {
		case got = <-returned:
		case <-time.After(windDown):
			got.err = ctx.Err()
		}
	}
	tool.tally(got.err)
	if got.err != nil && ctx.Err() != nil {
		return nil, errors.Join(Errorf(Timeout, "no result within %s", limit), ErrOutcomeUnknown)
	}
	return got.result, got.err
}

func typed(err error) error {
	if _, ok := errors.AsType[*ToolError](err); ok || err == nil {
		return err
	}
	return Errorf(Failed, "%v", err)
}

// observe keeps a result if it passes the tool's validators.
func (t *task) observe(s *step, result any, outputBytes int) {
	output, err := Marshal(result)
	if tool := t.toolbox.byName[s.Tool]; tool != nil && len(tool.Validators) > 0 {
		env := map[string]any{"args": validate.Decode(json.RawMessage(s.Args)), "output": validate.Decode(output)}
		for _, validator := range tool.Validators {
			err = errors.Join(err, validate.Holds(validator, env))
		}
	}
	s.Output, s.Digest = fit(output, outputBytes), digest(output)
	if err != nil {
		s.Error = Errorf(Failed, "the tool ran, but its output is not valid: %v", err)
	} else if worded, ok := result.(fmt.Stringer); ok && outputBytes == stageOutputBytes {
		s.Summary = clip(worded.String(), summaryBytes)
	}
}

// idempotencyKey differs between two calls only if both are meant to take effect.
func (t *task) idempotencyKey(s *step) string {
	repeats := 0
	for earlier := range t.steps {
		if earlier.Changed && earlier.Signature == s.Signature {
			repeats++
		}
	}
	return fmt.Sprintf("%s:%s:%d", t.claim.Handoff.Task.TaskID, s.Signature, repeats)
}
