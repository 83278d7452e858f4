package model

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/taskagent/task-agent/brain"
)

const (
	openAIHost = "api.openai.com"
	// A turn holds up to three streams, and Go's default of two idle connections would redial most of them.
	idleConnections = 2048
	drainTimeout    = time.Second
)

var sharedPool = &http.Client{Transport: &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
	ForceAttemptHTTP2:   true,
	MaxIdleConns:        idleConnections,
	MaxIdleConnsPerHost: idleConnections,
	IdleConnTimeout:     90 * time.Second,
	TLSHandshakeTimeout: 10 * time.Second,
	// Compression makes proxies hold tokens back.
	DisableCompression: true,
	// Without pings a dead connection would stall every stream that shares it, and their retries.
	HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second},
}}

// endpoint is one model at one address.
type endpoint struct {
	sdk   openai.Client
	host  string
	key   string
	model string
	stall time.Duration
	// grammar lets a request's grammar through.
	grammar bool
	// newLimitName prefers max_completion_tokens to max_tokens.
	newLimitName bool
	// omitted holds the parameters that the provider does not take.
	omitted atomic.Uint32
}

func newEndpoint(config Config) (*endpoint, error) {
	base, err := url.Parse(cmp.Or(config.BaseURL, "https://"+openAIHost))
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("the model's base URL must look like https://host/v1 or http://127.0.0.1:11434")
	case config.Model == "":
		return nil, errors.New("the model has no name")
	case config.StallTimeout < 0 || config.Backoff < 0:
		return nil, errors.New("the model's stall timeout and backoff must not be negative")
	case strings.ContainsFunc(config.APIKey, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errors.New("the model's API key holds a space, a line break or a character outside ASCII")
	}
	base.Path = cmp.Or(strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/chat/completions"), "/v1")
	options := []option.RequestOption{
		option.WithBaseURL(base.String()),
		option.WithAPIKey(config.APIKey),
		option.WithHTTPClient(cmp.Or(config.HTTPClient, sharedPool)),
		option.WithMaxRetries(0),
	}
	for name, values := range base.Query() {
		options = append(options, option.WithQuery(name, values[0]))
	}
	e := &endpoint{
		// openai.NewClient would add OPENAI_* variables, and send them to whichever provider this is.
		sdk:   openai.Client{Options: options},
		host:  base.Host,
		key:   config.APIKey,
		model: config.Model,
		stall: cmp.Or(config.StallTimeout, defaultStallTimeout),

		grammar:      config.Grammar,
		newLimitName: openAIModel.MatchString(config.Model),
	}
	e.omitted.Store(uint32(unsuited(base.Hostname(), config.Model)))
	return e, nil
}

// post sends a request and leaves the body of a good response unread.
func (e *endpoint) post(ctx context.Context, path string, purpose brain.Purpose, body []byte) (*http.Response, *failure) {
	var response *http.Response
	err := e.sdk.Post(ctx, path, body, &response, option.WithHeader(CallHeader, string(purpose)))
	switch {
	case response != nil && response.StatusCode >= http.StatusMultipleChoices:
		defer response.Body.Close()
		// The status still tells the cause when the body cannot be read.
		text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
		return nil, refusal(response.StatusCode, response.Header, string(text))
	case err != nil:
		return nil, unreachable(err)
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		_ = response.Body.Close()
		return nil, &failure{cause: brain.CauseRejected, detail: "the reply is a web page; check the base URL"}
	}
	return response, nil
}

// chat streams one answer, asking again without each optional parameter that the provider rejects.
func (e *endpoint) chat(ctx context.Context, request *Request, end *Reply, yield func(Chunk, error) bool) *failure {
	omitted := parameters(e.omitted.Load())
	var learned parameters
	for {
		body, sent, err := e.encode(request, omitted)
		if err != nil {
			return &failure{cause: brain.CauseRejected, detail: "the request cannot be encoded: " + err.Error()}
		}
		failed := e.stream(ctx, request.Purpose, body, end, yield)
		if failed == nil || failed.afterText {
			// Only an answer proves that the parameters were the trouble.
			e.omitted.Or(uint32(learned))
			return failed
		}
		rejected := failed.blames & sent
		if rejected == 0 {
			return failed
		}
		omitted |= rejected
		if failed.cause != brain.CauseContext {
			learned |= rejected
		}
	}
}

// stream makes one request, yields its text, and adds its cost and tool calls to end.
func (e *endpoint) stream(ctx context.Context, purpose brain.Purpose, body []byte, end *Reply, yield func(Chunk, error) bool) *failure {
	// The request outlives ctx once it is answered, so that its connection can return to the pool.
	call, cancel := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, cancel)
	defer detach()
	if ctx.Err() != nil {
		cancel()
	}
	watch := startWatchdog(e.stall, cancel)
	defer watch.stop()

	response, failed := e.post(call, "chat/completions", purpose, body)
	if failed != nil {
		cancel()
		return watch.explain(failed)
	}
	answer := newDecoder(response.Body)
	defer func() {
		if answer.done {
			go drain(response.Body, cancel)
			return
		}
		cancel()
		_ = response.Body.Close()
	}()
	start := &brain.Call{Model: e.model, InputTokens: end.Call.InputTokens + estimateTokens(len(body)), Prompt: end.Call.Prompt}
	for {
		text, ok := answer.next()
		if !ok {
			break
		}
		watch.pause()
		if text != "" {
			if !yield(Chunk{Text: text, Start: start}, nil) {
				return &failure{abandoned: true, afterText: true}
			}
			start = nil
		}
		watch.resume()
	}
	end.Call.Model = e.model
	answer.charge(&end.Call, body)
	if failed = answer.verdict(); failed != nil {
		failed.afterText = answer.spoke
		return watch.explain(failed)
	}
	end.ToolCalls = answer.calls.finish()
	return nil
}

// drain reads the end of a response that follows [DONE], without which its connection is not reused.
func drain(body io.ReadCloser, cancel context.CancelFunc) {
	defer cancel()
	defer time.AfterFunc(drainTimeout, cancel).Stop()
	_, _ = io.Copy(io.Discard, body)
	_ = body.Close()
}
