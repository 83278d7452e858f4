package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/brain"
)

// The most that a quote may hold, and the most that is looked at before it.
const maxQuoteBytes = 600

var (
	negation = regexp.MustCompile(`(?i)\b(no|not|never|nothing|without|avoid|except|cannot|\w+n['’]t|dont)\b|不|别|勿|没|禁止|避免|除了`)
	// clauseStart ends at the last stop before a quote. A point or comma within a number is none.
	clauseStart = regexp.MustCompile(`(?s)^.*([.,]\s|[!?;\n。，！？；])`)
	wordStart   = regexp.MustCompile(`[A-Za-z0-9]*(?:[0-9][.,][0-9]*)*$`)
	wordEnd     = regexp.MustCompile(`^(?:[A-Za-z0-9万千百亿]|[.,][0-9])*`)
)

// Cite finds a quote in what the user said, latest first, whatever its case and spacing. It returns the user's own
// words, widened so that a quote cannot turn their sense: to whole words and numbers, and back to a negation in the
// same clause.
func Cite(quote, eventID string, lines []brain.Line) (words string, source brain.Line, found bool) {
	fields := strings.Fields(strings.Trim(quote, " \t\r\n\"“”.。"))
	if len(fields) == 0 || len(quote) > maxQuoteBytes {
		return "", source, false
	}
	for i, field := range fields {
		fields[i] = regexp.QuoteMeta(field)
	}
	pattern, err := regexp.Compile(`(?i)` + strings.Join(fields, `\s+`))
	if err != nil {
		return "", source, false
	}
	for _, line := range slices.Backward(lines) {
		if line.Role != brain.RoleUser || eventID != "" && line.ID != eventID {
			continue
		}
		if at := pattern.FindStringIndex(line.Text); at != nil {
			return widen(line.Text, at[0], at[1]), line, true
		}
	}
	return "", source, false
}

func widen(text string, from, to int) string {
	before := strings.ToValidUTF8(text[max(from-maxQuoteBytes, 0):from], "")
	clause := before[len(clauseStart.FindString(before)):]
	if at := negation.FindStringIndex(clause); at != nil {
		from -= len(clause) - at[0]
	} else if isWordByte(text[from]) {
		from -= len(wordStart.FindString(clause))
	}
	if isWordByte(text[to-1]) {
		to += len(wordEnd.FindString(text[to:min(to+maxQuoteBytes, len(text))]))
	}
	return text[from:to]
}

func isWordByte(c byte) bool { return c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' }
