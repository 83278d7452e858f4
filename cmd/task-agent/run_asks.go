package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/mattn/go-isatty"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/web/client"
)

// terminal finds the user, also when the request came through a pipe.
func terminal() io.Reader {
	if isatty.IsTerminal(os.Stdin.Fd()) {
		return os.Stdin
	}
	if tty, err := os.Open("/dev/tty"); err == nil && isatty.IsTerminal(os.Stderr.Fd()) {
		return tty
	}
	return nil
}

// attend settles the open asks that it can. With nobody to ask, it ends the run once nothing else can go on.
func (w *runWatch) attend(ctx context.Context, board blackboard.Board) error {
	var unsettled []blackboard.TaskView
	working := board.Processing.Phase != blackboard.PhaseIdle
	for _, task := range board.Tasks {
		ask := w.asks[task.TaskID]
		if task.Waiting == "" || ask == nil {
			working = working || canStart(board, task)
			continue
		}
		switch approval := ask.Payload.Reason == chat.ReasonApproval; {
		case approval && w.approve:
			w.showAsk(ask)
			working = true
			if err := w.session.Approve(ctx, task.TaskID, ask.MessageID, true); err != nil {
				return err
			}
		case !approval && w.answer != "":
			w.showAsk(ask)
			if err := w.session.Answer(ctx, task.TaskID, ask.MessageID, w.answer); err != nil {
				return err
			}
			working, w.answer = true, ""
		case w.terminal != nil:
			return w.prompt(ctx, ask)
		default:
			unsettled = append(unsettled, task)
		}
	}
	if working || len(unsettled) == 0 {
		return nil
	}
	for _, task := range unsettled {
		w.explain(task)
	}
	return errWaiting
}

// canStart reports whether a task is being done, or will be without the user.
func canStart(board blackboard.Board, task blackboard.TaskView) bool {
	open := task.Status == handoff.Active || task.Status == handoff.Partial
	return task.Worker != "" || open && !slices.ContainsFunc(task.Stage.After, func(key string) bool {
		return !slices.ContainsFunc(board.Tasks, func(earlier blackboard.TaskView) bool {
			return earlier.IntentID == task.IntentID && earlier.Stage.Key == key && earlier.Status == handoff.Completed
		})
	})
}

func (w *runWatch) showAsk(ask *chat.Message) {
	w.screen.message(ask)
	if ask.Payload.Action != "" {
		w.screen.line(fmt.Sprintf("call: %s %s", ask.Payload.Action, ask.Payload.Args))
	}
}

func (w *runWatch) explain(task blackboard.TaskView) {
	ask := w.asks[task.TaskID]
	w.showAsk(ask)
	if ask.Payload.Reason == chat.ReasonQuestion {
		w.screen.line(fmt.Sprintf("There is no terminal to ask on. To answer: task-agent run --resume %s --answer TEXT", w.id))
		return
	}
	w.screen.line(fmt.Sprintf("There is no terminal to ask on. To approve: task-agent run --resume %s --approve", w.id))
	if slices.ContainsFunc(w.catalogue, func(a handoff.Action) bool { return a.Name == ask.Payload.Action && a.SideEffects && a.Risk == "" }) {
		w.screen.line(fmt.Sprintf("With --allow %s or TASK_AGENT_WORKER_ALLOW, such a call needs approval only if the plan marks its stage as high risk.", ask.Payload.Action))
	}
}

func (w *runWatch) prompt(ctx context.Context, ask *chat.Message) (err error) {
	if w.replies == nil {
		w.replies = pump(ctx, inputLines(w.terminal))
	}
	w.showAsk(ask)
	approval := ask.Payload.Reason == chat.ReasonApproval
	for {
		if approval {
			w.screen.write("Approve? [y/n] ")
		} else {
			w.screen.write("Answer: ")
		}
		var reply item[string]
		select {
		case reply = <-w.replies:
		case <-ctx.Done():
			return ctx.Err()
		}
		yes := slices.Contains([]string{"y", "yes", "是"}, strings.ToLower(reply.value))
		switch {
		case reply.value == "": // The terminal has closed.
			w.terminal = nil
			return reply.err
		case !approval:
			err = w.session.Answer(ctx, *ask.TaskID, ask.MessageID, reply.value)
		case yes || slices.Contains([]string{"n", "no", "否"}, strings.ToLower(reply.value)):
			err = w.session.Approve(ctx, *ask.TaskID, ask.MessageID, yes)
		default:
			continue
		}
		if client.HasCode(err, blackboard.CodeConflict) {
			return nil // A revision withdrew the task meanwhile.
		}
		return err
	}
}
