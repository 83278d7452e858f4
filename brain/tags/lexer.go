package tags

// maxTag bounds how long text waits to find out whether it is a tag.
const maxTag = 1024

// token is one known tag. Its slices are valid only during the call that receives it.
type token struct {
	tag            string
	closing, empty bool
	raw            []byte
	// value is the first attribute's value.
	value []byte
	// spliced says that the text before it ends in what could be the start of a tag.
	spliced bool
}

type lexState uint8

const (
	inText lexState = iota
	beforeName
	inName
	beforeAttribute
	inAttribute
	beforeEquals
	beforeValue
	inQuotedValue
	inBareValue
	afterSlash
)

// lexer splits bytes into known tags and text, with no regard to context. An attribute needs its "=", so that
// "a < goal and b > c" is text.
type lexer struct {
	state      lexState
	token      token
	name       []byte
	quote      byte
	attributes int
}

func (l *lexer) write(p *Parser, text string) {
	for i := range len(text) {
		c := text[i]
		started := l.state != inText
		if started {
			if c != '<' && len(l.token.raw) < maxTag && l.accept(c) {
				l.token.raw = append(l.token.raw, c)
				if l.state == inText {
					p.onTag(&l.token)
				}
				continue
			}
			l.flush(p)
		}
		if c != '<' {
			p.onText(c)
			continue
		}
		l.state, l.name, l.attributes = beforeName, l.name[:0], 0
		l.token = token{raw: append(l.token.raw[:0], c), value: l.token.value[:0], spliced: started}
	}
}

// flush passes on as text what did not become a tag.
func (l *lexer) flush(p *Parser) {
	if l.state == inText {
		return
	}
	l.state = inText
	for _, c := range l.token.raw {
		p.onText(c)
	}
}

// end settles the last bytes of the stream: a tag that lacks only its end is no text.
func (l *lexer) end(p *Parser) {
	glued := l.state != inText && len(l.token.raw) > 1 && !isSpace(l.token.raw[1])
	if glued && (l.token.closing || l.token.tag != "" && l.attributes == 0) {
		l.state = inText
	}
	l.flush(p)
}

// accept reports whether c continues the tag. The state is inText once the tag is whole.
func (l *lexer) accept(c byte) bool {
	switch l.state {
	case beforeName:
		if c == '/' && !l.token.closing {
			l.token.closing = true
			return true
		}
		return isSpace(c) || l.extendName(c)
	case inName:
		if l.token.tag == "" && (c == '_' || c == '-' || c == ' ') {
			return true
		}
		return l.extendName(c) || l.token.tag != "" && l.delimit(c)
	case beforeAttribute:
		if isLetter(c) {
			l.attributes++
			return l.move(inAttribute)
		}
		return l.delimit(c)
	case inAttribute, beforeEquals:
		if c == '=' {
			return l.move(beforeValue)
		}
		if isSpace(c) {
			return l.move(beforeEquals)
		}
		return l.state == inAttribute && (isLetter(c) || c == '_' || c == '-' || c == ':' || '0' <= c && c <= '9')
	case beforeValue:
		if c == '"' || c == '\'' {
			l.quote = c
			return l.move(inQuotedValue)
		}
		return isSpace(c) || l.move(inBareValue) && l.accept(c)
	case inQuotedValue:
		if c == l.quote {
			return l.move(beforeAttribute)
		}
		return c != '\n' && l.extendValue(c)
	case inBareValue:
		return l.delimit(c) || l.extendValue(c)
	default:
		return isSpace(c) || c == '>' && l.move(inText)
	}
}

func (l *lexer) move(state lexState) bool {
	l.state = state
	return true
}

func (l *lexer) delimit(c byte) bool {
	if c == '/' {
		l.token.empty = true
		return l.move(afterSlash)
	}
	return c == '>' && l.move(inText) || isSpace(c) && l.move(beforeAttribute)
}

func (l *lexer) extendName(c byte) bool {
	if !isLetter(c) {
		return false
	}
	l.name = append(l.name, c|0x20)
	tag, known := spellings[string(l.name)]
	l.token.tag = tag
	return known && l.move(inName)
}

func (l *lexer) extendValue(c byte) bool {
	if l.attributes == 1 {
		l.token.value = append(l.token.value, c)
	}
	return true
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }
