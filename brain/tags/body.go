package tags

import "strings"

// maxLateRereads allows for a held answer, an unclosed <think> in it and an unclosed <reasoning> in that.
const maxLateRereads = 3

// body is an open tag that is not spoken.
//
// A tag inside thought or inside a JSON string is normally just text. But if the thought's closing tag or the string's
// quote was forgotten, it is real, and only later text tells. So the body notes where it would have ended, and the text
// from there is read again if need be.
type body struct {
	tag  string
	kind kind
	text buffer
	// fallback is the text of an empty body, as in <keep key="a"/>.
	fallback string
	// mayBeClosing says that the tag which opened it may be the last body's closing tag, without its slash.
	mayBeClosing bool

	// doubtAt is where the body would have ended, if inDoubt.
	inDoubt bool
	doubtAt int

	quoting
	// afterString is set from the end of a string to the next byte that is not a space.
	afterString bool

	// mention is the latest opening tag within thought, and fresh says that only space has followed it.
	mention   string
	mentionAt int
	fresh     bool
}

func (b *body) doubt(at int) {
	if !b.inDoubt {
		b.inDoubt, b.doubtAt = true, at
	}
}

func (p *Parser) openBody(tag string) {
	p.body = body{tag: tag, kind: kinds[tag]}
}

func (p *Parser) bodyText(c byte) {
	b := &p.body
	b.text.add(c)
	if b.kind == aside && b.fresh && !isSpace(c) {
		if c == '{' && JSON(b.mention) {
			b.doubt(b.mentionAt)
		}
		b.fresh = false
	}
	if b.kind != data {
		return
	}
	if b.afterString && !isSpace(c) {
		b.afterString = false
		if b.inDoubt && strings.IndexByte(",:}]/", c) < 0 {
			p.reread()
			return
		}
		b.inDoubt = false
	}
	if b.step(c) {
		b.afterString = true
	}
	if b.inDoubt && b.text.Len() > MaxBody-2*maxTag {
		p.reread()
	}
}

// bodyTag reports whether the open body has dealt with t.
func (p *Parser) bodyTag(t *token) bool {
	b := &p.body
	own := t.closing && t.tag == b.tag
	switch {
	case b.kind == data && b.inString:
		if own || !t.closing && (JSON(t.tag) || p.lineStart) {
			if b.text.Len() > MaxBody-4*maxTag && !b.inDoubt {
				p.endBody(true)
				return own
			}
			b.doubt(b.text.Len())
		}
		b.text.addAll(string(t.raw))
		b.escaped = false
		if b.inDoubt && b.text.Len() > MaxBody-2*maxTag {
			p.reread()
		}
	case own:
		p.endBody(false)
		p.settled = t.tag
	case t.closing && t.tag == think:
		p.body = body{}
		return false
	case b.kind == aside:
		return p.thoughtTag(t)
	case b.kind == data && t.tag == b.tag && strings.HasSuffix(strings.TrimSpace(b.text.String()), "}"):
		p.endBody(true)
		p.open(t)
		p.body.mayBeClosing = true
	default:
		p.endBody(true)
		return false
	}
	return true
}

func (p *Parser) thoughtTag(t *token) bool {
	b := &p.body
	switch {
	case t.closing:
		if t.tag == b.mention {
			b.doubt(b.mentionAt)
		}
	case p.lateRereads > maxLateRereads:
		// Doubting again could read the same text without bound.
		p.endBody(true)
		return false
	case t.tag == Reasoning && b.tag == Reasoning && b.inDoubt && !b.text.cut:
		p.reread()
		p.onTag(t)
		return true
	default:
		b.mention, b.mentionAt, b.fresh = t.tag, b.text.Len(), true
		if p.lineStart {
			b.doubt(b.mentionAt)
		}
	}
	b.text.addAll(string(t.raw))
	return true
}

// reread ends the body where it was first in doubt, and reads the rest again.
func (p *Parser) reread() {
	b := &p.body
	tag, text, at, cut := b.tag, b.text.String(), b.doubtAt, b.text.cut
	b.text = buffer{}
	b.text.addAll(text[:at])
	rest := text[at:]
	closed := b.kind == data && strings.HasPrefix(strings.TrimLeft(rest, "< \t\r\n"), "/")
	p.endBody(!closed)
	if closed {
		p.settled = tag
	}
	var again lexer
	again.write(p, rest)
	again.flush(p)
	if cut {
		// What was cut off may have held stages.
		p.emit(StageTask, "", true)
	}
}

func (p *Parser) endBody(unclosed bool) {
	b := &p.body
	text := trim(b.text.String(), unclosed)
	if text == "" {
		text = b.fallback
	}
	if b.tag != think && (text != "" || !b.mayBeClosing) {
		p.emit(b.tag, text, unclosed || b.text.cut)
	}
	p.body = body{}
}
