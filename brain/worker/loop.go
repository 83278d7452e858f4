package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/model"
)

// The purposes of the agent's own model calls, beside brain.Verify.
const (
	Act       brain.Purpose = "act"
	Supervise brain.Purpose = "supervise"
)

const (
	// stalledRounds is how many rounds in a row may bring no new fact.
	stalledRounds   = 3
	superviseEvery  = 3
	stalledFeedback = "The agent is going in circles: its last %d rounds brought nothing new. The last one: %s"
)

// A thread is one model's line of work: the task's own, or a sub-agent's.
type thread struct {
	turns *[]*turn
	// delegation and goal are set for a sub-agent.
	delegation *delegation
	goal       string
}

// judgement is what the model said of goal, state, path, stopping and risk along with its latest calls.
func (th *thread) judgement() string {
	if th.turns == nil {
		return ""
	}
	return (*th.turns)[len(*th.turns)-1].Text
}

// loop finishes the calls of the latest turn, then thinks again, until there is a result that passes.
func (t *task) loop(ctx context.Context, th *thread) (string, error) {
	for {
		if turns := *th.turns; len(turns) > 0 {
			steps := turns[len(turns)-1].Steps
			for _, s := range steps {
				if err := t.perform(ctx, th, s, max(excerptBytes, min(observationBytes, roundBytes/len(steps)))); err != nil {
					return "", err
				}
			}
			if idleRounds(turns) >= stalledRounds {
				return "", failure(fmt.Sprintf(stalledFeedback, stalledRounds, turns[len(turns)-1].setback()))
			}
		}
		next, err := t.think(ctx, th)
		if err != nil {
			return "", err
		}
		if len(next.Steps) == 0 && next.Rejection == "" {
			return next.Text, nil
		}
		next.Text = clip(next.Text, noteBytes)
		*th.turns = append(*th.turns, next)
		if err := t.save(ctx); err != nil {
			return "", err
		}
	}
}

// think returns the model's next turn, as far as verifier and supervisor let it stand.
func (t *task) think(ctx context.Context, th *thread) (*turn, error) {
	if err := spend(&t.progress.Spent.Rounds, t.options.Budget.Rounds, "rounds"); err != nil {
		return nil, err
	}
	reply, err := t.ask(ctx, t.options.Model, model.Request{Purpose: Act, Messages: t.conversation(th), Tools: t.offer(th)})
	if err != nil {
		return nil, err
	}
	next := &turn{Text: strings.TrimSpace(reply.Text)}
	// One call past the budget is enough to end the task.
	for _, call := range reply.ToolCalls[:min(len(reply.ToolCalls), t.options.Budget.ToolCalls+1)] {
		next.Steps = append(next.Steps, t.newStep(call))
	}
	if len(next.Steps) == 0 {
		// A sub-agent's result is evidence for the task's, and is verified with it.
		if th.delegation == nil {
			next.Rejection, err = t.judge(ctx, t.options.Verifier, brain.Verify, verifyPrompt, "result", next.Text)
		}
		return next, err
	}
	if t.options.Supervisor == nil || t.progress.Spent.Rounds%superviseEvery != 0 && !slices.ContainsFunc(next.Steps, t.hasSideEffects) {
		return next, nil
	}
	var calls []string
	for _, s := range next.Steps {
		calls = append(calls, s.Tool+" "+clip(s.Args, observationBytes))
	}
	objection, err := t.judge(ctx, t.options.Supervisor, Supervise, supervisePrompt, "next_calls", calls)
	if objection != "" {
		for _, s := range next.Steps {
			s.State, s.Error = finished, Errorf(Denied, "the supervisor objects: %s", objection)
		}
	}
	return next, err
}

func (t *task) hasSideEffects(s *step) bool {
	tool := t.toolbox.byName[s.Tool]
	return tool != nil && tool.SideEffects
}

// verdictLine must end the answer, so that a verdict quoted from the evidence does not count.
var verdictLine = regexp.MustCompile(`(?i)(?:^|\n|verdict)[\s*:：#` + "`" + `]*(pass|fail)[\s*.。` + "`" + `]*$`)

// judge returns what a model objects to, or "" for a pass. An answer without a verdict is never a pass.
func (t *task) judge(ctx context.Context, m Model, purpose brain.Purpose, prompt, label string, subject any) (string, error) {
	messages := []model.Message{model.System(prompt), model.User(t.dossier(label, subject))}
	for range 2 {
		reply, err := t.ask(ctx, m, model.Request{Purpose: purpose, Messages: messages})
		if err != nil {
			return "", err
		}
		if verdict := verdictLine.FindStringSubmatch(reply.Text); verdict != nil {
			if strings.EqualFold(verdict[1], "pass") {
				return "", nil
			}
			return clip(strings.TrimSpace(reply.Text), noteBytes), nil
		}
		messages = append(messages, model.Assistant(reply.Text), model.User("Now write only VERDICT: PASS or VERDICT: FAIL."))
	}
	return "", failure(fmt.Sprintf("The work could not be checked: the %s model gave no verdict.", purpose))
}

// idleRounds counts the latest turns that showed nothing new: only errors, rejections and outputs seen before.
func idleRounds(turns []*turn) (idle int) {
	seen := map[string]bool{}
	for _, turn := range turns {
		idle++
		for _, s := range turn.Steps {
			if key := s.Signature + s.Digest; s.Error == nil && !seen[key] {
				seen[key], idle = true, 0
			}
		}
	}
	return idle
}

func (u *turn) setback() string {
	if len(u.Steps) == 0 {
		return "its result failed the check. " + u.Rejection
	}
	if s := u.Steps[len(u.Steps)-1]; s.Error != nil {
		return fmt.Sprintf("%s: %v", s, s.Error)
	}
	return u.Steps[0].String() + " gave the same as before."
}

// The calls that steer the loop itself.
const (
	askUser   = "ask_user"
	giveUp    = "give_up"
	findTools = "find_tools"
)

type controlArgs struct {
	Text string `json:"text"`
}

var controls = map[string]model.Tool{
	askUser:   {Name: askUser, Description: "Ask the user for something needed that no tool can find.", Parameters: schemaOf[controlArgs]()},
	giveUp:    {Name: giveUp, Description: "End the task as failed, saying why it cannot be done.", Parameters: schemaOf[controlArgs]()},
	findTools: {Name: findTools, Description: "There are more tools. Say what you need one for.", Parameters: schemaOf[controlArgs]()},
}

func (t *task) control(ctx context.Context, th *thread, s *step) (any, error) {
	var args controlArgs
	if err := json.Unmarshal([]byte(s.Args), &args); err != nil || strings.TrimSpace(args.Text) == "" {
		return nil, Errorf(BadArguments, "text must not be empty")
	}
	switch {
	case s.Tool == giveUp:
		return nil, failure(args.Text)
	case s.Tool == findTools:
		return t.toolbox.search(args.Text, foundTools, t.usable(th)), nil
	case s.State == awaitingAnswer:
		if answer := t.answerTo(s); answer != "" {
			return map[string]string{"answer": answer}, nil
		}
	}
	return nil, t.block(ctx, s, awaitingAnswer, &blocked{text: clip(args.Text, summaryBytes)})
}
