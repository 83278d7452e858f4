package model

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/taskagent/task-agent/brain"
)

// checksPerTimeout sets the precision: a stall is noticed at most an eighth of the timeout late.
const checksPerTimeout = 8

// watchdog cancels a stream that gives no token for a while. It samples a counter, because resetting a timer
// for each token would cost more than decoding it.
type watchdog struct {
	// steps is odd while the caller holds a token, so a slow caller is not taken for a slow model.
	steps   atomic.Uint64
	timeout time.Duration
	cancel  func()

	mu      sync.Mutex
	timer   *time.Timer
	seen    uint64
	quiet   int
	stopped bool
}

func startWatchdog(timeout time.Duration, cancel func()) *watchdog {
	w := &watchdog{timeout: timeout, cancel: cancel}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(timeout/checksPerTimeout, w.check)
	return w
}

func (w *watchdog) pause()  { w.steps.Add(1) }
func (w *watchdog) resume() { w.steps.Add(1) }

func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return
	}
	w.quiet++
	if steps := w.steps.Load(); steps != w.seen || steps%2 == 1 {
		w.seen, w.quiet = steps, 0
	}
	if w.quiet == checksPerTimeout {
		w.cancel()
		return
	}
	w.timer.Reset(w.timeout / checksPerTimeout)
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
}

// explain replaces a failure that the watchdog itself caused.
func (w *watchdog) explain(failed *failure) *failure {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.quiet < checksPerTimeout {
		return failed
	}
	return &failure{cause: brain.CauseStalled, detail: fmt.Sprintf("no token for %v", w.timeout), afterText: failed.afterText}
}
