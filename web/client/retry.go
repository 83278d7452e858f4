package client

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"time"

	"github.com/taskagent/task-agent/blackboard"
)

// connectionError is a failure on the way to the service or back.
type connectionError struct{ error }

func (e connectionError) Unwrap() error { return e.error }

// HasCode reports whether err is a refusal with the given code.
func HasCode(err error, code blackboard.Code) bool {
	refused, ok := errors.AsType[*blackboard.Error](err)
	return ok && refused.Code == code
}

// passing reports whether the same call can succeed later.
func passing(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	return errors.As(err, &connectionError{}) || HasCode(err, blackboard.CodeRateLimited) || HasCode(err, blackboard.CodeUnavailable)
}

func mayHaveArrived(err error) bool {
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return false
	}
	return errors.As(err, &connectionError{})
}

// retryDelay doubles from 100 ms to 3.2 s, with jitter so that the clients of a restarted node do not return together.
func retryDelay(err error, failures int) time.Duration {
	ceiling := 100 * time.Millisecond << min(failures, 5)
	delay := ceiling/2 + rand.N(ceiling/2)
	if refused, ok := errors.AsType[*blackboard.Error](err); ok {
		return max(delay, refused.RetryAfter)
	}
	return delay
}

// pause reports whether the whole delay passed before ctx ended.
func pause(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return true
	}
}
