package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/brain/worker"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/web/client"
)

const watchEvery = 25 * time.Millisecond

var errWaiting = errors.New("the run waits for its user")

// runWatch shows a run's progress, puts its questions to the user, and sees when it has ended.
type runWatch struct {
	id        string
	session   *session.Session
	screen    *transcript
	catalogue []handoff.Action
	// terminal is nil when nobody can be asked.
	terminal io.Reader
	replies  <-chan item[string]
	// approve and answer come from flags, and settle only what was already waiting at the start.
	approve bool
	answer  string

	// submitted is true once a new request is stored.
	submitted bool

	cursor  session.Cursor
	asks    map[string]*chat.Message
	results []string
	outcome error

	mutex sync.Mutex
	calls []string
}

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

func (w *runWatch) follow(ctx context.Context) error {
	w.asks = map[string]*chat.Message{}
	for ticks := time.Tick(watchEvery); ; w.approve, w.answer = false, "" {
		board, err := w.session.Board(ctx)
		if err == nil {
			err = w.show(ctx, board.LastSeq)
		}
		if err != nil {
			return err
		}
		idle := board.Processing.Phase == blackboard.PhaseIdle
		live := slices.ContainsFunc(board.Intents, func(intent blackboard.IntentView) bool { return intent.Status == blackboard.IntentActive })
		if !live && (idle || w.outcome != nil) {
			return w.conclude()
		}
		if err := w.attend(ctx, board); err != nil {
			return err
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// show prints the messages up to last, and the tool calls that have been made since the last time.
func (w *runWatch) show(ctx context.Context, last int64) error {
	for w.cursor.After < last {
		page, err := w.session.Read(ctx, blackboard.Frames, w.cursor, 1)
		if err != nil {
			return err
		}
		w.cursor.After = page.Next
		for _, entry := range page.Entries {
			var frame chat.Frame
			if err := json.Unmarshal(entry, &frame); err != nil {
				return err
			}
			if frame.Message != nil {
				w.take(frame.Message)
			}
		}
	}
	w.showCalls()
	return nil
}

func (w *runWatch) take(message *chat.Message) {
	if message.TaskID != nil && message.Payload.Status != handoff.Active {
		w.showCalls()
	}
	switch outcome := message.Payload.Outcome; {
	case isAsk(message):
		w.asks[*message.TaskID] = message
		return
	case outcome == chat.Answered || outcome == chat.Completed:
		w.results = append(w.results, message.Text)
		return
	case outcome == chat.Failed:
		w.outcome = errors.New("the request failed")
	case outcome == chat.Cancelled:
		w.outcome = errors.New("the request was stopped")
	}
	w.screen.message(message)
}

func (w *runWatch) conclude() error {
	for _, result := range w.results {
		if isatty.IsTerminal(os.Stdout.Fd()) {
			result = printable(result)
		}
		fmt.Println(result)
	}
	if w.outcome == nil && len(w.results) == 0 {
		return errors.New("the request got neither an answer nor a plan")
	}
	return w.outcome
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
		w.screen.line(fmt.Sprintf("To allow such calls beforehand, use --allow %s or TASK_AGENT_WORKER_ALLOW.", ask.Payload.Action))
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

// reportingLeases lets a watch see the worker's tool calls.
type reportingLeases struct {
	*session.Service
	watch *runWatch
}

func (l reportingLeases) Heartbeat(ctx context.Context, leaseID string, beat handoff.Heartbeat) (handoff.Pulse, error) {
	for _, action := range beat.Actions {
		var fact worker.Fact
		_ = json.Unmarshal(action.Details, &fact) // They are the bundled worker's.
		line := fmt.Sprintf("tool: %s %.80s", fact.Tool, fact.Args)
		if fact.Error != nil {
			line += " → " + fact.Error.Error()
		}
		l.watch.mutex.Lock()
		l.watch.calls = append(l.watch.calls, line)
		l.watch.mutex.Unlock()
	}
	return l.Service.Heartbeat(ctx, leaseID, beat)
}

func (w *runWatch) showCalls() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, line := range w.calls {
		w.screen.line(line)
	}
	w.calls = nil
}
