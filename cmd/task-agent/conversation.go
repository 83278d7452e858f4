package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/web/client"
)

const (
	// recentFrames is how much of a session's past a person sees on joining it.
	recentFrames = 20
	// settlePoll covers the turns that end with no message, such as a ruling of noop.
	settlePoll = 100 * time.Millisecond
)

var errQuit = errors.New("quit")

// conversation is the state of the chat command. Only run's goroutine touches it, apart from noteRetry.
type conversation struct {
	session          *client.Session
	screen           *transcript
	piped, untilDone bool

	cursor client.Cursor
	// asks holds the questions and requests for approval that were shown. The user picks one by its place, from 1.
	asks []*chat.Message
	// said holds the ids of the events typed here, which need no echo.
	said   map[string]bool
	failed bool
	away   atomic.Bool
}

type item[T any] struct {
	value T
	err   error
}

// pump runs a sequence on a goroutine of its own, so that select can wait on it.
func pump[T any](ctx context.Context, sequence iter.Seq2[T, error]) <-chan item[T] {
	items := make(chan item[T])
	go func() {
		defer close(items)
		for value, err := range sequence {
			select {
			case items <- item[T]{value, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return items
}

func (c *conversation) run(ctx context.Context, input iter.Seq2[string, error]) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.said = map[string]bool{}
	if err := c.catchUp(ctx); err != nil {
		return err
	}
	frames, lines := pump(ctx, c.session.Chat(ctx, c.cursor)), pump(ctx, input)
	// Exactly one of these is set: piped input is not read while its last line is being answered.
	reading, settling := lines, (<-chan time.Time)(nil)
	for {
		select {
		case frame, open := <-frames:
			switch {
			case !open:
				return nil
			case client.HasCode(frame.err, blackboard.CodeCursorLost):
				c.screen.line("The session was erased; it starts afresh.")
				c.cursor = client.Cursor{}
			case frame.err != nil:
				return frame.err
			default:
				c.show(frame.value)
			}
		case line, open := <-reading:
			if line.err != nil {
				return line.err
			}
			if !open {
				return c.outcome()
			}
			switch err := c.obey(ctx, line.value); {
			case errors.Is(err, errQuit):
				return c.outcome()
			case err != nil && c.piped:
				return err
			case err != nil:
				c.screen.line("error: " + err.Error())
			case c.piped:
				reading, settling = nil, time.Tick(settlePoll)
			}
		case <-settling:
			board, err := c.session.Board(ctx)
			if err != nil {
				return err
			}
			if c.settled(board) {
				reading, settling = lines, nil
			}
		}
	}
}

func (c *conversation) outcome() error {
	if c.piped && c.failed {
		return errors.New("a request failed")
	}
	return nil
}

func (c *conversation) settled(board blackboard.Board) bool {
	if board.Processing.Phase != blackboard.PhaseIdle || board.LastSeq > c.cursor.After {
		return false
	}
	live := slices.ContainsFunc(board.Intents, func(intent blackboard.IntentView) bool { return intent.Status == blackboard.IntentActive })
	needsUser := slices.ContainsFunc(board.Tasks, func(task blackboard.TaskView) bool { return task.Waiting != "" })
	return !c.untilDone || !live || needsUser
}

// catchUp shows the end of a session that is being joined, and whatever in it still waits for the user.
func (c *conversation) catchUp(ctx context.Context) error {
	board, err := c.session.Board(ctx)
	if err != nil {
		return err
	}
	oldAsks := map[string]*chat.Message{}
	for c.cursor.After < board.LastSeq {
		page, err := c.session.Messages(ctx, c.cursor, int(min(board.LastSeq-c.cursor.After, 500)))
		if err != nil {
			return err
		}
		if len(page.Frames) == 0 {
			break
		}
		for _, frame := range page.Frames {
			if isAsk(frame.Message) {
				oldAsks[*frame.Message.TaskID] = frame.Message
			} else if !c.piped && frame.Seq > board.LastSeq-recentFrames {
				c.show(&frame)
			}
		}
		c.cursor = page.Cursor()
	}
	for _, task := range board.Tasks {
		if ask := oldAsks[task.TaskID]; ask != nil && task.Waiting != "" {
			c.showMessage(ask)
		}
	}
	return nil
}

func (c *conversation) show(frame *chat.Frame) {
	if frame.Type != chat.FrameAbort {
		c.away.Store(false)
	}
	c.cursor.After = max(c.cursor.After, frame.Seq)
	switch frame.Type {
	case chat.FrameDelta:
		c.screen.delta(frame.MessageID, frame.Text)
	case chat.FrameAbort:
		c.screen.abort(frame.MessageID)
	case chat.FrameMessage:
		c.showMessage(frame.Message)
	case chat.FrameUser:
		var utterance blackboard.Utterance
		if (c.piped || !c.said[frame.Event.ID]) && json.Unmarshal(frame.Event.Payload, &utterance) == nil {
			c.screen.line("> " + utterance.Text)
		}
	}
}

func (c *conversation) showMessage(message *chat.Message) {
	c.screen.message(message)
	c.failed = c.failed || message.Payload.Outcome == chat.Failed
	if !isAsk(message) {
		return
	}
	c.asks = append(c.asks, message)
	if message.Payload.Action != "" {
		c.screen.line(fmt.Sprintf("call: %s %s", message.Payload.Action, message.Payload.Args))
	}
	if message.Payload.Reason == chat.ReasonApproval {
		c.screen.line(fmt.Sprintf("Reply with /approve #%d or /deny #%[1]d", len(c.asks)))
	} else {
		c.screen.line(fmt.Sprintf("Reply with /answer #%d TEXT", len(c.asks)))
	}
}

func isAsk(message *chat.Message) bool {
	return message != nil && message.TaskID != nil && (message.Payload.Reason == chat.ReasonQuestion || message.Payload.Reason == chat.ReasonApproval)
}

func (c *conversation) noteRetry(err error) {
	if !c.away.Swap(true) {
		fmt.Fprintf(os.Stderr, "Reconnecting: %s\n", printable(err.Error()))
	}
}
