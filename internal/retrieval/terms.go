package retrieval

import (
	"strings"
	"unicode"

	"github.com/blevesearch/segment"
	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"
)

// A term is a word's stem, or a fragment: a few letters that forgive a typo, a compound or another language's ending.
type term struct {
	text     string
	fragment bool
}

const (
	fragmentRunes = 4
	longestWord   = 40
)

// words cuts text at Unicode's word boundaries. Scripts without spaces give each character and each pair of neighbours.
func words(text string) []string {
	var found []string
	previous := ""
	segments := segment.NewWordSegmenterDirect([]byte(splitIdentifiers(norm.NFKC.String(text))))
	for segments.Segment() {
		switch segments.Type() {
		case segment.Ideo, segment.Kana:
			for _, character := range segments.Text() {
				found = append(found, string(character))
				if previous != "" {
					found = append(found, previous+string(character))
				}
				previous = string(character)
			}
			continue
		case segment.Letter, segment.Number:
			found = append(found, segments.Text())
		}
		previous = ""
	}
	return found
}

// splitIdentifiers lowers text, and parts read_file and readFile, which Unicode takes for single words.
func splitIdentifiers(text string) string {
	var out strings.Builder
	afterLower := false
	for _, r := range text {
		if r == '_' || afterLower && unicode.IsUpper(r) {
			out.WriteByte(' ')
		}
		if r != '_' {
			out.WriteRune(unicode.ToLower(r))
		}
		afterLower = unicode.IsLower(r)
	}
	return out.String()
}

// Stem strips the English ending from a word in lower case.
func Stem(word string) string {
	stemmer := snowballstem.NewEnv(word)
	english.Stem(stemmer)
	return stemmer.Current()
}

func termsOf(word string) []term {
	terms := []term{{text: Stem(word)}}
	letters := []rune(" " + word + " ")
	if len(letters) <= fragmentRunes || len(letters) > longestWord {
		return terms
	}
	for i := 0; i+fragmentRunes <= len(letters); i++ {
		terms = append(terms, term{text: string(letters[i : i+fragmentRunes]), fragment: true})
	}
	return terms
}
