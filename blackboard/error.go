package blackboard

import (
	"fmt"
	"time"
)

// Code classifies a refusal.
type Code string

// The codes of Error.
const (
	CodeInvalid       Code = "invalid_request"
	CodeUnknownTask   Code = "unknown_task"
	CodeTooLarge      Code = "too_large"
	CodeRateLimited   Code = "rate_limited"
	CodeUnauthorized  Code = "unauthorized"
	CodeForbidden     Code = "forbidden"
	CodeNotFound      Code = "not_found"
	CodeConflict      Code = "conflict"
	CodeLeaseLost     Code = "lease_lost"
	CodeClaimsRefused Code = "claims_refused"
	CodeCursorLost    Code = "cursor_lost"
	CodeUnavailable   Code = "unavailable"
	CodeInternal      Code = "internal"
)

// Error is a refusal that a caller may see. Its message names the field and the cause.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// RetryAfter is set when the same call can succeed later.
	RetryAfter time.Duration `json:"-"`
}

func (e *Error) Error() string { return e.Message }

// Refuse builds an Error.
func Refuse(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
