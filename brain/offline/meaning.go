package offline

import (
	"regexp"
	"slices"
	"strings"
)

// act is what a message does, judged from its words alone.
type act int

const (
	chatting act = iota
	// agreeing is a bare yes or no.
	agreeing
	asking
	askingStatus
	stopping
	requesting
	adding
	changing
	dropping
)

type meaning struct {
	act  act
	text string
	// old is what is changed or dropped, if the message names it, and replacement what a change puts there.
	old, replacement string
	// standalone says that the message is a request of its own if it fits no work in hand: "cancel my gym membership".
	standalone bool
}

var (
	clause = regexp.MustCompile(`[^,.!?;\n，。！？；]+`)
	stop   = pattern(`^(?:(?:no|wait|now|i said)\s+)*(?:(?:(?:stop|cancel|abort|halt|quit|forget(?: about)?|scrap|drop)` +
		`(?:\s+(?:it|that|this|all|everything|of (?:it|that)|now|right now|immediately|working|planning|booking|doing (?:it|that|this)|what you're doing|` +
		`(?:the|that|this|my|all)(?: the| my| whole)? (?:thing|plan|task|job|work|request|trip|booking)s?))*\s*)+|never ?mind(?: that)?|` +
		`call it off|(?:don't|do not) (?:bother|do (?:it|that|this))|that's enough|i don't (?:want|need) (?:it|that|this|to go)(?: any ?more)?|` +
		`(?:快|都|全部|全都|马上|立刻|那就|还是)*(?:停(?:止|下来?|一下)?|暂停|取消掉?|算了|(?:不用|不要|不必|别)(?:再|继续)?[做弄搞干订买去]?了|不[做弄订买去]了|别继续)+` +
		`(?:全部|所有|这个|当前)?(?:任务|计划)?[了吧啊]*)$`)
	status = pattern(`^(?:how(?:'s| is| are) (?:it|that|things|everything|(?:the|my) .{1,40}) (?:going|coming(?: along)?)|how far (?:along )?are (?:you|we)|` +
		`(?:(?:what(?:'s| is)|give me|show(?: me)?) (?:the |an? |your )?|any )?(?:status|progress|updates?|news)(?: update| (?:on|of) .*)?|` +
		`(?:are (?:you|we)|is (?:it|that|the .{1,40})) (?:done|finished|ready)(?: yet)?|done yet|where are we|what(?:'s| is) (?:left|happening|going on)|what are you doing)$|` +
		`^(?:现在|目前)?(?:进度|进展|状态)(?:如何|怎么?样|呢)?了?$|^.{0,12}(?:怎么?样了|到哪.{0,3}了|(?:好|完|完成)了[吗没]有?|还要多久)[呢啊]?$`)
	smallTalk = pattern(`^(?:(?:hi|hello|hey)(?: there)?|good (?:morning|afternoon|evening|night|job)|thanks?(?: you)?(?: a lot| so much| very much)?|` +
		`bye|goodbye|great|cool|nice|perfect|how are you|who are you|what can you do|help|(?:don't|do not) stop|keep going|go on|carry on|continue|wait|hold on|(?:that's|looks) (?:great|good|perfect)|` +
		`你好[啊呀]?|您好|嗨|在吗|早上好|晚上好|晚安|谢谢你?|多谢|辛苦了|再见|太好了|不错|哈+|你是谁|你能做什么|别停|不要停|继续|等等|等一下)$`)
	yesOrNo  = pattern(`^(?:yes|yeah|yep|no|nope|ok(?:ay)?|sure|fine|go ahead|sounds good|好的?|是的?|对|嗯+|行|可以|不|不是|不行|没问题)$`)
	question = pattern(`^(?:what|who|why|where|which|how)\b|^(?:when|is|are|does|did) .*\?$|^do (?:you|i|we)\b|(?:[吗呢]|什么|多少|是谁|哪里)[?？]?$|^(?:为什么|什么是)`)
	addition = pattern(`^(?:and|also|plus|then|after that)\b|^(?:please|can you|could you) also\b|\b(?:too|as well)[.!]?$|^(?:再|还要|还有|另外|顺便|然后|加上)`)

	drops = []*regexp.Regexp{
		pattern(`^(?P<standalone>cancel|stop|remove|取消|停止)\s*(?P<old>[^,，]+)$`),
		pattern(`^(?:skip|forget(?: about)?|never ?mind|no need (?:to|for)|i don't need|don't|do not)\s+(?P<old>[^,]+)$`),
		pattern(`^(?:不用|不要|不必|别)再?(?P<old>[^墅人的，,][^，,]*?)了?$`),
		pattern(`^(?P<old>[^，,]{1,20}?)就?(?:(?:不用|不要|别|不).?了|取消掉?)$`),
	}
	stopAnd = pattern(`^((?:please )?(?:stop|cancel)(?: it| that| everything)?) and `)
	// correcting opens a change that names only the new thing: "No, Rome".
	correcting = pattern(`^(?:actually\b|no,)`)
	// errand is a "stop" that means a visit.
	errand  = pattern(`^stop (?:by|at|in|off|over|for|to)\b`)
	changes = []*regexp.Regexp{
		pattern(`^instead of (?P<old>[^,]+),\s*(?P<new>.+)$`),
		pattern(`^(?P<new>.+?),? (?:instead of|rather than) (?P<old>.+)$`),
		pattern(`^(?:make (?:it|that)|(?:change|switch|move)(?: it| that)? to|i meant?) (?P<new>.+?)(?:,? not (?P<old>.+)| instead)?$`),
		pattern(`^(?P<standalone>change|switch|replace|swap|move) (?:.*?from )?(?P<old>.+?) (?:to|with|for) (?P<new>.+)$`),
		pattern(`^not (?P<old>.+?)(?:,? but|,) (?P<new>.+)$`),
		pattern(`^(?P<new>[^,]+), not (?P<old>.+)$`),
		pattern(`^(?P<new>.+?),? instead$`),
		pattern(`^(?:不是|不要|不|别)(?P<old>[^，,]+?)了?[，,]\s*(?:而?是|要|[改换][成为到]?)?(?P<new>.+)$`),
		pattern(`^(?:还是)?(?P<standalone>把)?(?P<old>.*?)[，,]?(?:[改换][成为到去]|改[订用])(?P<new>.+)$`),
		pattern(`^还是(?P<new>.+)$`),
	}
)

// understand reads one message. It gives two meanings for a stop or a status question that is followed by something else.
func understand(message string) []meaning {
	message = stopAnd.ReplaceAllString(strings.TrimSpace(strings.ReplaceAll(message, "’", "'")), "$1, ")
	clauses := clause.FindAllStringIndex(message, 8*maxSteps)
	for i, clause := range slices.Backward(clauses) {
		words := cut(filler, strings.TrimSpace(message[clause[0]:clause[1]]))
		// "…, then stop" is a step.
		if i > 0 && addition.MatchString(words) || !stop.MatchString(bare(words)) {
			continue
		}
		rest := classify(strings.TrimLeft(message[clause[1]:], punctuation))
		switch {
		case rest.act == changing && !commands(rest.replacement), rest.act == changing && rest.old != "":
			return []meaning{rest}
		case rest.act == changing:
			return []meaning{{act: stopping}, {act: requesting, text: rest.replacement}}
		case rest.act == requesting && commands(rest.text):
			return []meaning{{act: stopping}, rest}
		}
		return []meaning{{act: stopping}}
	}
	if len(clauses) > 1 && status.MatchString(bare(message[clauses[0][0]:clauses[0][1]])) {
		return []meaning{{act: askingStatus}, classify(strings.TrimLeft(message[clauses[0][1]:], punctuation))}
	}
	return []meaning{classify(message)}
}

func classify(message string) meaning {
	text := cut(filler, message)
	core := bare(text)
	m := meaning{text: text}
	switch {
	case yesOrNo.MatchString(core), core == "" && yesOrNo.MatchString(bare(message)):
		m.act = agreeing
	case !word.MatchString(core), smallTalk.MatchString(core):
		m.act = chatting
	case status.MatchString(core):
		m.act = askingStatus
	case m.match(changes, core):
		m.act = changing
	case correcting.MatchString(message) && len(strings.Fields(cut(leadIn, core))) == 1 && !isChinese(core):
		m.act, m.replacement = changing, cut(leadIn, core)
		if commands(core) && !strings.Contains(core, " to ") {
			m.act = requesting
		}
	case !errand.MatchString(core) && m.match(drops, core):
		m.act = dropping
	case addition.MatchString(text) && !question.MatchString(core):
		m.act = adding
	case question.MatchString(text) && !commands(text) && !pondering.MatchString(core) && !hasSum(text):
		m.act = asking
	default:
		m.act = requesting
	}
	return m
}

func hasSum(text string) bool {
	steps, _ := split(text)
	return len(steps) > 0 && arithmetic(steps[0]) != ""
}

// match fills m from the named groups of the first form that fits.
func (m *meaning) match(forms []*regexp.Regexp, text string) bool {
	for _, form := range forms {
		groups := form.FindStringSubmatch(text)
		if groups == nil {
			continue
		}
		group := func(name string) string {
			if i := form.SubexpIndex(name); i > 0 {
				return bare(groups[i])
			}
			return ""
		}
		m.old, m.replacement, m.standalone = group("old"), group("new"), group("standalone") != ""
		return true
	}
	return false
}
