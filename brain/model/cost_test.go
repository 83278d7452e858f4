package model_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/internal/testmodel"
)

// canned answers every request with the same bytes, so that only the client's own work is measured.
type canned []byte

func (c canned) RoundTrip(*http.Request) (*http.Response, error) {
	header := http.Header{"Content-Type": {"text/event-stream"}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(bytes.NewReader(c))}, nil
}

// plan is a stream of n tokens in OpenAI's form. Padded chunks differ in a further field, as OpenAI's do by default.
func plan(n int, padded bool) *http.Client {
	tokens := testmodel.Tokenize(`<stage_task>{"goal":"Clear the desk and sort the papers into three piles"}</stage_task>` + "\n")
	var body bytes.Buffer
	for i := range n {
		fmt.Fprintf(&body, `data: {"id":"chatcmpl-0123456789abcdefghijklmnopqrs","object":"chat.completion.chunk","created":1798900000,`+
			`"model":"gpt-5.4-mini","service_tier":"default","system_fingerprint":null,`+
			`"choices":[{"index":0,"delta":{"content":%q},"finish_reason":null}],"usage":null`, tokens[i%len(tokens)])
		if padded {
			fmt.Fprintf(&body, `,"obfuscation":%q`, strings.Repeat("x", i%13))
		}
		body.WriteString("}\n\n")
	}
	body.WriteString("data: [DONE]\n\n")
	return &http.Client{Transport: canned(body.Bytes())}
}

// peers make a function that reads one stream and counts its tokens.
var peers = []struct {
	name string
	open func(t testing.TB, url string, httpClient *http.Client) func() int
}{{"model", ours}, {"NewStreaming", sdk}}

const unused = "http://127.0.0.1"

func ours(t testing.TB, url string, httpClient *http.Client) func() int {
	client := newClient(t, model.Config{BaseURL: url, HTTPClient: httpClient})
	return func() (tokens int) {
		for chunk, err := range client.Stream(context.Background(), hello) {
			if err != nil {
				t.Error(err)
			}
			tokens += min(len(chunk.Text), 1)
		}
		return tokens
	}
}

func sdk(t testing.TB, url string, httpClient *http.Client) func() int {
	if httpClient == nil {
		httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}
	}
	service := openai.NewChatCompletionService(option.WithBaseURL(url+"/v1"), option.WithHTTPClient(httpClient))
	params := openai.ChatCompletionNewParams{Model: "test", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hello")}}
	return func() (tokens int) {
		stream := service.NewStreaming(context.Background(), params)
		for stream.Next() {
			tokens += min(len(stream.Current().Choices[0].Delta.Content), 1)
		}
		if err := stream.Err(); err != nil {
			t.Error(err)
		}
		return tokens
	}
}

func TestAllocationsPerToken(t *testing.T) {
	for _, padded := range []bool{false, true} {
		allocations := func(tokens int) float64 {
			read := ours(t, unused, plan(tokens, padded))
			return testing.AllocsPerRun(5, func() { read() })
		}
		if each := (allocations(2100) - allocations(100)) / 2000; each > 1 {
			t.Errorf("padded=%v: %.2f allocations a token", padded, each)
		}
	}
}

func BenchmarkStream(b *testing.B) {
	const tokens = 600
	for _, padded := range []bool{false, true} {
		for _, peer := range peers {
			b.Run(fmt.Sprintf("padded=%v/%s", padded, peer.name), func(b *testing.B) {
				read := peer.open(b, unused, plan(tokens, padded))
				b.ReportAllocs()
				for b.Loop() {
					if got := read(); got != tokens {
						b.Fatalf("read %d tokens", got)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*tokens), "ns/token")
			})
		}
	}
}
