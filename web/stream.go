package web

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
)

// follows makes the endpoint that streams one of a session's logs, whose entries are Items, as server-sent events.
func follows[Item any](log blackboard.Log) endpoint {
	return writes[Item](http.StatusOK, mediaEvents, func(c *call) error {
		cursor, err := c.streamCursor()
		if err != nil {
			return err
		}
		c.follow(log, cursor)
		return nil
	}).with(afterParam, epochParam)
}

// follow streams a log until its subscription or its stream ends. A refusal goes out as an error frame: a browser's
// EventSource cannot read any other status, and gives up on it.
func (c *call) follow(log blackboard.Log, cursor session.Cursor) {
	c.stream(func(ctx context.Context, events *chat.SSE, end context.CancelCauseFunc) {
		if stop, err := c.session.Subscribe(c.ctx(), log, cursor, events, end); err != nil {
			end(c.server.refusal(err))
		} else {
			defer stop()
			defer events.Close() // First, so that stopping does not wait on a stuck write.
		}
		// The headers follow the subscription, so that a client that has them misses no delta.
		if events.KeepAlive() == nil {
			c.server.keepOpen(ctx, events)
		}
		if refusal, ok := errors.AsType[*blackboard.Error](context.Cause(ctx)); ok {
			_ = events.Send(ctx, errorFrame(refusal)) // The stream ends either way.
		}
	})
}

// stream gives write an event stream, and a context that ends when the client leaves, its token expires or the server drains.
func (c *call) stream(write func(ctx context.Context, events *chat.SSE, end context.CancelCauseFunc)) {
	c.server.admission.streams.Add(1)
	defer c.server.admission.streams.Add(-1)
	ctx, release := c.server.untilDrained(c.ctx())
	defer release()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer c.caller.onExpiry(func() { end(errTokenExpired) })()
	events := chat.NewSSE(c.Response())
	defer events.Close()
	defer context.AfterFunc(ctx, events.Hurry)()
	write(ctx, events, end)
}

// keepOpen writes keep-alives until ctx ends or the connection breaks.
func (s *Server) keepOpen(ctx context.Context, events *chat.SSE) {
	ticker := time.NewTicker(s.keepAlive)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if events.KeepAlive() != nil {
				return
			}
		}
	}
}

func errorFrame(refusal *blackboard.Error) *chat.Frame {
	return &chat.Frame{Type: chat.FrameError, Error: refusal}
}
