package model

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/taskagent/task-agent/brain"
)

const done = "data: [DONE]\n\n"

func delta(fields string) string { return `data: {"choices":[{"delta":{` + fields + `}}]}` + "\n\n" }

func says(text string) string {
	quoted, _ := json.Marshal(text)
	return delta(`"content":` + string(quoted))
}

func padded(text, padding string) string {
	return strings.TrimSuffix(says(text), "}\n\n") + `,"obfuscation":"` + padding + `"}` + "\n\n"
}

func ends(reason string) string {
	return `data: {"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}` + "\n\n"
}

type decoded struct {
	text  string
	cause brain.Cause
	usage brain.Call
}

// decodeAll reads a stream, with or without the shortcut for chunks that are like the last.
func decodeAll(body io.Reader, shortcut bool) (decoded, *decoder) {
	d := newDecoder(body)
	var text strings.Builder
	for token, ok := d.next(); ok; token, ok = d.next() {
		text.WriteString(token)
		if !shortcut {
			d.last = shape{}
		}
	}
	result := decoded{text: text.String(), usage: d.usage}
	if failed := d.verdict(); failed != nil {
		result.cause = failed.cause
	}
	return result, d
}

var providerStreams = map[string]struct {
	stream, text string
	cause        brain.Cause
}{
	"no choices first":      {`data: {"choices":[],"prompt_filter_results":[]}` + "\n\n" + says("a") + done, "a", ""},
	"keep-alives":           {": keep-alive\n\n:\n\nevent: x\nid: 1\ndata:\n\n" + says("a") + ": PROCESSING\n\n" + says(" b") + done, "a b", ""},
	"CRLF, BOM, no space":   {"\ufeff" + strings.NewReplacer("\n", "\r\n", "data: ", "data:").Replace(says("a")+says("b")+done), "ab", ""},
	"no last blank line":    {says("a") + "data: [DONE]", "a", ""},
	"no DONE":               {says("a") + ends("stop"), "a", ""},
	"no ending":             {says("a"), "a", brain.CauseCut},
	"half an event":         {says("a") + `data: {"choices":[{"delta":{"content":"b`, "a", brain.CauseCut},
	"garbled event":         {says("a") + "data: {oops\n\n" + says("b") + done, "a", brain.CauseCut},
	"event on two lines":    {"data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"a\"}}]}\n\n" + done, "a", ""},
	"escapes":               {says("a") + delta(`"content":"\ud83d\ude00\n\""`) + done, "a😀\n\"", ""},
	"common escapes":        {says("a") + says("\"\n") + says(`\n`) + says(`\`) + says("\t\"b") + done, "a\"\n\\n\\\t\"b", ""},
	"like the last, but no": {says("a") + delta(`"content":"b","reasoning":"c"`) + done, "ab", ""},
	"padded":                {padded("a", "x") + padded("bc", "") + padded("d", `","usage":"`) + done, "abcd", ""},
	"error in the padding":  {padded("a", "x") + padded("b", `","error":"oops`) + done, "a", brain.CauseUnavailable},
	"null error":            {`data: {"error":null,"usage":null,"choices":[{"delta":{"content":"a"}}]}` + "\n\n" + done, "a", ""},
	"error then DONE":       {`data: {"error":{"code":402,"message":"x"}}` + "\n\n" + done, "", brain.CauseQuota},
	"error field":           {`error: {"code":400,"message":"exceeds the context size"}` + "\n\n" + done, "", brain.CauseContext},
	"empty stop":            {says("") + ends("stop") + done, "", brain.CauseEmpty},
	"white space":           {says("\n") + ends("stop") + done, "\n", brain.CauseEmpty},
	"nothing":               {"", "", brain.CauseEmpty},
	"length without text":   {delta(`"reasoning":"x"`) + ends("length") + done, "", brain.CauseCut},
	"length then stop":      {says("a") + ends("length") + ends("stop") + done, "a", brain.CauseCut},
	"filtered":              {says("a") + ends("content_filter") + done, "a", brain.CauseFiltered},
	"refusal":               {delta(`"refusal":"no"`) + ends("stop") + done, "", brain.CauseFiltered},
	"out of resources":      {ends("insufficient_system_resource") + done, "", brain.CauseUnavailable},
	"reasoning":             {delta(`"content":null,"reasoning_content":"x"`) + delta(`"content":"","reasoning":"y"`) + says("a") + done, "a", ""},
	"content in parts":      {delta(`"content":[{"type":"thinking","text":"x"},{"type":"text","text":"a"}]`) + done, "a", ""},
	"not a stream":          {"\n{\n" + `"choices":[{"message":{"content":"a"}}]` + "\n}", "a", ""},
	"error, not a stream":   {`{"error":{"message":"Invalid API key"}}`, "", brain.CauseKey},
}

func TestProviderStreams(t *testing.T) {
	for name, test := range providerStreams {
		if got, _ := decodeAll(strings.NewReader(test.stream), true); got.text != test.text || got.cause != test.cause {
			t.Errorf("%s: got %+v, want %q and cause %q", name, got, test.text, test.cause)
		}
	}
}

func TestOversizedEventsEndTheStream(t *testing.T) {
	piece := strings.Repeat("x", largestEvent/4)
	for _, stream := range []string{
		says(strings.Repeat(piece, 5)),
		strings.Repeat("data: "+piece+"\n", 5),
		strings.Repeat(delta(`"tool_calls":[{"function":{"arguments":"`+piece+`"}}]`), 5),
	} {
		if got, _ := decodeAll(strings.NewReader(stream+done), true); got.cause == "" {
			t.Errorf("%.60s was taken", stream)
		}
	}
}

func TestRunningTotalsAreNotSummed(t *testing.T) {
	total := func(n string) string {
		return `data: {"choices":[{"delta":{"content":"a"}}],"usage":{"prompt_tokens":9,"completion_tokens":` + n +
			`,"prompt_tokens_details":{"cached_tokens":4}}}` + "\n\n"
	}
	got, _ := decodeAll(strings.NewReader(total("1")+total("2")+done), true)
	if want := (brain.Call{InputTokens: 9, OutputTokens: 2, CachedTokens: 4}); got.usage != want {
		t.Errorf("got %+v", got.usage)
	}
}

func TestToolCallFragments(t *testing.T) {
	for name, fragments := range map[string][]string{
		"interleaved": {
			`{"index":0,"id":"1","function":{"name":"a","arguments":"{\"x\""}}`, `{"index":1,"id":"2","function":{"name":"b"}}`,
			`{"index":0,"function":{"arguments":":1}"}}`,
		},
		"one index for all": {`{"index":0,"id":"1","function":{"name":"a","arguments":"{\"x\":1}"}}`, `{"index":0,"id":"2","function":{"name":"b"}}`},
		"no index or id":    {`{"function":{"name":"a","arguments":{"x":1}}}`, `{"function":{"name":"b"}}`},
		"name repeated": {
			`{"id":"1","function":{"name":"a","arguments":"{\"x\""}}`, `{"id":"1","function":{"name":"a","arguments":":1"}}`,
			`{"function":{"name":"a","arguments":"}"}}`, `{"id":"2","function":{"name":"b"}}`,
		},
	} {
		var stream string
		for _, fragment := range fragments {
			stream += delta(`"tool_calls":[` + fragment + `]`)
		}
		result, d := decodeAll(strings.NewReader(stream+done), true)
		calls := d.calls.finish()
		if result.cause != "" || len(calls) != 2 || calls[0].Name+calls[0].Arguments+calls[1].Name != `a{"x":1}b` || calls[0].ID == calls[1].ID {
			t.Errorf("%s: %+v, %+v", name, result, calls)
		}
	}
}

func TestNoPrefixOfAStreamIsASuccess(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []string{"a", " ", "\"", "\\", "\n", "<", "整", "😀", `"}}]}`, "data: [DONE]"}
	for range 30 {
		text, stream := "x", says("x")
		for range random.IntN(8) {
			token := alphabet[random.IntN(len(alphabet))] + alphabet[random.IntN(len(alphabet))]
			text, stream = text+token, stream+says(token)
		}
		if got, _ := decodeAll(strings.NewReader(stream+done), true); got.text != text || got.cause != "" {
			t.Fatalf("got %+v, want %q", got, text)
		}
		for end := range len(stream) {
			if got, _ := decodeAll(strings.NewReader(stream[:end]), true); got.cause == "" || !strings.HasPrefix(text, got.text) {
				t.Fatalf("%q gave %+v", stream[:end], got)
			}
		}
	}
}

func FuzzDecoder(f *testing.F) {
	for _, test := range providerStreams {
		f.Add(test.stream)
	}
	f.Add(delta(`"tool_calls":[{"index":0,"function":{"name":"a","arguments":"{}"}}]`) + done)
	f.Fuzz(func(t *testing.T, stream string) {
		fast, _ := decodeAll(strings.NewReader(stream), true)
		plain, _ := decodeAll(iotest.OneByteReader(strings.NewReader(stream)), false)
		if fast != plain {
			t.Errorf("with the shortcut %+v, byte by byte without it %+v", fast, plain)
		}
	})
}
