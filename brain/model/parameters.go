package model

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// parameters is a set of optional request parameters.
type parameters uint32

const (
	streamOptions parameters = 1 << iota
	reasoningEffort
	thinking
	temperature
	responseFormat
	grammar
	promptCacheKey
	maxTokens
	maxCompletionTokens
)

// parameterNames holds the words by which an error message names each parameter.
var parameterNames = map[string]parameters{
	"stream_options":        streamOptions,
	"include_usage":         streamOptions,
	"reasoning_effort":      reasoningEffort,
	"reasoning.effort":      reasoningEffort,
	"thinking":              thinking,
	"temperature":           temperature,
	"response_format":       responseFormat,
	"json_schema":           responseFormat,
	"grammar":               grammar,
	"prompt_cache_key":      promptCacheKey,
	"max_tokens":            maxTokens,
	"max_completion_tokens": maxCompletionTokens,
}

func parametersNamedIn(text string) (named parameters) {
	for name, parameter := range parameterNames {
		if strings.Contains(text, name) {
			named |= parameter
		}
	}
	return named
}

// These match a model's name after any gateway prefix, such as "openai/".
var (
	openAIModel    = regexp.MustCompile(`(?i)(^|/)(gpt-\d|chatgpt-|o\d)`)
	fromGPT51      = regexp.MustCompile(`(?i)(^|/)gpt-(5\.[1-9]|[6-9])`)
	alwaysReasoner = regexp.MustCompile(`(?i)-(pro|codex|chat|reasoner)($|-)`)
)

// unsuited gives the parameters that a model is known not to need, so that no request is spent on finding out.
func unsuited(host, model string) (omitted parameters) {
	if !fromGPT51.MatchString(model) || alwaysReasoner.MatchString(model) {
		omitted |= reasoningEffort
	}
	if host != "api.deepseek.com" || strings.Contains(model, "reasoner") {
		omitted |= thinking
	}
	if host != openAIHost {
		omitted |= promptCacheKey
	}
	return omitted
}

// encode writes a request's body, and says which optional parameters it holds.
func (e *endpoint) encode(request *Request, omitted parameters) (body []byte, sent parameters, err error) {
	type object = map[string]any
	fields := object{"model": e.model, "stream": true, "messages": request.Messages}
	if len(request.Tools) > 0 {
		tools := make([]object, len(request.Tools))
		for i, tool := range request.Tools {
			tools[i] = object{"type": "function", "function": tool}
		}
		fields["tools"] = tools
		if request.ToolChoice != "" {
			fields["tool_choice"] = request.ToolChoice
		}
	}
	offer := func(parameter parameters, name string, value any) bool {
		if omitted&parameter != 0 {
			return false
		}
		fields[name] = value
		sent |= parameter
		return true
	}
	offer(streamOptions, "stream_options", object{"include_usage": true})
	offer(reasoningEffort, "reasoning_effort", "none")
	offer(thinking, "thinking", object{"type": "disabled"})
	if request.Temperature != nil {
		offer(temperature, "temperature", *request.Temperature)
	}
	if request.Schema != nil {
		offer(responseFormat, "response_format",
			object{"type": "json_schema", "json_schema": object{"name": "answer", "schema": request.Schema}})
	}
	if e.grammar && request.Grammar != "" {
		offer(grammar, "grammar", request.Grammar)
	}
	if request.CacheKey != "" {
		offer(promptCacheKey, "prompt_cache_key", request.CacheKey)
	}
	if limit := request.MaxTokens; limit > 0 {
		// OpenAI's newer models refuse the old name, and other providers ignore the new one in silence.
		_ = e.newLimitName && offer(maxCompletionTokens, "max_completion_tokens", limit) ||
			offer(maxTokens, "max_tokens", limit) ||
			offer(maxCompletionTokens, "max_completion_tokens", limit)
	}

	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(fields)
	return buffer.Bytes(), sent, err
}
