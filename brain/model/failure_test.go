package model_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/internal/testmodel"
)

func TestFaults(t *testing.T) {
	type reply = testmodel.Reply
	for name, test := range map[string]struct {
		reply    reply
		cause    brain.Cause
		requests int
	}{
		"wrong key":         {testmodel.Fail(401, "Incorrect API key provided: sk-secret***56"), brain.CauseKey, 1},
		"wrong key as 400":  {reply{Status: 400, Raw: `[{"error":{"code":400,"message":"API key not valid."}}]`}, brain.CauseKey, 1},
		"key echoed":        {testmodel.Fail(400, "bad header Bearer "+key), brain.CauseRejected, 1},
		"quota as 429":      {reply{Status: 429, Code: "insufficient_quota"}, brain.CauseQuota, 1},
		"no credit":         {testmodel.Fail(402, "pay"), brain.CauseQuota, 1},
		"rate limit":        {testmodel.Fail(429, "slow down"), brain.CauseUnavailable, 3},
		"long Retry-After":  {reply{Status: 429, Header: http.Header{"Retry-After": {"3600"}}}, brain.CauseUnavailable, 1},
		"no model":          {reply{Status: 404, Raw: `{"error":"model 'x' not found"}`}, brain.CauseModel, 1},
		"no model as 400":   {testmodel.Fail(400, "Model Not Exist"), brain.CauseModel, 1},
		"context":           {reply{Status: 400, Code: "context_length_exceeded"}, brain.CauseContext, 1},
		"llama.cpp context": {testmodel.Fail(400, "request exceeds the available context size"), brain.CauseContext, 1},
		"prompt filtered":   {reply{Status: 400, Code: "content_filter"}, brain.CauseFiltered, 1},
		"gateway page":      {reply{Status: 502, Raw: "<html>Bad gateway</html>"}, brain.CauseUnavailable, 3},
		"web page":          {reply{Raw: "<html>", Header: http.Header{"Content-Type": {"text/html"}}}, brain.CauseRejected, 1},
		"error before text": {reply{Error: "overloaded"}, brain.CauseUnavailable, 3},
		"error after text":  {reply{Text: "a", Error: "overloaded"}, brain.CauseCut, 1},
		"reset before text": {reply{End: testmodel.Reset}, brain.CauseUnavailable, 3},
		"reset after text":  {reply{Text: "a", End: testmodel.Reset}, brain.CauseCut, 1},
		"cut":               {reply{Text: "a", End: testmodel.Cut}, brain.CauseCut, 1},
		"length":            {reply{Text: "a", Finish: "length"}, brain.CauseCut, 1},
		"empty":             {reply{}, brain.CauseEmpty, 1},
		"only thinking":     {reply{Text: "<think>so"}, brain.CauseEmpty, 1},
	} {
		t.Run(name, func(t *testing.T) {
			server, client := scripted(t, test.reply)
			_, err := client.Complete(t.Context(), hello)
			if got := len(server.Requests("think")); causeOf(err) != test.cause || got != test.requests {
				t.Fatalf("got %v after %d requests, want %s after %d", err, got, test.cause, test.requests)
			}
			if strings.Contains(err.Error(), "sk-secret") {
				t.Errorf("the key is in %q", err)
			}
		})
	}
}

func TestRetryWaitsAsAsked(t *testing.T) {
	server, client := scripted(t, testmodel.Reply{Status: 429, Header: http.Header{"Retry-After": {"0.1"}}}, testmodel.Say("ok"))
	if reply, err := client.Complete(t.Context(), hello); err != nil || reply.Text != "ok" {
		t.Fatal(reply, err)
	}
	requests := server.Requests("think")
	if gap := requests[1].Received.Sub(requests[0].Received); gap < 100*time.Millisecond {
		t.Errorf("retried after %v", gap)
	}
}

func TestRejectedParametersAreDroppedAndRemembered(t *testing.T) {
	server := testmodel.Start(t).Handle("think", func(r *testmodel.Request) testmodel.Reply {
		for _, name := range []string{"stream_options", "reasoning_effort", "max_completion_tokens"} {
			if gjson.GetBytes(r.Body, name).Exists() {
				return testmodel.Reply{Status: 422, Raw: `{"detail":[{"loc":["body","` + name + `"]}]}`}
			}
		}
		return testmodel.Say("an answer")
	})
	client := newClient(t, model.Config{BaseURL: server.URL, Model: "gpt-5.4-nano"})
	request := hello
	request.MaxTokens, request.Temperature = 99, new(0.5)
	for range 2 {
		if reply, err := client.Complete(t.Context(), request); err != nil || reply.Call.InputTokens == 0 || reply.Call.OutputTokens == 0 {
			t.Fatal(reply, err)
		}
	}
	requests := server.Requests("think")
	if len(requests) != 5 || gjson.GetBytes(requests[4].Body, "[max_tokens,temperature]").Raw != "[99,0.5]" {
		t.Errorf("%d requests, the last %s", len(requests), requests[len(requests)-1].Body)
	}
}

func TestOneLongPromptDoesNotLiftTheLimitForGood(t *testing.T) {
	tooLong := testmodel.Fail(400, "'max_tokens' or 'max_completion_tokens' is too large. The maximum context length is 4096")
	server, client := scripted(t, tooLong, tooLong, testmodel.Say("ok"))
	request := hello
	request.MaxTokens = 4000
	for range 2 {
		if _, err := client.Complete(t.Context(), request); err != nil {
			t.Fatal(err)
		}
	}
	if body := server.Requests("think")[3].Body; !gjson.GetBytes(body, "max_tokens").Exists() {
		t.Errorf("sent %s", body)
	}
}

func TestFallback(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	first := func(reply testmodel.Reply) string { return testmodel.Start(t).On("think", reply).URL }
	for name, test := range map[string]struct {
		url, text string
		cause     brain.Cause
	}{
		"unreachable":      {closed.URL, "spare", ""},
		"no quota":         {first(testmodel.Fail(402, "")), "spare", ""},
		"cut in reasoning": {first(testmodel.Reply{Reasoning: "hm", End: testmodel.Cut}), "spare", ""},
		"cut in text":      {first(testmodel.Reply{Text: "main", End: testmodel.Cut}), "main", brain.CauseCut},
	} {
		spare := testmodel.Start(t).On("think", testmodel.Say("spare"))
		client := newClient(t, model.Config{BaseURL: test.url, APIKey: key, Model: "main", Fallback: &model.Config{BaseURL: spare.URL, Model: "spare"}})
		reply, err := client.Complete(t.Context(), hello)
		if reply.Text != test.text || reply.Call.Model != test.text || causeOf(err) != test.cause {
			t.Errorf("%s: %+v, %v", name, reply, err)
		}
		for _, request := range spare.Requests("think") {
			if request.Header.Get("Authorization") != "" {
				t.Errorf("%s: the fallback got the first endpoint's key", name)
			}
		}
	}

	client := newClient(t, model.Config{BaseURL: first(testmodel.Fail(401, "")), Fallback: &model.Config{BaseURL: closed.URL + "?key=" + key}})
	_, err := client.Complete(t.Context(), hello)
	if causeOf(err) != brain.CauseKey || !strings.Contains(err.Error(), "fallback: unavailable") || strings.Contains(err.Error(), key) {
		t.Errorf("both failed: %v", err)
	}
}

// piped serves requests in memory, since sockets would stop synctest's clock.
type piped struct{ http.Handler }

type pipeWriter struct {
	*httptest.ResponseRecorder
	pipe *io.PipeWriter
}

func (w pipeWriter) Write(data []byte) (int, error) { return w.pipe.Write(data) }

func (p piped) RoundTrip(r *http.Request) (*http.Response, error) {
	body, pipe := io.Pipe()
	go func() {
		p.ServeHTTP(pipeWriter{httptest.NewRecorder(), pipe}, r)
		pipe.CloseWithError(r.Context().Err())
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestStall(t *testing.T) {
	const timeout = 8 * time.Second
	slow := testmodel.Pace{FirstToken: 7 * time.Second, TokensPerSecond: 1.0 / 7}
	for name, test := range map[string]struct {
		reply   testmodel.Reply
		reading time.Duration
		cause   brain.Cause
	}{
		"keep-alives only":  {testmodel.Reply{End: testmodel.Stall}, 0, brain.CauseStalled},
		"after text":        {testmodel.Reply{Text: "a b", End: testmodel.Stall}, 0, brain.CauseStalled},
		"slow but steady":   {testmodel.Reply{Text: "a b c", Pace: slow}, 0, ""},
		"long reasoning":    {testmodel.Reply{Reasoning: "a b c", Text: "d", Pace: slow}, 0, ""},
		"a slow reader too": {testmodel.Say("a b c"), time.Minute, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				transport := piped{new(testmodel.Server).On("think", test.reply)}
				client := newClient(t, model.Config{BaseURL: "http://127.0.0.1", StallTimeout: timeout, HTTPClient: &http.Client{Transport: transport}})
				start := time.Now()
				var last error
				for _, last = range client.Stream(t.Context(), hello) {
					time.Sleep(test.reading)
				}
				if took := time.Since(start); causeOf(last) != test.cause || last != nil && (took < timeout || took > timeout*9/8) {
					t.Errorf("got %v after %v", last, took)
				}
			})
		})
	}
}
