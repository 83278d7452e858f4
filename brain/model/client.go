// Package model is a client for OpenAI-compatible chat completions and embeddings.
//
// It reads the raw event stream, spends at most one allocation on a token, and never takes a cut, empty or stalled
// stream for an answer. Every error is a *brain.Fault, or the context's error once that has ended.
package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/taskagent/task-agent/brain"
)

// CallHeader names a request's purpose for gateways and recordings.
const CallHeader = "X-Task-Agent-Call"

const (
	defaultStallTimeout = 30 * time.Second
	defaultRetries      = 2
	defaultBackoff      = 400 * time.Millisecond
	// Someone is waiting for the answer, so a provider that asks for a longer pause is reported instead.
	longestPause = 20 * time.Second
)

// Config says which model to call, and where. Nothing is read from OPENAI_* variables.
type Config struct {
	// BaseURL defaults to OpenAI's. A URL with no path gets /v1.
	BaseURL string
	APIKey  string
	Model   string
	// StallTimeout is the longest wait for the next token, 30 s by default. Keep-alives do not count.
	StallTimeout time.Duration
	// Retries is how often a passing fault before the first token is retried: 2 by default, none if negative.
	Retries int
	// Backoff is the pause before the first retry, 400 ms by default. It doubles each time.
	Backoff time.Duration
	// Grammar sends each request's grammar, for llama.cpp to constrain its decoding by.
	Grammar bool
	// HTTPClient defaults to a connection pool that all clients share.
	HTTPClient *http.Client
	// Fallback takes over at once when this endpoint fails before its first token. It inherits Model,
	// StallTimeout and HTTPClient where they are unset, and never the key.
	Fallback *Config
}

// Client calls one model and its fallbacks. It is safe for concurrent use.
type Client struct {
	endpoints []*endpoint
	retries   int
	backoff   time.Duration
}

// New checks the configuration and returns a client. It makes no request.
func New(config Config) (*Client, error) {
	client := &Client{retries: cmp.Or(config.Retries, defaultRetries), backoff: cmp.Or(config.Backoff, defaultBackoff)}
	for {
		endpoint, err := newEndpoint(config)
		if err != nil {
			return nil, err
		}
		client.endpoints = append(client.endpoints, endpoint)
		if config.Fallback == nil {
			return client, nil
		}
		next := *config.Fallback
		next.Model = cmp.Or(next.Model, config.Model)
		next.StallTimeout = cmp.Or(next.StallTimeout, config.StallTimeout)
		next.HTTPClient = cmp.Or(next.HTTPClient, config.HTTPClient)
		config = next
	}
}

// Model names the model that is asked first.
func (c *Client) Model() string { return c.endpoints[0].model }

// Stream yields the answer's text as it arrives, and last a chunk with End set and the error, if any.
// Breaking the loop closes the request.
func (c *Client) Stream(ctx context.Context, request Request) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		end := &Reply{Call: brain.Call{Model: c.Model(), Prompt: request.Messages}}
		err := c.firstToAnswer(ctx, c.endpoints, func(e *endpoint) *failure {
			return e.chat(ctx, &request, end, yield)
		})
		if !errors.Is(err, errAbandoned) {
			yield(Chunk{End: end}, err)
		}
	}
}

// Complete collects a whole answer, without any inline <think> block. With an error the reply still tells
// what the call cost.
func (c *Client) Complete(ctx context.Context, request Request) (reply Reply, err error) {
	var text strings.Builder
	for chunk, chunkErr := range c.Stream(ctx, request) {
		text.WriteString(chunk.Text)
		if chunk.End != nil {
			reply, err = *chunk.End, chunkErr
		}
	}
	reply.Text = withoutThinking(text.String())
	if err == nil && reply.Text == "" && len(reply.ToolCalls) == 0 {
		err = &brain.Fault{Cause: brain.CauseEmpty, Detail: reply.Call.Model + " wrote only reasoning"}
	}
	return reply, err
}

// withoutThinking drops a leading think block, whose opening tag some servers keep in the prompt.
func withoutThinking(text string) string {
	thought, answer, closed := strings.Cut(text, "</think>")
	opened := strings.HasPrefix(strings.TrimSpace(thought), "<think>")
	if opened || closed && !strings.Contains(thought, "<think>") {
		return strings.TrimSpace(answer)
	}
	return text
}

var errAbandoned = errors.New("the caller stopped reading")

// firstToAnswer tries the endpoints in order, then again those whose fault may pass. If none answers, the fault
// has the first endpoint's cause, since that is the one to mend, and every endpoint's detail.
func (c *Client) firstToAnswer(ctx context.Context, endpoints []*endpoint, try func(*endpoint) *failure) error {
	failures := make([]*failure, len(endpoints))
	for round := 0; ; round++ {
		var pause time.Duration
		for i, endpoint := range endpoints {
			if round > 0 && !failures[i].passing {
				continue
			}
			failed := try(endpoint)
			switch {
			case failed == nil:
				return nil
			case failed.abandoned:
				return errAbandoned
			case ctx.Err() != nil:
				return ctx.Err()
			case failed.afterText:
				return endpoint.fault(failed)
			case failed.passing:
				pause = max(pause, failed.retryAfter)
			}
			failures[i] = failed
		}
		if round >= c.retries || !slices.ContainsFunc(failures, func(f *failure) bool { return f.passing }) {
			break
		}
		backoff := min(c.backoff<<min(round, 16), longestPause)
		select {
		case <-time.After(max(pause, backoff-rand.N(backoff/4+1))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	fault := endpoints[0].fault(failures[0])
	for i := 1; i < len(endpoints); i++ {
		next := endpoints[i].fault(failures[i])
		fault.Detail += fmt.Sprintf("; fallback: %v", next)
		fault.Logged += fmt.Sprintf("; fallback: %v", next.LogValue())
	}
	return fault
}
