package replay

import (
	"testing"
	"unicode/utf8"
)

// FuzzClause checks that any word, value and text read back as they were before they were written.
func FuzzClause(f *testing.F) {
	f.Add("flight", "arm 2", "One line\n\n  and another")
	f.Add(`a="b": c`, "{", "\"quoted\" \r\n# not a comment\n| > + ")
	f.Add("", "\ufeff", "\u00a0\n")
	f.Fuzz(func(t *testing.T, word, value, text string) {
		if !utf8.ValidString(word) || !utf8.ValidString(value) || !utf8.ValidString(text) {
			// The journal is JSON, so this is only a file that must not crash the parser.
			_, _ = Parse("test", []byte(word+value+text))
			return
		}
		written := (&clause{name: "final", words: []string{word}, attrs: []attr{{"a", toWord(value)}}, text: text}).format(expectedLead)
		scenario, err := Parse("test", []byte("cancel\n"+written))
		if err != nil {
			t.Fatal(err, "\n", written)
		}
		if got := scenario.steps[0].expected[0]; got.words[0] != word || unquote(got.attrs[0].value) != value || got.text != text {
			t.Fatalf("%q read back as %+v", written, got)
		}
		_, _ = Parse("test", []byte(text))
	})
}
