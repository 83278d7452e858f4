package tags

import "strings"

// Parser reads one answer. It is not safe for concurrent use.
type Parser struct {
	plain  bool
	lexer  lexer
	events []Event

	speech speech
	body   body
	object object
	// loose is the text outside tags since the last one.
	loose buffer

	// settled is the tag that just gave its event, so that a further closing tag does not give another.
	settled string
	// interrupted is the spoken tag that a nested tag ended; its closing tag may still come.
	interrupted string
	// lineStart says that the line so far is blank, and fenced that it began with a backtick.
	lineStart, fenced bool
	// begun is set by the first tag or object.
	begun bool
	// lateRereads counts how often Close has read text again.
	lateRereads int
}

// NewParser returns a parser for a tagged answer, or for a plain one. A plain answer ends in exactly one Closed event
// of the tag Text, which is empty if the model said NONE.
func NewParser(plain bool) *Parser {
	p := &Parser{plain: plain, lineStart: true, begun: plain}
	if plain {
		p.speech.tag = Text
	}
	return p
}

// Write reads more of the answer. The slice is valid until the next call; its strings stay valid.
func (p *Parser) Write(text string) []Event {
	p.events = p.events[:0]
	p.lexer.write(p, text)
	if more := p.speech.more(); more != "" {
		p.events = append(p.events, Event{Tag: p.speech.tag, Text: more})
	}
	return p.events
}

// Close ends an answer whose stream ended well, and gives what was still open.
func (p *Parser) Close() []Event {
	p.events = p.events[:0]
	p.lexer.end(p)
	for p.body.inDoubt && !p.body.afterString {
		p.lateRereads++
		p.reread()
	}
	if p.body.tag != "" {
		p.endBody(true)
	}
	if p.object.depth > 0 {
		p.endObject()
	}
	p.endSpeech(!p.plain)
	return p.events
}

func (p *Parser) onText(c byte) {
	if c == '{' {
		p.begin()
	}
	if c == '\n' {
		p.lineStart, p.fenced = true, false
	} else if p.lineStart && !isSpace(c) {
		p.lineStart, p.fenced = false, c == '`'
	}
	if p.body.tag != "" {
		p.bodyText(c)
		return
	}
	if p.object.depth > 0 && p.objectText(c) || c == '{' && p.objectText(c) {
		return
	}
	if c == '`' && p.speech.tag != "" {
		p.speech.inCode = !p.speech.inCode
	}
	p.surroundings().add(c)
}

// surroundings is where text goes that is in no body or object.
func (p *Parser) surroundings() *buffer {
	if p.speech.tag != "" {
		return &p.speech.text
	}
	return &p.loose
}

// begin holds the answer back if its first tag stands in mid-sentence. That is how a model sounds whose <think> was
// part of its prompt, and a draft must not run; the answer counts if it ends with no </think>.
func (p *Parser) begin() {
	if p.begun {
		return
	}
	p.begun = true
	if !p.lineStart && !p.fenced && strings.ContainsFunc(p.loose.String(), func(r rune) bool { return r != '\uFEFF' && r > ' ' }) {
		p.openBody(think)
		p.body.doubt(0)
	}
}

func (p *Parser) onTag(t *token) {
	if kinds[t.tag] != aside && !t.closing {
		p.begin()
	}
	p.begun = true
	if p.object.depth > 0 {
		p.endObject()
	}
	if p.speech.inCode && p.body.tag == "" && JSON(t.tag) && t.tag != Intent && t.tag != StageTask {
		p.speech.text.addAll(string(t.raw)) // Such as Maven's <goal>.
	} else if p.body.tag == "" || !p.bodyTag(t) {
		speechGoesOn := p.plain || kinds[t.tag] == aside || t.closing && !Spoken(t.tag)
		if t.spliced && speechGoesOn && strings.Contains(tail(p.speech.text.String()), "<") {
			// Taking this tag out must not join the text around it into another.
			p.speech.text.addAll("…")
		}
		if !t.closing {
			p.open(t)
		}
		switch {
		case t.empty && !t.closing && p.body.tag != "":
			p.endBody(false)
		case t.empty || t.closing:
			p.closeOutside(t.tag)
		}
	}
	p.lineStart, p.loose = false, buffer{}
}

func tail(text string) string { return text[max(0, len(text)-maxTag):] }

func (p *Parser) open(t *token) {
	p.settled = ""
	if !p.plain && kinds[t.tag] != aside && p.speech.tag != "" {
		p.interrupted = p.speech.tag
		p.endSpeech(true)
	}
	switch {
	case !Spoken(t.tag):
		p.openBody(t.tag)
		if t.tag == Keep {
			p.body.fallback = string(t.value)
		}
	case !p.plain:
		p.speech.tag, p.interrupted = t.tag, ""
	}
}

// closeOutside takes a closing tag that ends no body.
func (p *Parser) closeOutside(tag string) {
	loose := strings.TrimSpace(p.loose.String())
	switch {
	case kinds[tag] == aside:
		// With the opening tag missing, what came before was thought.
		if tag == think || p.plain {
			p.dropSpeech()
		}
	case p.plain:
	case Spoken(tag) && p.speech.tag != "":
		p.endSpeech(false)
	case tag == p.interrupted:
		p.interrupted = ""
		if loose != "" {
			p.emit(tag, loose, p.loose.cut)
		}
	case tag == StageTask && (p.settled != tag || strings.Trim(loose, "`}] \r\n") != ""):
		p.emit(tag, loose, p.loose.cut)
	}
	p.settled = ""
}

func (p *Parser) dropSpeech() {
	if p.speech.tag != "" && p.speech.text.Len() > 0 {
		p.events = append(p.events, Event{Tag: p.speech.tag, Dropped: true})
	}
	p.speech, p.interrupted = speech{}, ""
	if p.plain {
		p.speech.tag = Text
	}
}

func (p *Parser) endSpeech(unclosed bool) {
	if p.speech.tag != "" {
		p.emit(p.speech.tag, p.speech.whole(unclosed), unclosed || p.speech.text.cut)
		p.speech = speech{}
	}
}

func (p *Parser) emit(tag, text string, unclosed bool) {
	p.events = append(p.events, Event{Tag: tag, Text: text, Closed: true, Unclosed: unclosed})
}
