package offline

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

func pattern(source string) *regexp.Regexp { return regexp.MustCompile("(?is)" + source) }

const (
	englishVerbs = `add|archive|arrange|ask|book|bring|build|buy|calculate|call|cancel|change|charge|check|choose|clean|clear|` +
		`close|collect|compare|compute|confirm|cook|copy|create|delete|deploy|do|download|draft|drive|drop|edit|email|empty|` +
		`feed|fetch|fill|find|finish|fix|fly|fold|get|give|go|install|invite|list|lock|look|mail|make|message|mop|move|notify|` +
		`open|order|organi[sz]e|pack|pay|pick|plan|post|prepare|print|publish|put|read|remind|remove|rename|rent|reply|research|` +
		`reserve|return|review|run|save|schedule|search|sell|send|set|share|sort|start|stop|submit|summari[sz]e|sweep|take|tell|` +
		`test|text|tidy|transfer|translate|turn|update|upload|use|vacuum|visit|walk|wash|water|wipe|write`
	chineseVerbs = `预订|预定|预约|整理|收拾|打扫|安排|准备|提醒|通知|告诉|联系|计算|检查|确认|搜索|比较|总结|翻译|删除|保存|取消|` +
		`[把给去订定买卖查找写发打做洗扫拖擦倒浇喂取送寄租叫关开读看算付转带拿放收叠煮]`
	punctuation = " \t\r\n.,!?;:~…。，！？；：、～"
)

var (
	verb = pattern(`^(?:(?:` + englishVerbs + `)\b|` + chineseVerbs + `)`)
	// filler opens a message without adding to it.
	filler = pattern(`^(?:(?:actually|oh|ah|um+|hmm+|well|wait|sorry|ok(?:ay)?|no|hey|hi|hello|thanks|thank you|on second thoughts?)\s*[,.!，]+\s*|` +
		`(?:actually|oh|hey|ok(?:ay)?|no wait|change of plans?)\b[\s,:]*|(?:你好|您好|谢谢|好的|好|嗯|哦|对了|等等|等一下|不对|不好意思|不)[，,。！!\s]+|其实)+`)
	// courtesy wraps a request.
	courtesy = pattern(`^(?:(?:please|kindly|just|(?:can|could|would|will) you|i(?:'d| would) like(?: you)? to|i (?:want|need)(?: you)? to|` +
		`help me(?: to)?|let's|(?:don't|do not) forget(?: to)?|remember to)\b[\s,]*|请你?|麻烦你?|(?:你?能不能|你?可以|你?能)?(?:帮我|帮忙)|我想要|我要|别忘了|不要忘了|不要忘记|别忘记|记得)+`)
	// sequence puts a step in order.
	sequence = pattern(`^(?:(?:and|then|also|first|next|finally|lastly|after that|afterwards|plus)\b[\s,]*|` +
		`(?:首先|先|然后|接着|之后|最后|再|并且|还要|还有|另外|顺便|同时)[，,]?|(?:[-*•]|\d{1,2}[.)])\s+|\d{1,2}、)+`)
	trailer   = pattern(`(?:[\s,]+(?:please|too|as well|for me|thanks|thank you)|[，,]?(?:谢谢|好吗|可以吗)|吧)$`)
	condition = pattern(`^(?:(?:(?:my |the )?budget|keep it|make sure|under|only|no more than|at most|without|don't|do not|never|it must|it should|i prefer)\b|` +
		`预算|不要|不能|不超过|别[^墅人的]|必须|最好|只要|注意)`)
)

// bare takes the politeness and the linking words from around a phrase.
func bare(text string) string {
	// Wrappers nest, as in "and please also", but not deeply.
	for range 3 {
		text = strings.TrimLeft(text, " \t\r\n,，")
		text = cut(courtesy, cut(sequence, text))
		text = trailer.ReplaceAllString(strings.TrimRight(text, punctuation), "")
	}
	return strings.TrimSpace(text)
}

// cut takes a match of an anchored pattern from the front of text.
func cut(prefix *regexp.Regexp, text string) string { return text[len(prefix.FindString(text)):] }

// head is enough of text to tell how it begins.
func head(text string) string { return text[:min(len(text), 96)] }

func commands(text string) bool { return verb.MatchString(bare(head(text))) }

func isChinese(text string) bool { return strings.ContainsFunc(text, isHan) }

func isHan(r rune) bool { return unicode.Is(unicode.Han, r) }

func capitalize(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 || !commands(text) {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

var (
	word       = regexp.MustCompile(`\p{Han}+|[^\p{Han}\PL]+|\d+`)
	emptyWords = pattern(`\b(?:a|an|the|my|our|to|for|of|in|on|at|and|it|that|this|me|about|any ?more|step|part|bookings?|reservations?)\b|` +
		`这个|那个|[的了吧我]`)
)

// keywords are the stems of the words that say what a phrase is about; in Chinese, its pairs of characters.
func keywords(text string) []string {
	var found []string
	for _, w := range word.FindAllString(emptyWords.ReplaceAllString(strings.ToLower(clip(text, 300)), " "), -1) {
		runes := []rune(w)
		if !isChinese(w) || len(runes) == 1 {
			found = append(found, strings.TrimSuffix(strings.TrimSuffix(w, "s"), "ing"))
			continue
		}
		for i := 1; i < len(runes); i++ {
			found = append(found, string(runes[i-1:i+1]))
		}
	}
	return found
}

// shared counts the words that text has too.
func shared(words []string, text string) int {
	others, count := keywords(text), 0
	for _, w := range words {
		if slices.Contains(others, w) || isChinese(w) && strings.Contains(text, w) {
			count++
		}
	}
	return count
}
