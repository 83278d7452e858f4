package tags

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// buffer gathers up to MaxBody bytes. It only appends, so events can share its memory.
type buffer struct {
	strings.Builder
	cut bool
}

func (b *buffer) add(c byte) {
	// Stopping at the start of a rune keeps the last one whole.
	if b.Len() >= MaxBody || b.Len() > MaxBody-utf8.UTFMax && utf8.RuneStart(c) {
		b.cut = true
	}
	if !b.cut {
		_ = b.WriteByte(c)
	}
}

func (b *buffer) addAll(text string) {
	for i := range len(text) {
		b.add(text[i])
	}
}

const (
	none  = "none"
	fence = "```"
)

// speech is an open spoken tag. It holds back what the finished body may turn out not to have.
type speech struct {
	tag  string
	text buffer
	// The text up to shown has been given out, up to safe may be, and up to scanned has been looked at.
	shown, safe, scanned int
	// spelled counts the letters of "none" read so far; worded is set once the text is known to be something else.
	spelled int
	worded  bool
	// inCode is set between backticks, where an answer shows JSON or XML that is not meant for the parser.
	inCode bool
}

func (s *speech) scan() {
	text := s.text.String()
	for utf8.FullRuneInString(text[s.scanned:]) {
		r, size := utf8.DecodeRuneInString(text[s.scanned:])
		space := unicode.IsSpace(r)
		if space && s.shown == s.scanned && s.safe == 0 {
			s.shown += size
		}
		s.scanned += size
		if !space && r != '`' {
			s.safe = s.scanned
		}
		switch {
		case s.worded:
		case s.spelled < len(none) && unicode.ToLower(r) == rune(none[s.spelled]):
			s.spelled++
		case s.spelled%len(none) != 0 || !space && r != '`' && !unicode.IsPunct(r):
			s.worded = true
		}
	}
}

// more returns the text that has become safe to show.
func (s *speech) more() string {
	s.scan()
	if s.safe <= s.shown || s.tag == Text && !s.worded {
		return ""
	}
	text := s.text.String()[s.shown:s.safe]
	s.shown = s.safe
	return text
}

func (s *speech) whole(unclosed bool) string {
	s.scan()
	if s.tag == Text && !s.worded && s.spelled == len(none) {
		return ""
	}
	return trim(s.text.String(), unclosed)
}

// trim also takes from an unclosed body the end of a fence that began before it.
func trim(text string, unclosed bool) string {
	text = strings.TrimSpace(text)
	if unclosed && strings.Count(text, fence)%2 == 1 {
		return strings.TrimSpace(strings.TrimSuffix(text, fence))
	}
	return text
}

// quoting follows the strings of JSON text.
type quoting struct{ inString, escaped bool }

// step reports whether c ends a string.
func (q *quoting) step(c byte) bool {
	switch {
	case q.escaped:
		q.escaped = false
	case c == '\\':
		q.escaped = true
	case c == '"':
		q.inString = !q.inString
		return !q.inString
	}
	return false
}
