package llm

import (
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/taskagent/task-agent/brain"
)

// whole is the limit of text that must not be shortened.
const whole = math.MaxInt

// section writes one part of a prompt, or nothing if the request has nothing for it.
type section func(*prompt, *brain.Request)

// prompt is the part of a prompt that varies. Text from users, models and tools enters only through quote.
type prompt struct{ text strings.Builder }

func render(request *brain.Request, sections []section) string {
	var p prompt
	p.text.Grow(2 << 10)
	for _, section := range sections {
		section(&p, request)
	}
	return p.text.String()
}

// paragraph starts a section with our own words.
func (p *prompt) paragraph(words string) {
	if p.text.Len() > 0 {
		p.write("\n\n")
	}
	p.write(words)
}

func (p *prompt) write(words ...string) {
	for _, word := range words {
		p.text.WriteString(word)
	}
}

// field writes a label and its quoted text, if there is any.
func (p *prompt) field(label, text string, limit int) {
	if text != "" {
		p.write(label)
		p.quote(text, limit)
	}
}

// list writes the latest items under a heading.
func (p *prompt) list(heading string, items []string, most, limit int) {
	if len(items) > 0 {
		p.paragraph(heading)
	}
	for _, item := range latest(items, most) {
		p.field("\n- ", item, limit)
	}
}

// quote writes about limit bytes of text as a JSON string with no line break and no "<". It can then open or close
// no line, section, tag or chat-template token, and a model that copies it into a stage's JSON gets the text back.
func (p *prompt) quote(text string, limit int) {
	p.text.WriteByte('"')
	start := p.text.Len()
	for _, r := range text {
		if p.text.Len()-start >= limit {
			p.write("…[cut]")
			break
		}
		switch {
		case r == '"' || r == '\\':
			p.text.WriteByte('\\')
			p.text.WriteByte(byte(r))
		case r == '\n':
			p.write(`\n`)
		case r == '<' || r == '\u2028' || r == '\u2029' || unicode.IsControl(r):
			fmt.Fprintf(&p.text, `\u%04x`, r)
		case r < utf8.RuneSelf:
			p.text.WriteByte(byte(r))
		default:
			p.text.WriteRune(r)
		}
	}
	p.text.WriteByte('"')
}

// line writes who spoke and what they said.
func (p *prompt) line(line brain.Line, limit int) {
	role := line.Role
	if role != brain.RoleUser && role != brain.RoleAssistant {
		role = brain.RoleSystem
	}
	p.write("\n", role)
	if line.Speaker != role {
		p.field(" ", line.Speaker, nameLimit)
	}
	p.write(": ")
	p.quote(line.Text, limit)
}

func latest[T any](items []T, most int) []T { return items[max(len(items)-most, 0):] }

// share divides a budget among n texts, giving each at least a few words.
func share(budget, n int) int { return max(budget/max(n, 1), nameLimit) }
