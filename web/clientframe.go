package web

import (
	"context"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

type clientFrameType string

const (
	frameSay     clientFrameType = "say"
	frameWindow  clientFrameType = "window"
	frameCancel  clientFrameType = "cancel"
	frameAnswer  clientFrameType = "answer"
	frameApprove clientFrameType = "approve"
)

// clientFrame is what a WebSocket client sends. Its type says which fields count.
type clientFrame struct {
	Type      clientFrameType    `json:"type"`
	Text      string             `json:"text,omitempty"`
	WindowID  string             `json:"window_id,omitempty"`
	Events    []blackboard.Event `json:"events,omitempty"`
	TaskID    string             `json:"task_id,omitempty"`
	MessageID string             `json:"message_id,omitempty"`
	Approved  *bool              `json:"approved,omitempty"`
}

// reply carries out a client's frame. Every frame gets one reply, accepted or error, in the order of sending.
func (k *socket) reply(message []byte) *chat.Frame {
	var frame clientFrame
	var receipt blackboard.Receipt
	err := decode("frame", message, &frame)
	if err == nil {
		receipt, err = k.apply(frame)
	}
	if err != nil {
		refusal := errorFrame(k.server.refusal(err))
		refusal.WindowID = frame.WindowID
		return refusal
	}
	return &chat.Frame{Type: chat.FrameAccepted, WindowID: receipt.WindowID, Generation: receipt.Generation}
}

func (k *socket) apply(frame clientFrame) (receipt blackboard.Receipt, err error) {
	defer k.server.recoverInto(&err)
	// A client can go on sending while its socket is being closed.
	if !k.caller.expires.IsZero() && time.Now().After(k.caller.expires) {
		return receipt, errTokenExpired
	}
	ctx, release := context.WithTimeout(context.Background(), transferTimeout)
	defer release()
	switch frame.Type {
	case frameSay:
		if len(frame.Events) > 0 {
			return receipt, blackboard.Refuse(blackboard.CodeInvalid, "events: only a window frame has them")
		}
		if err := blackboard.CheckText("text", frame.Text, true); err != nil {
			return receipt, err
		}
		return k.caller.submit(ctx, k.session, blackboard.Window{ID: frame.WindowID, Events: []blackboard.Event{blackboard.Say(frame.Text)}})
	case frameWindow:
		if frame.Text != "" {
			return receipt, blackboard.Refuse(blackboard.CodeInvalid, "text: a window frame has only events")
		}
		return k.caller.submit(ctx, k.session, blackboard.Window{ID: frame.WindowID, Events: frame.Events})
	case frameCancel:
		return receipt, k.session.Cancel(ctx)
	case frameAnswer:
		return receipt, k.session.Answer(ctx, frame.TaskID, frame.MessageID, frame.Text)
	case frameApprove:
		return receipt, approveRequest{TaskID: frame.TaskID, MessageID: frame.MessageID, Approved: frame.Approved}.apply(ctx, k.session)
	default:
		return receipt, blackboard.Refuse(blackboard.CodeInvalid, "type: must be say, window, cancel, answer or approve")
	}
}
