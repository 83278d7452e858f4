package session

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/hub"
)

const (
	// maxSenders is how many sessions a node delivers to one adapter at once.
	maxSenders = 256
	// deliveryBatch is how many entries go out between commits, and so how many a crash can send twice.
	deliveryBatch = 32
)

// errWait stops a delivery before a permission that the user may be about to withdraw.
var errWait = errors.New("the task must wait")

// deliver sends the start of an outbox's first pending span, and stores how far it got.
func (s *Service) deliver(ctx context.Context, sessionID string, known *view, log blackboard.Log) {
	select {
	case s.senders[log] <- struct{}{}:
		defer func() { <-s.senders[log] }()
	case <-ctx.Done():
		return
	}
	box := known.state.Outboxes[log]
	span := box.Pending[0]
	page, err := s.store.Read(ctx, sessionID, log, span.From-1, int(min(span.To-span.From+1, deliveryBatch)))
	if err != nil || page.Position.Epoch != known.position.Epoch {
		return // The lease runs out, and the delivery is taken up again.
	}
	frames, err := hub.Decode(sessionID, log, span.From-1, page)
	result := &rules.Delivered{Log: log, Turn: box.Turn, Next: span.From}
	for _, frame := range frames {
		if err = s.send(ctx, log, frame); err != nil {
			break
		}
		result.Next++
	}
	switch {
	case errors.Is(err, errWait):
		result.Paused = true
	case ctx.Err() != nil:
		// The node is closing. Saving the progress keeps the next one from sending it all again.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = s.apply(ctx, sessionID, s.sameLife(known, rules.Input{Upkeep: &rules.Upkeep{Delivered: result}}))
		return
	case err != nil:
		describeFailure(result, err)
		s.log.Warn("a delivery failed", "session", sessionID, "target", targets[log], "seq", result.Next, "error", err)
	}
	_ = s.persist(ctx, sessionID, rules.Input{Upkeep: &rules.Upkeep{Delivered: result}}) // As above.
}

// sameLife keeps a cancelled sender from acting on a session that was erased and begun again.
func (s *Service) sameLife(known *view, in rules.Input) decide {
	return func(state *blackboard.State) *rules.Input {
		if s.ctx.Err() == nil || state.Seq < known.state.Seq {
			return nil
		}
		return just(in)(state)
	}
}

func describeFailure(result *rules.Delivered, err error) {
	result.Error = err.Error()
	var timed interface{ RetryAfter() time.Duration }
	if errors.As(err, &timed) {
		result.RetryAfter = timed.RetryAfter()
	}
	var lasting interface{ Permanent() bool }
	result.Permanent = errors.As(err, &lasting) && lasting.Permanent()
}

func (s *Service) send(ctx context.Context, log blackboard.Log, frame *chat.Frame) error {
	if frame.Type == chat.FrameUser {
		return nil
	}
	if s.outlets[log] == nil {
		return errors.New("this node has no webhook for it")
	}
	if log == blackboard.Handoffs {
		if withdrawn, err := s.checkPermission(ctx, frame); withdrawn || err != nil {
			return err
		}
	}
	return s.outlets[log].Send(ctx, frame)
}

// checkPermission looks at a task event just before it goes out in push mode, where it lets an agent start.
// It reports a task that was revoked meanwhile, and returns errWait for one that may be about to be.
func (s *Service) checkPermission(ctx context.Context, frame *chat.Frame) (withdrawn bool, err error) {
	if s.settings.Dispatch != handoff.ModePush || !rules.Starts(blackboard.RecordType(frame.Encoded)) {
		return false, nil
	}
	var event blackboard.Record[handoff.Notice]
	if err := json.Unmarshal(frame.Encoded, &event); err != nil {
		return false, err
	}
	known, err := s.current(ctx, frame.SessionID)
	if err != nil {
		return false, err
	}
	task := known.state.Task(event.Payload.TaskID)
	if task == nil {
		values, err := s.store.Lookup(ctx, frame.SessionID, []string{rules.TaskKey(event.Payload.TaskID)})
		if err != nil {
			return false, s.refusal(err)
		}
		task = &blackboard.Task{}
		return json.Unmarshal(values[0], task) != nil || task.Status.Revoked(), nil
	}
	if !task.Status.Final() && rules.MustWait(known.state, task) {
		return false, errWait
	}
	return task.Status.Revoked(), nil
}

// permitted passes a handoff feed through checkPermission.
func (s *Service) permitted(feed chat.Adapter) chat.Adapter {
	return chat.AdapterFunc(func(ctx context.Context, frame *chat.Frame) error {
		for {
			withdrawn, err := s.checkPermission(ctx, frame)
			switch {
			case withdrawn:
				return nil
			case err == nil:
				return feed.Send(ctx, frame)
			case !errors.Is(err, errWait) && !hasCode(err, blackboard.CodeUnavailable) || !pause(ctx, storeRetry):
				return err
			}
		}
	})
}

var targets = [...]string{blackboard.Frames: "chat", blackboard.Handoffs: "handoff"}

// DeadDelivery is a run of a session's messages or task events whose delivery was given up.
type DeadDelivery struct {
	SessionID string `json:"session_id"`
	// Target is "chat" or "handoff".
	Target   string  `json:"target"`
	FromSeq  int64   `json:"from_seq"`
	ToSeq    int64   `json:"to_seq"`
	Error    string  `json:"error"`
	FailedAt float64 `json:"failed_at"`
}

// DeadDeliveries lists the dead deliveries of up to limit sessions, oldest first. Session.Redeliver sends them again.
func (s *Service) DeadDeliveries(ctx context.Context, limit int) ([]DeadDelivery, error) {
	entries, err := s.store.Peek(ctx, blackboard.Range{Queue: blackboard.QueueDead, Max: blackboard.MaxScore, Limit: pageLimit(limit)})
	if err != nil {
		return nil, s.refusal(err)
	}
	deliveries := []DeadDelivery{}
	for _, entry := range entries {
		known, err := s.current(ctx, entry.Session)
		if err != nil {
			return nil, err
		}
		for log, box := range known.state.Outboxes {
			for _, dead := range box.Dead {
				deliveries = append(deliveries, DeadDelivery{entry.Session, targets[log], dead.From, dead.To, dead.Error, dead.At.Seconds()})
			}
		}
	}
	return deliveries, nil
}
