package exchange

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
)

const (
	// reach is how many frames back a client's place is looked for, so that cost does not grow with a session's age.
	reach      = 2048
	pageFrames = 32
)

// stored is a session as a request found it.
type stored struct {
	session *session.Session
	board   blackboard.Board
}

// backward visits up to limit frames, newest first, while visit returns true.
func (s stored) backward(ctx context.Context, limit int64, visit func(*chat.Frame) bool) error {
	floor := max(s.board.LastSeq-limit, 0)
	for through := s.board.LastSeq; through > floor; through -= pageFrames {
		entries, err := s.between(ctx, max(through-pageFrames, floor), through)
		if err != nil {
			return err
		}
		for _, entry := range slices.Backward(entries) {
			frame := &chat.Frame{}
			if err := json.Unmarshal(entry, frame); err != nil {
				return fmt.Errorf("read a stored frame: %w", err)
			}
			if !visit(frame) {
				return nil
			}
		}
	}
	return nil
}

func (s stored) between(ctx context.Context, after, through int64) (entries []json.RawMessage, err error) {
	for after < through {
		page, err := s.session.Read(ctx, blackboard.Frames, session.Cursor{After: after, Epoch: s.board.Epoch}, int(through-after))
		if err != nil {
			return nil, err
		}
		if len(page.Entries) == 0 {
			return nil, blackboard.Refuse(blackboard.CodeCursorLost, "session: its latest frames are gone; send the request again")
		}
		entries, after = append(entries, page.Entries...), page.Next
	}
	return entries, nil
}

// latest finds each task's newest message that fits, within limit frames.
func (s stored) latest(ctx context.Context, limit int64, tasks []string, fits func(*chat.Message) bool) (map[string]*chat.Message, error) {
	found := map[string]*chat.Message{}
	if len(tasks) == 0 {
		return found, nil
	}
	return found, s.backward(ctx, limit, func(frame *chat.Frame) bool {
		if m := frame.Message; m != nil && hasCard(m) && fits(m) && found[*m.TaskID] == nil && slices.Contains(tasks, *m.TaskID) {
			found[*m.TaskID] = m
		}
		return len(found) < len(tasks)
	})
}

func hasCard(message *chat.Message) bool {
	return message.TaskID != nil && message.Payload.Stage != nil
}

func (s stored) waiting() (tasks []string) {
	for _, task := range s.board.Tasks {
		if task.Waiting != "" {
			tasks = append(tasks, task.TaskID)
		}
	}
	return tasks
}

// asks returns what waits for the user, however long ago it was asked.
func (s stored) asks(ctx context.Context) (asks []Ask, err error) {
	tasks := s.waiting()
	found, err := s.latest(ctx, s.board.LastSeq, tasks, func(m *chat.Message) bool {
		return m.Payload.Reason == chat.ReasonQuestion || m.Payload.Reason == chat.ReasonApproval
	})
	for _, task := range tasks {
		if m := found[task]; m != nil {
			asks = append(asks, Ask{
				ID: m.MessageID, Approval: m.Payload.Reason == chat.ReasonApproval, TaskID: task, Text: m.Text,
				Action: m.Payload.Action, Args: m.Payload.Args,
			})
		}
	}
	return asks, err
}

// revoked returns the cards of withdrawn tasks. A draft that never had a card gets none now.
func (s stored) revoked(ctx context.Context, tasks []string) (cards []Card, err error) {
	found, err := s.latest(ctx, reach, tasks, func(*chat.Message) bool { return true })
	for _, task := range s.board.Tasks {
		if message := found[task.TaskID]; message != nil {
			card := cardOf(message)
			card.Status = task.Status
			cards = append(cards, card)
		}
	}
	return cards, err
}

func look(ctx context.Context, at *session.Session) (stored, error) {
	board, err := at.Board(ctx)
	return stored{at, board}, err
}
