package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/brain/worker"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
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
