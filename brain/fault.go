package brain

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
}

func (f *Fault) Error() string { return string(f.Cause) + ": " + f.Detail }
