package worker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/model"
)

const (
	bytesPerToken = 4
	// A reply needs some room to be of use, and providers refuse a limit above their own.
	fewestReplyTokens, mostReplyTokens = 64, 8192
)

// Usage is what a task has spent, over all its attempts and sub-agents. Waiting for the user takes no Time.
type Usage struct {
	Rounds     int           `json:"rounds"`
	ModelCalls int           `json:"model_calls"`
	ToolCalls  int           `json:"tool_calls"`
	Tokens     int           `json:"tokens"`
	Time       time.Duration `json:"nanoseconds"`
}

// Budget is the most that one task may spend. Zero fields are 10 rounds, 12 model calls, 16 tool calls,
// 24,000 tokens in and out, and 180 s.
type Budget Usage

func (b Budget) withDefaults() Budget {
	return Budget{
		Rounds: cmp.Or(b.Rounds, 10), ModelCalls: cmp.Or(b.ModelCalls, 12), ToolCalls: cmp.Or(b.ToolCalls, 16),
		Tokens: cmp.Or(b.Tokens, 24_000), Time: cmp.Or(b.Time, 180*time.Second),
	}
}

func exhausted(limit any, unit string) error {
	return failure(fmt.Sprintf("The task used up its budget of %v %s.", limit, unit))
}

func spend(spent *int, limit int, unit string) error {
	if *spent >= limit {
		return exhausted(limit, unit)
	}
	*spent++
	return nil
}

func (t *task) countTime() {
	now := time.Now()
	t.progress.Spent.Time += now.Sub(t.clock)
	t.clock = now
}

// ask is the one way to a model. It tries again after a cut, empty or stalled answer, once.
func (t *task) ask(ctx context.Context, m Model, request model.Request) (model.Reply, error) {
	budget, spent := t.options.Budget, &t.progress.Spent
	promptTokens := (len(encode(request.Messages)) + len(encode(request.Tools))) / bytesPerToken
	for retried := false; ; retried = true {
		request.MaxTokens = min(budget.Tokens-spent.Tokens-promptTokens, mostReplyTokens)
		if request.MaxTokens < fewestReplyTokens {
			return model.Reply{}, exhausted(budget.Tokens, "tokens")
		}
		if err := spend(&spent.ModelCalls, budget.ModelCalls, "model calls"); err != nil {
			return model.Reply{}, err
		}
		reply, err := m.Complete(ctx, request)
		spent.Tokens += cmp.Or(reply.Call.InputTokens, promptTokens) + reply.Call.OutputTokens
		if err == nil || ctx.Err() != nil {
			return reply, ctx.Err()
		}
		fault := brain.FaultOf(err)
		t.options.Logger.Warn("a model call failed", "task_id", t.claim.Handoff.Task.TaskID, "purpose", request.Purpose, "error", fault)
		if retried || !fault.Cause.Resumable() {
			return reply, failure(fmt.Sprintf("The worker's %s model gave no answer (%s).", request.Purpose, fault.Cause))
		}
	}
}
