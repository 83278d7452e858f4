package tags

import (
	"regexp"
	"strings"
)

// object is what may be a JSON object outside any tag that holds one.
type object struct {
	text buffer
	quoting
	depth int
	keyed bool
}

var tellingKey = regexp.MustCompile(`(?i)["'](goal|relation)["']\s*:`)

// objectText reports whether c belongs to the open object.
func (p *Parser) objectText(c byte) bool {
	o := &p.object
	if o.depth > 0 && !o.keyed && !isSpace(c) {
		if c != '"' && c != '\'' {
			p.endObject()
			return false
		}
		o.keyed = true
	}
	o.text.add(c)
	o.step(c)
	switch {
	case o.inString:
	case c == '{':
		o.depth++
	case c == '}':
		if o.depth--; o.depth == 0 {
			p.endObject()
		}
	}
	return true
}

// endObject gives an event for an object that is a stage or a ruling. Any other is ordinary text.
func (p *Parser) endObject() {
	text, unclosed := p.object.text.String(), p.object.depth > 0 || p.object.text.cut
	p.object = object{}
	key := tellingKey.FindStringSubmatch(text)
	if key == nil || p.speech.inCode {
		p.surroundings().addAll(text)
		return
	}
	tag := Intent
	if strings.EqualFold(key[1], Goal) {
		tag = StageTask
	}
	switch {
	case p.speech.tag == "":
		p.emit(tag, trim(text, unclosed), unclosed)
	case !p.plain && tag == StageTask:
		// A reply may be quoting someone, so this must not run. An empty stage sends it back to the model.
		p.emit(tag, "", unclosed)
	}
	p.settled, p.loose = tag, buffer{}
}
