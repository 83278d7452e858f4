package model

import (
	"bufio"
	"bytes"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/brain"
)

const (
	firstBuffer = 2 << 10
	// largestEvent bounds one event, and all the tool calls of an answer.
	largestEvent = 8 << 20
)

// decoder reads one streamed completion: this file its server-sent events, chunk.go what they hold.
type decoder struct {
	lines *bufio.Scanner
	// pending is an event that spans several lines, or with whole set, a reply that is no stream.
	pending []byte
	whole   bool

	last shape

	began, spoke, done bool
	// visible means that the text is more than white space.
	visible bool
	finish  string
	failed  *failure
	calls   toolCalls
	usage   brain.Call
	// written counts the bytes of text, reasoning and tool calls.
	written int
}

func newDecoder(body io.Reader) *decoder {
	lines := bufio.NewScanner(body)
	lines.Buffer(make([]byte, firstBuffer), largestEvent)
	return &decoder{lines: lines}
}

// next waits for a token and returns its text, which is empty for reasoning and tool calls.
func (d *decoder) next() (text string, ok bool) {
	for !ok && !d.done && d.failed == nil {
		switch {
		case d.lines.Scan():
			text, ok = d.line(d.lines.Bytes())
		case len(d.pending) > 0:
			text, ok = d.flush()
			d.done = d.whole && d.failed == nil
		default:
			return "", false
		}
	}
	if text != "" {
		d.spoke = true
		d.visible = d.visible || strings.TrimSpace(text) != ""
		d.written += len(text)
	}
	return text, ok
}

func (d *decoder) line(line []byte) (text string, ok bool) {
	if !d.began {
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		d.began = len(line) > 0
		d.whole = d.began && line[0] == '{'
	}
	if d.whole {
		d.hold(line)
	} else if data, found := bytes.CutPrefix(line, []byte("data:")); found {
		return d.data(bytes.TrimSpace(data))
	} else if len(line) == 0 && len(d.pending) > 0 {
		return d.flush()
	} else if report, found := bytes.CutPrefix(line, []byte("error:")); found {
		d.failed = refusal(0, nil, string(report))
	}
	return "", false
}

// data decodes a complete line at once, without waiting for the blank line that ends its event.
func (d *decoder) data(data []byte) (text string, ok bool) {
	if len(d.pending) == 0 {
		if text, ok := d.last.match(data); ok {
			return text, true
		}
		if len(data) == 0 || string(data) == "[DONE]" {
			d.done = len(data) > 0
			return "", false
		}
		if gjson.ValidBytes(data) {
			return d.chunk(string(data))
		}
	}
	d.hold(data)
	return "", false
}

func (d *decoder) hold(line []byte) {
	d.pending = append(append(d.pending, line...), '\n')
	if len(d.pending) > largestEvent {
		d.failed = &failure{cause: brain.CauseCut, detail: "an event is too large"}
	}
}

func (d *decoder) flush() (text string, ok bool) {
	event := string(d.pending)
	d.pending = d.pending[:0]
	if !gjson.Valid(event) {
		// Skipping it would leave a hole in the answer.
		d.failed = &failure{cause: brain.CauseCut, detail: "an event is not valid JSON"}
		return "", false
	}
	return d.chunk(event)
}

// verdict says why the stream, read to its end, is not a whole answer.
func (d *decoder) verdict() *failure {
	if d.failed != nil {
		return d.failed
	}
	detail := "finish_reason is " + d.finish
	switch strings.ToLower(d.finish) {
	case "stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence", "tool_use":
	case "":
		if err := d.lines.Err(); !d.done && err != nil {
			return unreachable(err)
		} else if !d.done && d.written != 0 {
			return &failure{cause: brain.CauseCut, detail: "the stream ended early"}
		}
	case "content_filter":
		return &failure{cause: brain.CauseFiltered, detail: detail}
	case "error", "insufficient_system_resource", "aborted":
		return &failure{cause: brain.CauseUnavailable, detail: detail, passing: true}
	default:
		return &failure{cause: brain.CauseCut, detail: detail}
	}
	if !d.visible && len(d.calls.list) == 0 {
		return &failure{cause: brain.CauseEmpty, detail: "the answer has no text"}
	}
	return nil
}

// charge adds the stream's tokens to call, estimating those that the provider did not report.
func (d *decoder) charge(call *brain.Call, request []byte) {
	if d.usage.InputTokens == 0 && d.written != 0 {
		d.usage.InputTokens = estimateTokens(len(request))
	}
	if d.usage.OutputTokens == 0 {
		d.usage.OutputTokens = estimateTokens(d.written)
	}
	call.InputTokens += d.usage.InputTokens
	call.OutputTokens += d.usage.OutputTokens
	call.CachedTokens += d.usage.CachedTokens
}

// estimateTokens takes four bytes for a token, which is near enough in English and in Chinese.
func estimateTokens(size int) int { return (size + 3) / 4 }
