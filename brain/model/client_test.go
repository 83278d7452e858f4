package model_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/internal/testmodel"
)

const key = "sk-secret-123456"

var hello = model.Request{Purpose: brain.Think, Messages: []model.Message{model.User("hello")}}

func newClient(t testing.TB, config model.Config) *model.Client {
	t.Helper()
	if config.Model == "" {
		config.Model = "test"
	}
	config.Backoff = time.Millisecond
	client, err := model.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func scripted(t testing.TB, first testmodel.Reply, later ...testmodel.Reply) (*testmodel.Server, *model.Client) {
	server := testmodel.Start(t).On(testmodel.Any, first, later...)
	return server, newClient(t, model.Config{BaseURL: server.URL, APIKey: key})
}

func causeOf(err error) brain.Cause {
	if fault, ok := errors.AsType[*brain.Fault](err); ok {
		return fault.Cause
	} else if err != nil {
		return "not a fault"
	}
	return ""
}

func TestTextArrivesWhileTheModelWrites(t *testing.T) {
	const answer = "Hello, \"world\"\n你好 <b>"
	gate := testmodel.NewGate()
	server, client := scripted(t, testmodel.Reply{Text: answer, Reasoning: "secret"}.HoldAfter("Hello", gate))
	var text string
	var end *model.Reply
	for chunk, err := range client.Stream(t.Context(), hello) {
		if err != nil {
			t.Fatal(err)
		}
		text, end = text+chunk.Text, chunk.End
		gate.Open()
	}
	if text != answer || end.Call.Model != "test" || end.Call.OutputTokens != len(testmodel.Tokenize(answer))+1 {
		t.Errorf("got %q, %+v", text, end)
	}
	if got := server.Requests("think")[0].Header.Get("Authorization"); got != "Bearer "+key {
		t.Errorf("Authorization is %q", got)
	}
}

func TestOpenAIVariablesAreNotSent(t *testing.T) {
	for _, name := range []string{"API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"} {
		t.Setenv("OPENAI_"+name, "leak")
	}
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Custom: leak")
	server := testmodel.Start(t).On("think", testmodel.Say("ok"))
	if _, err := newClient(t, model.Config{BaseURL: server.URL}).Complete(t.Context(), hello); err != nil {
		t.Fatal(err)
	}
	header := server.Requests("think")[0].Header
	if all, _ := json.Marshal(header); strings.Contains(string(all), "leak") || header.Get("Authorization") != "" {
		t.Errorf("headers: %s", all)
	}
}

func TestBaseURL(t *testing.T) {
	script := new(testmodel.Server).On(testmodel.Any, testmodel.Say("ok"))
	paths := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		paths <- r.RequestURI
		script.ServeHTTP(w, r)
	}))
	defer server.Close()
	for suffix, want := range map[string]string{
		"":                      "/v1/chat/completions",
		"/":                     "/v1/chat/completions",
		"/api/v3/":              "/api/v3/chat/completions",
		"/v1/chat/completions":  "/v1/chat/completions",
		"/openai?api-version=7": "/openai/chat/completions?api-version=7",
	} {
		if _, err := newClient(t, model.Config{BaseURL: server.URL + suffix}).Complete(t.Context(), hello); err != nil {
			t.Fatal(err)
		}
		if got := <-paths; got != want {
			t.Errorf("%q: requested %s, want %s", suffix, got, want)
		}
	}
}

func TestBadConfigIsRefusedWithoutQuotingIt(t *testing.T) {
	for _, config := range []model.Config{
		{},
		{Model: "m", BaseURL: "localhost:11434"},
		{Model: "m", BaseURL: "ftp://" + key},
		{Model: "m", APIKey: key + "\n"},
		{Model: "m", StallTimeout: -1},
		{Model: "m", Fallback: &model.Config{BaseURL: "nowhere"}},
	} {
		if _, err := model.New(config); err == nil || strings.Contains(err.Error(), key) {
			t.Errorf("%+v: %v", config, err)
		}
	}
}

func TestToolCallsGoRound(t *testing.T) {
	server, client := scripted(t, testmodel.Reply{ToolCalls: []testmodel.ToolCall{
		{ID: "a", Name: "read", Arguments: `{"path":"笔记.md"}`}, {ID: "b", Name: "now"},
	}}, testmodel.Say("<think>hm</think>\nDone."))
	request := hello
	request.Tools = []model.Tool{{Name: "read", Parameters: json.RawMessage(`{"type":"object"}`)}}
	reply, err := client.Complete(t.Context(), request)
	want := []model.ToolCall{{ID: "a", Name: "read", Arguments: `{"path":"笔记.md"}`}, {ID: "b", Name: "now", Arguments: "{}"}}
	if err != nil || !reflect.DeepEqual(reply.ToolCalls, want) {
		t.Fatalf("got %+v, %v", reply, err)
	}
	request.Messages = []model.Message{model.User("go"), reply.Message(), model.ToolResult("a", "text")}
	if reply, err = client.Complete(t.Context(), request); err != nil || reply.Text != "Done." {
		t.Errorf("got %q, %v", reply.Text, err)
	}
	body := server.Requests("think")[1].Body
	got := gjson.GetBytes(body, "[tools.0.function.name,messages.1.tool_calls.1,messages.2.tool_call_id]").Raw
	if got != `["read",{"id":"b","type":"function","function":{"name":"now","arguments":"{}"}},"a"]` {
		t.Errorf("sent %s", body)
	}
}

func TestLeavingClosesTheRequest(t *testing.T) {
	server, client := scripted(t, testmodel.Reply{Text: "one", End: testmodel.Stall})
	for _, err := range client.Stream(t.Context(), hello) {
		if err != nil {
			t.Fatal(err)
		}
		break
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last error
	for _, err := range client.Stream(ctx, hello) {
		last = err
		cancel()
	}
	if !errors.Is(last, context.Canceled) {
		t.Errorf("got %v", last)
	}
	for _, request := range server.Requests("think") {
		if <-request.Done(); !request.Aborted() {
			t.Errorf("request %d went on", request.N)
		}
	}
}

func TestConnectionReturnsToThePool(t *testing.T) {
	_, client := scripted(t, testmodel.Say("ok"))
	pooled := make(chan error, 1)
	ctx, cancel := context.WithCancel(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		PutIdleConn: func(err error) { pooled <- err },
	}))
	_, err := client.Complete(ctx, hello)
	cancel()
	select {
	case poolErr := <-pooled:
		if err != nil || poolErr != nil {
			t.Error(err, poolErr)
		}
	case <-time.After(time.Minute):
		t.Error("the connection was not kept")
	}
}

func TestEmbed(t *testing.T) {
	server := testmodel.Start(t).On("embed", testmodel.Fail(503, "busy"), testmodel.Reply{})
	texts := testmodel.Tokenize(strings.Repeat("one two three ", 20))
	vectors, err := newClient(t, model.Config{BaseURL: server.URL}).Embed(t.Context(), texts)
	if err != nil || len(vectors) != len(texts) {
		t.Fatal(len(vectors), err)
	}
	for i, text := range texts {
		if !reflect.DeepEqual(vectors[i], testmodel.WordVector(text)) {
			t.Errorf("vector %d is not that of %q", i, text)
		}
	}

	for _, body := range []string{`{"data":[{"index":0,"embedding":[1]}]}`, `{"data":[{"index":7,"embedding":[1]}]}`, `nonsense`} {
		broken := testmodel.Start(t).On("embed", testmodel.Reply{Status: 200, Raw: body})
		client := newClient(t, model.Config{BaseURL: broken.URL, Fallback: &model.Config{BaseURL: server.URL, Model: "other"}})
		if _, err := client.Embed(t.Context(), texts[:2]); causeOf(err) != brain.CauseEmpty {
			t.Errorf("%s: %v", body, err)
		}
	}
}
