package model

import (
	"testing"

	"github.com/tidwall/gjson"
)

func TestParametersSuitTheModel(t *testing.T) {
	const gateway = "http://127.0.0.1"
	for _, test := range []struct{ url, model, want string }{
		{"", "gpt-5.4-nano", `{"reasoning_effort":"none","max_completion_tokens":9,"prompt_cache_key":"k"}`},
		{gateway, "openai/gpt-5.1", `{"reasoning_effort":"none","max_completion_tokens":9}`},
		{gateway, "gpt-5-mini", `{"max_completion_tokens":9}`},
		{gateway, "gpt-5.2-pro", `{"max_completion_tokens":9}`},
		{gateway, "gpt-4.1", `{"max_completion_tokens":9}`},
		{gateway, "o3", `{"max_completion_tokens":9}`},
		{gateway, "gpt-oss:20b", `{"max_tokens":9}`},
		{gateway, "qwen3", `{"max_tokens":9}`},
		{"https://api.deepseek.com", "deepseek-chat", `{"max_tokens":9,"thinking":{"type":"disabled"}}`},
	} {
		endpoint, err := newEndpoint(Config{BaseURL: test.url, Model: test.model})
		if err != nil {
			t.Fatal(err)
		}
		body, _, err := endpoint.encode(&Request{MaxTokens: 9, CacheKey: "k"}, parameters(endpoint.omitted.Load()))
		got := gjson.GetBytes(body, "{reasoning_effort,max_completion_tokens,max_tokens,prompt_cache_key,thinking,temperature}").Raw
		if err != nil || got != test.want {
			t.Errorf("%s: got %s, %v", test.model, got, err)
		}
	}
}
