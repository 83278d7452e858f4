package model

import "github.com/tidwall/gjson"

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

// match returns the text of a chunk that has this shape, unless it needs unescaping.
func (s *shape) match(chunk []byte) (text string, ok bool) {
	if s.beforeText == "" || !startsWith(chunk, s.beforeText) {
		return "", false
	}
	literal, rest := cutLiteral(chunk[len(s.beforeText):])
	if len(literal) == 0 || !startsWith(rest, s.afterText) {
		return "", false
	}
	rest = rest[len(s.afterText):]
	if s.afterPadding != "" {
		_, rest = cutLiteral(rest)
	}
	if string(rest) != s.afterPadding {
		return "", false
	}
	return string(literal), true
}

func startsWith(data []byte, prefix string) bool {
	return len(data) >= len(prefix) && string(data[:len(prefix)]) == prefix
}

// cutLiteral cuts data at the first byte that does not stand for itself in a JSON string.
func cutLiteral(data []byte) (literal, rest []byte) {
	for i, c := range data {
		if c < ' ' || c == '"' || c == '\\' {
			return data[:i], data[i:]
		}
	}
	return data, nil
}
