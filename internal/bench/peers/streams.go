package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/tidwall/gjson"
)

const purposeHeader = "X-Task-Agent-Call"

// instructions are about as long as task-agent's own.
var instructions = strings.Repeat("Plan the request in stages, and write each in its tag. ", 50)

// pool keeps connections, as task-agent does. Go's default would redial most of them.
var pool = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2048, DisableCompression: true}}

// streamer makes one model call, and passes on its text as it comes.
type streamer func(ctx context.Context, purpose, text string, token func(string)) error

func sdkStream(baseURL string) streamer {
	chat := openai.NewChatCompletionService(option.WithBaseURL(baseURL), option.WithHTTPClient(pool))
	return func(ctx context.Context, purpose, text string, token func(string)) error {
		stream := chat.NewStreaming(ctx, openai.ChatCompletionNewParams{
			Model:    "bench",
			Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(instructions), openai.UserMessage(text)},
		}, option.WithHeader(purposeHeader, purpose))
		defer stream.Close()
		for stream.Next() {
			for _, choice := range stream.Current().Choices {
				token(choice.Delta.Content)
			}
		}
		return stream.Err()
	}
}

func rawStream(baseURL string) streamer {
	return func(ctx context.Context, purpose, text string, token func(string)) error {
		body, err := json.Marshal(object{"model": "bench", "stream": true, "messages": []object{
			{"role": "system", "content": instructions}, {"role": "user", "content": text},
		}})
		if err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, baseURL+"/chat/completions", bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set(purposeHeader, purpose)
		response, err := pool.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		lines := bufio.NewScanner(response.Body)
		for lines.Scan() {
			if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); ok {
				token(gjson.GetBytes(data, "choices.0.delta.content").Str)
			}
		}
		return lines.Err()
	}
}
