package web

import (
	"context"
	"errors"
	"net/http"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/taskagent/task-agent/blackboard"
)

// Refusals that only HTTP has.
const (
	codeMethodNotAllowed blackboard.Code = "method_not_allowed"
	codeRequestTimeout   blackboard.Code = "request_timeout"
)

var statusOf = map[blackboard.Code]int{
	blackboard.CodeInvalid:       http.StatusBadRequest,
	blackboard.CodeUnknownTask:   http.StatusBadRequest,
	blackboard.CodeUnauthorized:  http.StatusUnauthorized,
	blackboard.CodeForbidden:     http.StatusForbidden,
	blackboard.CodeNotFound:      http.StatusNotFound,
	codeMethodNotAllowed:         http.StatusMethodNotAllowed,
	codeRequestTimeout:           http.StatusRequestTimeout,
	blackboard.CodeConflict:      http.StatusConflict,
	blackboard.CodeLeaseLost:     http.StatusConflict,
	blackboard.CodeClaimsRefused: http.StatusConflict,
	blackboard.CodeCursorLost:    http.StatusGone,
	blackboard.CodeTooLarge:      http.StatusRequestEntityTooLarge,
	blackboard.CodeRateLimited:   http.StatusTooManyRequests,
	blackboard.CodeUnavailable:   http.StatusServiceUnavailable,
}

var errInternal = blackboard.Refuse(blackboard.CodeInternal, "internal error; the service's log has the cause")

type errorReply struct {
	Error *blackboard.Error `json:"error"`
}

// refusal returns what a caller may see of err. A cause that it hides goes to the log.
func (s *Server) refusal(err error) *blackboard.Error {
	if refusal, ok := errors.AsType[*blackboard.Error](err); ok {
		return refusal
	}
	switch {
	case errors.Is(err, echo.ErrNotFound):
		return blackboard.Refuse(blackboard.CodeNotFound, "path: no such route; /openapi.json lists them")
	case errors.Is(err, echo.ErrMethodNotAllowed):
		return blackboard.Refuse(codeMethodNotAllowed, "method: not one of those in the Allow header")
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return unavailable("the request was cut short")
	}
	s.log.Error("request failed", "error", err)
	return errInternal
}

func (s *Server) writeError(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	refusal, header := s.refusal(err), c.Response().Header()
	status, known := statusOf[refusal.Code]
	if !known {
		status = http.StatusInternalServerError
	}
	if refusal.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int((refusal.RetryAfter+time.Second-1)/time.Second)))
	}
	if status == http.StatusUnauthorized {
		header.Set("WWW-Authenticate", "Bearer")
	}
	_ = writeJSON(c, status, errorReply{refusal}) // A client that has gone cannot be told.
}

// recoverInto, deferred, turns a panic into an internal error.
func (s *Server) recoverInto(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	if abort, ok := cause.(error); ok && errors.Is(abort, http.ErrAbortHandler) {
		panic(cause)
	}
	s.log.Error("request panicked", "panic", cause, "stack", string(debug.Stack()))
	*err = errInternal
}
