package servetest

import (
	"context"
	"strings"
	"sync"
	"testing"
)

// Output collects what a process writes, and lets a test wait on it. Its zero value is ready.
type Output struct {
	mutex sync.Mutex
	text  strings.Builder
	grown chan struct{}
}

func (o *Output) Write(data []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.grown != nil {
		close(o.grown)
		o.grown = nil
	}
	return o.text.Write(data)
}

func (o *Output) String() string {
	text, _ := o.watch()
	return text
}

// Wait returns once the output holds want.
func (o *Output) Wait(t testing.TB, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if !o.until(ctx, func(text string) bool { return strings.Contains(text, want) }) {
		t.Fatalf("no %q in:\n%s", want, o)
	}
}

func (o *Output) watch() (string, <-chan struct{}) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.grown == nil {
		o.grown = make(chan struct{})
	}
	return o.text.String(), o.grown
}

func (o *Output) until(ctx context.Context, done func(text string) bool) bool {
	for {
		text, grown := o.watch()
		if done(text) {
			return true
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return false
		}
	}
}
