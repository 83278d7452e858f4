package model

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/brain"
)

const mostToolCalls = 128

// chunk decodes one valid JSON event, and reports whether it held a token.
func (d *decoder) chunk(event string) (text string, ok bool) {
	d.last = shape{}
	var choice, delta, content, padding gjson.Result
	for key, value := range gjson.Parse(event).ForEach {
		switch key.Str {
		case "choices":
			for _, first := range value.ForEach {
				choice = first
				break
			}
		case "obfuscation":
			padding = value
		case "usage":
			d.count(value)
		case "error":
			if value.IsObject() || value.Str != "" {
				d.failed = refusal(0, nil, value.Raw)
			}
		}
	}
	for key, value := range choice.ForEach {
		switch key.Str {
		case "delta", "message":
			if !delta.IsObject() {
				delta = value
			}
		case "finish_reason":
			// A gateway's closing "stop" must not hide the provider's "length".
			if d.finish == "" || d.finish == "stop" {
				d.finish = cmp.Or(value.Str, d.finish)
			}
		}
	}
	written := d.written
	for key, value := range delta.ForEach {
		switch key.Str {
		case "content":
			content = value
		case "reasoning_content", "reasoning":
			d.written += len(value.Str)
		case "refusal":
			if value.Str != "" {
				d.failed = &failure{cause: brain.CauseFiltered, detail: "the model refused to answer"}
			}
		case "tool_calls":
			for _, fragment := range value.Array() {
				d.toolCall(fragment)
			}
		}
	}
	if d.failed != nil {
		return "", false
	}
	text = content.Str
	if content.IsArray() {
		text = d.textOfParts(content)
	} else if text != "" && d.written == written {
		d.last = shapeOf(event, content, padding)
	}
	return text, text != "" || d.written != written
}

// textOfParts reads content that comes as a list, where reasoning is a part of its own.
func (d *decoder) textOfParts(parts gjson.Result) string {
	var text strings.Builder
	for _, part := range parts.ForEach {
		if part.Get("type").Str == "text" {
			text.WriteString(part.Get("text").Str)
		} else {
			d.written++
		}
	}
	return text.String()
}

// count keeps the latest usage, since some providers repeat running totals on every chunk.
func (d *decoder) count(usage gjson.Result) {
	if !usage.IsObject() {
		return
	}
	number := func(path string) int { return int(min(max(usage.Get(path).Int(), 0), 1<<30)) }
	d.usage = brain.Call{
		InputTokens:  number("prompt_tokens"),
		OutputTokens: number("completion_tokens"),
		CachedTokens: cmp.Or(number("prompt_tokens_details.cached_tokens"), number("prompt_cache_hit_tokens")),
	}
}

func (d *decoder) toolCall(fragment gjson.Result) {
	d.written += max(d.calls.add(fragment), 1)
	if d.calls.size > largestEvent || len(d.calls.list) > mostToolCalls {
		d.failed = &failure{cause: brain.CauseCut, detail: "the tool calls are too many or too large"}
	}
}

// toolCalls joins the fragments of an answer's tool calls.
type toolCalls struct {
	list []*partialCall
	size int
}

type partialCall struct {
	ToolCall
	index     int64
	arguments strings.Builder
}

// endsAt reports whether a fragment with this call's index starts another call. Some providers give all calls
// one index, and some repeat the name on every fragment.
func (c *partialCall) endsAt(id, name string) bool {
	switch {
	case name == "" || c.Name == "":
		return false
	case id != "":
		return id != c.ID
	default:
		return name != c.Name || strings.HasSuffix(c.arguments.String(), "}") && gjson.Valid(c.arguments.String())
	}
}

// add returns how many bytes of name and arguments the fragment held.
func (t *toolCalls) add(fragment gjson.Result) int {
	index, id, name := fragment.Get("index").Int(), fragment.Get("id").Str, fragment.Get("function.name").Str
	var call *partialCall
	for _, known := range t.list {
		if known.index == index {
			call = known
		}
	}
	if call == nil || call.endsAt(id, name) {
		call = &partialCall{index: index}
		t.list = append(t.list, call)
	}
	call.ID, call.Name = cmp.Or(call.ID, id), cmp.Or(call.Name, name)
	if extra := fragment.Get("extra_content"); extra.IsObject() {
		call.Extra = json.RawMessage(extra.Raw)
	}
	// String gives arguments that were sent as an object in their JSON form.
	arguments := fragment.Get("function.arguments").String()
	call.arguments.WriteString(arguments)
	t.size += len(name) + len(arguments)
	return len(name) + len(arguments)
}

func (t *toolCalls) finish() (calls []ToolCall) {
	for _, call := range t.list {
		call.Arguments = cmp.Or(call.arguments.String(), "{}")
		if call.ID == "" {
			call.ID = "call_" + uuid.NewString()[:8]
		}
		calls = append(calls, call.ToolCall)
	}
	return calls
}
