package replay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// clause is the one shape that steps and expectations share: `name word key=value: text`. Lines that start with
// "+" add to its words and attributes, and lines that start with "|" add lines to its text.
type clause struct {
	name  string
	words []string
	attrs []attr
	text  string
	// quoted says that the text is written as a JSON string, which keeps every space and has no wildcard.
	quoted bool

	// line and last are its first and last line in the file, counted from 1.
	line, last int
}

// attr holds a JSON value, or a bare word.
type attr struct{ name, value string }

func isJSON(value string) bool { return value != "" && strings.IndexByte(`"{[`, value[0]) >= 0 }

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// readHead takes a line's words and attributes, and returns the text after its colon.
func (c *clause) readHead(line string) (text string, err error) {
	c.attrs = slices.Grow(c.attrs, min(strings.Count(line, "="), 16))
	for {
		if line = strings.TrimLeft(line, " \t"); line == "" {
			return "", nil
		}
		if line[0] == ':' {
			return strings.TrimSpace(line[1:]), nil
		}
		var word, value string
		ends := "="
		if c.name == "" {
			ends = "=:"
		}
		if word, line, err = cutValue(line, ends); err != nil {
			return "", err
		}
		switch {
		case strings.HasPrefix(line, "="):
			if value, line, err = cutValue(line[1:], ""); err != nil {
				return "", fmt.Errorf("%.40s: %w", word, err)
			}
			c.attrs = append(c.attrs, attr{word, value})
		case c.name == "":
			c.name = word
		default:
			c.words = append(c.words, unquote(word))
		}
	}
}

// cutValue splits off a JSON value or a bare word, which may hold colons, as ids do, but not end in one.
func cutValue(line, ends string) (value, rest string, err error) {
	if isJSON(line) {
		end := jsonEnd(line)
		if !json.Valid([]byte(line[:end])) {
			return "", "", fmt.Errorf("%.60s is not valid JSON", line[:end])
		}
		return line[:end], line[end:], nil
	}
	end := 0
	for ; end < len(line) && !isBlank(line[end]); end++ {
		if c := line[end]; (c == '=' || c == ':') && strings.IndexByte(ends, c) >= 0 ||
			c == ':' && (end+1 == len(line) || isBlank(line[end+1])) {
			break
		}
	}
	if end == 0 {
		return "", "", errors.New(`"=" needs a name before it and a value after it, with no spaces; write "" for an empty value`)
	}
	return line[:end], line[end:], nil
}

func jsonEnd(text string) int {
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
		if depth == 0 && !inString {
			return min(i+1, len(text))
		}
	}
	return len(text)
}

// unquote decodes a JSON string, and leaves anything else as it is.
func unquote(value string) string {
	if !strings.HasPrefix(value, `"`) {
		return value
	}
	text := value
	_ = json.Unmarshal([]byte(value), &text) // It stays as written.
	return text
}

func (c *clause) setText(lines []string) {
	if len(lines) > 1 && lines[0] == "" {
		lines = lines[1:]
	}
	written := strings.Join(lines, "\n")
	c.text = unquote(written)
	c.quoted = c.text != written
}

func toJSON(value any) string {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Every value here was read from JSON, or checked by the rules.
	return strings.TrimSuffix(encoded.String(), "\n")
}

// toWord quotes a text unless it reads back as one bare word.
func toWord(text string) string {
	if text == "" || isJSON(text) || strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || r == '=' || r == ':' || !unicode.IsPrint(r) }) {
		return toJSON(text)
	}
	return text
}

// textLines returns a text as it is written: line by line if that reads back the same, or else quoted.
func (c *clause) textLines() []string {
	lines := strings.Split(c.text, "\n")
	plain := !c.quoted && !strings.HasPrefix(c.text, `"`) && c.text == strings.TrimSpace(c.text) &&
		!slices.ContainsFunc(lines, func(line string) bool {
			return line != strings.TrimRightFunc(line, unicode.IsSpace) || strings.ContainsFunc(line, unicode.IsControl)
		})
	if plain {
		return lines
	}
	return []string{toJSON(c.text)}
}

// The starts of a step's line and of an expectation's.
const (
	stepLead     = ""
	expectedLead = "  > "
)

// format returns the clause's lines. Attributes get a line of their own if there is a text to keep readable.
func (c *clause) format(lead string) string {
	var out strings.Builder
	indent := "\n  "
	if lead == expectedLead {
		indent = "\n    "
	}
	out.WriteString(lead + c.name)
	for _, word := range c.words {
		out.WriteString(" " + toWord(word))
	}
	if c.text != "" {
		out.WriteString(": ")
		for i, line := range c.textLines() {
			if i > 0 {
				line = strings.TrimRight(indent+"| "+line, " ")
			}
			out.WriteString(line)
		}
		if len(c.attrs) > 0 {
			out.WriteString(indent + "+")
		}
	}
	for _, a := range c.attrs {
		out.WriteString(" " + a.name + "=" + a.value)
	}
	return out.String() + "\n"
}
