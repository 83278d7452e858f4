package web

import (
	"context"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/internal/fastjson"
)

// route is one row of the table that gives both the routing and /openapi.json.
type route struct {
	method string
	// path has parameters in braces. Under sessionPath the call's session is open before the endpoint runs.
	path  string
	roles role
	// name is the operation's id, from which generators name their methods.
	name     string
	summary  string
	endpoint endpoint
}

// endpoint is a handler with what it reads and writes. Make one with takes, gives or writes.
type endpoint struct {
	handle            func(*call) error
	request, response reflect.Type
	status            int
	media             string
	query             []parameter
	// orEmpty describes the 204 that the endpoint may give instead.
	orEmpty string
}

// parameter is an optional query parameter; kind is its JSON Schema type.
type parameter struct{ name, kind, description string }

const (
	mediaJSON   = "application/json"
	mediaEvents = "text/event-stream"
)

// takes makes an endpoint of a function from a JSON body to a JSON reply.
func takes[Request, Response any](status int, handle func(*call, Request) (Response, error)) endpoint {
	e := gives(status, func(c *call) (response Response, err error) {
		var request Request
		body, err := c.body(maxBodyBytes)
		if err == nil {
			err = decode("body", body, &request)
		}
		if err != nil {
			return response, err
		}
		return handle(c, request)
	})
	e.request = reflect.TypeFor[Request]()
	return e
}

// gives makes an endpoint of a function that returns a JSON reply, unless it has written another itself.
func gives[Response any](status int, handle func(*call) (Response, error)) endpoint {
	return writes[Response](status, mediaJSON, func(c *call) error {
		response, err := handle(c)
		if err != nil || c.Response().Committed {
			return err
		}
		return writeJSON(c, status, response)
	})
}

// writes makes an endpoint of a handler that writes its own reply. For a stream, Response is the type of one item.
func writes[Response any](status int, media string, handle func(*call) error) endpoint {
	return endpoint{handle: handle, response: reflect.TypeFor[Response](), status: status, media: media}
}

func (e endpoint) with(query ...parameter) endpoint {
	e.query = query
	return e
}

func (e endpoint) or204(description string) endpoint {
	e.orEmpty = description
	return e
}

func (e endpoint) streams() bool {
	return e.media == mediaEvents || e.status == http.StatusSwitchingProtocols
}

func (s *Server) mount(r route) {
	methods := []string{r.method}
	if r.method == http.MethodGet && !r.endpoint.streams() {
		methods = append(methods, http.MethodHead)
	}
	inSession := strings.HasPrefix(r.path, sessionPath)
	s.router.Match(methods, strings.NewReplacer("{", ":", "}", "").Replace(r.path), func(request echo.Context) error {
		c := &call{Context: request, server: s}
		if err := c.authorize(r.roles); err != nil {
			return err
		}
		if inSession {
			if err := c.open(c.param("id")); err != nil {
				return err
			}
		}
		return r.endpoint.handle(c)
	})
}

// call is one authorized request. Echo reuses its Context once the handler returns.
type call struct {
	echo.Context
	server    *Server
	caller    caller
	sessionID string
	session   *session.Session
}

// open sets the call's session, if the caller may touch it.
func (c *call) open(id string) (err error) {
	if c.caller.role == user && c.caller.sessionID != id {
		return blackboard.Refuse(blackboard.CodeForbidden, "token: it is for another session")
	}
	c.sessionID = id
	c.session, err = c.server.service.Session(id)
	return err
}

func (c *call) ctx() context.Context { return c.Request().Context() }

// traced returns the call's context with the caller's trace, for the work that outlives the call.
func (c *call) traced() context.Context {
	return session.WithTraceparent(c.ctx(), c.Request().Header.Get("Traceparent"))
}

// param returns a path parameter, decoded once: Echo routes on the raw path only where that differs from the usual one.
func (c *call) param(name string) string {
	if c.Request().URL.RawPath == "" {
		return c.Param(name)
	}
	value, _ := url.PathUnescape(c.Param(name)) // net/http has refused bad escapes.
	return value
}

func writeJSON(c echo.Context, status int, value any) error {
	body, err := fastjson.Marshal(value)
	if err != nil {
		return err
	}
	c.Response().Header().Set("Cache-Control", "no-store")
	_ = http.NewResponseController(c.Response()).SetWriteDeadline(time.Now().Add(transferTimeout)) // Not every writer has one.
	return c.Blob(status, mediaJSON, append(body, '\n'))
}
