package model

import (
	"strings"

	"github.com/tidwall/gjson"
)

// shape is a chunk of plain text with that text, and OpenAI's random padding, cut out. Nearly every chunk has
// the shape of the last, and comparing bytes costs far less than parsing them.
type shape struct {
	beforeText, afterText string
	// afterPadding is empty if the chunk has no padding.
	afterPadding string
}

func shapeOf(event string, text, padding gjson.Result) shape {
	opens := func(s gjson.Result) int { return s.Index + len(`"`) }
	closes := func(s gjson.Result) int { return s.Index + len(s.Raw) - len(`"`) }
	if padding.Type == gjson.String && padding.Index > text.Index {
		return shape{event[:opens(text)], event[closes(text):opens(padding)], event[closes(padding):]}
	}
	return shape{beforeText: event[:opens(text)], afterText: event[closes(text):]}
}

// match returns the text of a chunk that has this shape, unless it holds a rare escape.
func (s *shape) match(chunk []byte) (text string, ok bool) {
	if s.beforeText == "" || !startsWith(chunk, s.beforeText) {
		return "", false
	}
	literal, rest, escaped := cutLiteral(chunk[len(s.beforeText):])
	if len(literal) == 0 || !startsWith(rest, s.afterText) {
		return "", false
	}
	rest = rest[len(s.afterText):]
	if s.afterPadding != "" {
		_, rest, _ = cutLiteral(rest)
	}
	if string(rest) != s.afterPadding {
		return "", false
	}
	if escaped {
		return gjson.ParseBytes(chunk[len(s.beforeText)-1:][:len(literal)+2]).Str, true
	}
	return string(literal), true
}

func startsWith(data []byte, prefix string) bool {
	return len(data) >= len(prefix) && string(data[:len(prefix)]) == prefix
}

// cutLiteral cuts data where a JSON string ends, or goes on with something other than the escapes that plans are full of.
func cutLiteral(data []byte) (literal, rest []byte, escaped bool) {
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\' && i+1 < len(data) && strings.IndexByte(`"\nt`, data[i+1]) >= 0:
			i, escaped = i+1, true
		case c < ' ' || c == '"' || c == '\\':
			return data[:i], data[i:], escaped
		}
	}
	return data, nil, escaped
}
