package testmodel

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

func post(ctx context.Context, server *Server, purpose string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(ctx, "POST", "/v1/chat/completions", strings.NewReader(`{"model":"m"}`))
	request.Header.Set("X-Task-Agent-Call", purpose)
	response := httptest.NewRecorder()
	server.ServeHTTP(response, request)
	return response
}

func TestOfficialSDKReadsIt(t *testing.T) {
	const text = "Say \"hi\" <b>\n你好"
	server := Start(t).On(Any, Reply{Text: text, ToolCalls: []ToolCall{{Name: "add", Arguments: `{"a":1}`}}})
	service := openai.NewChatCompletionService(option.WithBaseURL(server.URL))
	stream := service.NewStreaming(t.Context(), openai.ChatCompletionNewParams{
		Model:         "m",
		Messages:      []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hello")},
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	})
	var all openai.ChatCompletionAccumulator
	for stream.Next() {
		all.AddChunk(stream.Current())
	}
	if err := stream.Err(); err != nil {
		t.Fatal(err)
	}
	choice := all.Choices[0]
	if choice.Message.Content != text || choice.Message.ToolCalls[0].Function.Arguments != `{"a":1}` ||
		choice.FinishReason != "tool_calls" || all.Usage.CompletionTokens == 0 {
		t.Errorf("got %+v", all.ChatCompletion)
	}
	if got := server.Requests(Any)[0].Last(); got != "hello" {
		t.Errorf("recorded %q", got)
	}
}

func TestScriptsByPurpose(t *testing.T) {
	server := new(Server).On("think", Fail(500, "first"), Say("second")).On("deep", Say("a").HoldAfter("b", NewGate()))
	for i, want := range []struct {
		purpose, holds string
		status         int
	}{
		{"think", "first", 500}, {"report", "no script", 400}, {"think", "second", 200}, {"think", "second", 200}, {"deep", "never writes", 400},
	} {
		if got := post(t.Context(), server, want.purpose); got.Code != want.status || !strings.Contains(got.Body.String(), want.holds) {
			t.Errorf("request %d: %d %s", i, got.Code, got.Body)
		}
	}
	if requests := server.Requests("think"); len(requests) != 3 || requests[2].N != 3 {
		t.Errorf("recorded %+v", requests)
	}
}

func TestPaceAndGates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := NewGate()
		server := &Server{Pace: Pace{FirstToken: 300 * time.Millisecond, TokensPerSecond: 100}}
		server.On("deep", Say(strings.Repeat(" word", 500)+"<end> a b").HoldAfter("<end>", gate))
		go post(t.Context(), server, "deep")
		request, err := server.Wait(t.Context(), "deep", 1)
		if err != nil {
			t.Fatal(err)
		}
		<-gate.Reached()
		time.Sleep(time.Second)
		if _, written := request.WrittenAt(" a"); written {
			t.Error("a token passed the closed gate")
		}
		gate.Open()
		<-request.Done()
		for text, want := range map[string]int64{"": 300, "<end>": 5320, " a": 6320, " b": 6330} {
			if at, _ := request.WrittenAt(text); at.Sub(request.Received).Milliseconds() != want {
				t.Errorf("%q was written after %v", text, at.Sub(request.Received))
			}
		}
	})
}
