package web

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

// follows makes the endpoint that streams one of a session's logs, whose entries are Items, as server-sent events.
func follows[Item any](log blackboard.Log) endpoint {
	return writes[Item](http.StatusOK, mediaEvents, func(c *call) error {
		cursor, err := c.streamCursor()
		if err != nil {
			return err
		}
		c.stream(func(events *chat.SSE, ended func(error)) (func(), error) {
			return c.session.Subscribe(c.ctx(), log, cursor, events, ended)
		})
		return nil
	}).with(afterParam, epochParam)
}

// stream holds an event stream open until its subscription ends, the client leaves, its token expires or the server
// drains. A refusal goes out as an error frame: a browser's EventSource cannot read any other status, and gives up on it.
func (c *call) stream(subscribe func(events *chat.SSE, ended func(error)) (stop func(), err error)) {
	c.server.admission.streams.Add(1)
	defer c.server.admission.streams.Add(-1)
	ctx, release := c.server.untilDrained(c.ctx())
	defer release()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer c.caller.onExpiry(func() { end(errTokenExpired) })()

	// The headers follow the subscription, so that a client that has them misses no delta.
	events := chat.NewSSE(c.Response())
	stop, err := subscribe(events, end)
	if err != nil {
		end(c.server.refusal(err))
	} else {
		defer stop()
	}
	defer events.Close()
	defer context.AfterFunc(ctx, events.Hurry)()

	keepAlive := time.NewTicker(c.server.keepAlive)
	defer keepAlive.Stop()
	for events.KeepAlive() == nil {
		select {
		case <-keepAlive.C:
		case <-ctx.Done():
			if refusal, ok := errors.AsType[*blackboard.Error](context.Cause(ctx)); ok {
				_ = events.Send(ctx, errorFrame(refusal)) // The stream ends either way.
			}
			return
		}
	}
}

func errorFrame(refusal *blackboard.Error) *chat.Frame {
	return &chat.Frame{Type: chat.FrameError, Error: refusal}
}
