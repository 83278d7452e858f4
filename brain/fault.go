package brain

import (
	"cmp"
	"errors"
	"log/slog"
)

// Cause names why a brain gave no whole answer.
type Cause string

// The causes of a Fault.
const (
	// The answer began, or might have, so asking the brain to go on can help.
	CauseCut     Cause = "cut"
	CauseEmpty   Cause = "empty"
	CauseStalled Cause = "stalled"

	// Asking again does not help, or has been tried.
	CauseKey         Cause = "key"
	CauseQuota       Cause = "quota"
	CauseModel       Cause = "model"
	CauseContext     Cause = "context"
	CauseFiltered    Cause = "filtered"
	CauseRejected    Cause = "rejected"
	CauseUnavailable Cause = "unavailable"
)

// Resumable reports whether a continuation is worth trying.
func (c Cause) Resumable() bool { return c == CauseCut || c == CauseEmpty || c == CauseStalled }

// Fault is a brain's error with its cause. Any other error counts as CauseUnavailable.
type Fault struct {
	Cause Cause `json:"cause"`
	// Detail is for operators. It holds no key, and never reaches chat.
	Detail string `json:"detail,omitempty"`
	// Logged, if set, stands for Detail in logs. It leaves out the provider's words, which may quote the prompt.
	Logged string `json:"-"`
}

func (f *Fault) Error() string { return string(f.Cause) + ": " + f.Detail }

// LogValue implements slog.LogValuer.
func (f *Fault) LogValue() slog.Value {
	return slog.StringValue(string(f.Cause) + ": " + cmp.Or(f.Logged, f.Detail))
}

// FaultOf returns the fault that a brain's error stands for.
func FaultOf(err error) *Fault {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault
	}
	return &Fault{Cause: CauseUnavailable, Detail: err.Error()}
}

// NeedsModel begins the feedback of a worker that has no model. The offline planner does not try such a stage again.
const NeedsModel = "This stage cannot be done without a model."
