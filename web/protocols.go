package web

import (
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"net/http"
	"reflect"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/internal/fastjson"
	"github.com/taskagent/task-agent/web/agui"
	"github.com/taskagent/task-agent/web/aisdk"
	"github.com/taskagent/task-agent/web/exchange"
)

var untilParam = parameter{"until", "string", "With done, the response goes on past a plan's summary while its stages run"}

// chatInput is a request in one of the chat protocols.
type chatInput interface {
	Session() (field, id string)
	Request() (exchange.Request, error)
	View(send func(any)) exchange.View
}

// speaks makes an endpoint whose body and reply another protocol's specification describes.
func speaks(media string, handle func(*call) error) endpoint {
	e := writes[object](http.StatusOK, media, handle)
	e.request = reflect.TypeFor[object]()
	return e
}

func runAGUI(c *call) error { return c.converse(&agui.Input{}) }

func sendAISDK(c *call) error {
	c.Response().Header().Set(aisdk.Header, aisdk.Version)
	return c.converse(&aisdk.Input{})
}

func resumeAISDK(c *call) error {
	if err := c.open(c.param("id")); err != nil {
		return err
	}
	response, err := exchange.Resume(c.ctx(), c.session)
	if err != nil {
		return err
	}
	if response == nil {
		return c.NoContent(http.StatusNoContent)
	}
	c.Response().Header().Set(aisdk.Header, aisdk.Version)
	c.respond(response, &aisdk.Input{})
	return nil
}

// extensible lets a body have fields that are not read: both protocols leave room for an application's own.
type extensible struct{ target any }

func (e *extensible) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	return jsonv2.UnmarshalDecode(decoder, e.target, jsonv2.RejectUnknownMembers(false))
}

func (c *call) converse(input chatInput) error {
	body, err := c.body(maxHistoryBytes)
	if err != nil {
		return err
	}
	if err := decode("body", body, &extensible{input}); err != nil {
		return err
	}
	field, id := input.Session()
	if blackboard.CheckSessionID(id) != nil {
		return blackboard.Refuse(blackboard.CodeInvalid, "%s: names the session, and must be 1 to 128 of A-Z a-z 0-9 . _ : @ -", field)
	}
	if err := c.open(id); err != nil {
		return err
	}
	request, err := input.Request()
	if err != nil {
		return err
	}
	until := c.QueryParam(untilParam.name)
	if request.UntilDone = until == "done"; until != "" && !request.UntilDone {
		return blackboard.Refuse(blackboard.CodeInvalid, "until: must be done, or absent")
	}
	response, err := exchange.Open(c.traced(), c.session, request)
	if err != nil {
		return err
	}
	c.respond(response, input)
	return nil
}

// respond streams a response until it or its stream ends.
func (c *call) respond(response *exchange.Response, input chatInput) {
	c.stream(func(ctx context.Context, events *chat.SSE, end context.CancelCauseFunc) {
		go c.server.keepOpen(ctx, events)
		response.Stream(ctx, input.View(func(event any) {
			var err error
			encoded, done := event.(json.RawMessage)
			if !done {
				encoded, err = fastjson.Marshal(event)
			}
			if err != nil {
				end(err)
			} else if events.Send(ctx, &chat.Frame{Encoded: encoded}) != nil {
				end(context.Canceled)
			}
		}), c.server.cutShort)
	})
}

func (s *Server) cutShort(cause error) *blackboard.Error {
	if errors.Is(cause, session.ErrSlow) || errors.Is(cause, session.ErrClosed) || errors.Is(cause, context.Canceled) {
		return unavailable("the response was cut short, but the work goes on; send the request again for the rest")
	}
	return s.refusal(cause)
}
