package playbook

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/taskagent/task-agent/internal/retrieval"
)

// valueMark stands where the user gave a value.
const valueMark = "\uFFFC"

type role uint8

const (
	plainWord role = iota
	valueWord
	// A negation can turn the sense of the whole request. So can a condition, or a word that makes it a question.
	negation
	condition
	// A particular is a number, a time or a unit: no other word means the same.
	particular
	filler
	joint
)

var roles = func() map[string]role {
	byWord := map[string]role{}
	for kind, words := range map[role]string{
		filler: `a an the i me my we us our you your it its this that these those is are am be been do does have
			can could would will shall should may to of in on at for from with by about as into up out there here s i'd i'm i've i'll it's
			let let's please pls kindly just now quickly thanks thank hi hello hey ok okay help want need needs like get give go some so
			what what's 请 帮 我 你 您 的 了 吧 吗 呢 啊 把 给 一下 一个 是 在 要 想 麻烦 谢谢 你好`,
		joint: `, . ; : ! ? 。 、 & + — and also then plus afterwards 并且 并 然后 还有 另外 顺便 以及 和 再`,
		negation: `no not never none nothing neither nor without except excluding avoid skip omit stop cancel undo cannot dont
			forget nevermind 算了
			不 别 勿 没 无 未 除了 禁止 取消 nicht kein keine pas sin nunca не`,
		condition: `but only if unless until when once before after first instead or rather than either whether
			did was were has had already why how actually wait meant correction
			但 只 仅 如果 除非 之前 之后 先 或`,
		particular: `today tonight tomorrow yesterday later next last every each all half twice double again daily weekly monthly
			morning afternoon evening noon night monday tuesday wednesday thursday friday saturday sunday two three four five six seven eight
			nine ten eleven twelve twenty thirty forty fifty hundred thousand million k m % percent cent cents euro euros eur pound pounds gbp
			yen yuan dollar dollars usd $ € £ ¥ 今天 明天 后天 昨天 上周 下周 每 半 两 二 三 四 五 六 七 八 九 十 百 千 万`,
	} {
		for word := range strings.FieldsSeq(words) {
			byWord[word] = kind
		}
	}
	return byWord
}()

var tokenPattern = regexp.MustCompile(`算了|一下|一个|麻烦|谢谢|你好|并且|然后|还有|另外|顺便|以及|除了|禁止|取消|如果|除非|之[前后]|[今明后昨]天|[上下]周|` +
	`[\p{Han}\p{Hiragana}\p{Katakana}]|\d+(?:[.,]\d+)*|[^\P{L}\p{Han}\p{Hiragana}\p{Katakana}]+(?:'[A-Za-z]+)?|[,.;:!?。、&+—\n%\p{Sc}\p{So}]`)

type word struct {
	// text is as written, and stem is what words are compared by.
	text, stem string
	role       role
	// name is true for a capital in the middle of a sentence.
	name bool
}

// clauses cuts text at stops and conjunctions, and leaves out the words that carry no demand.
func clauses(text string) (all [][]word) {
	var clause []word
	opening := true
	for _, token := range tokenPattern.FindAllString(strings.ReplaceAll(norm.NFKC.String(text), "’", "'")+"\n", -1) {
		lower := strings.ToLower(token)
		initial, _ := utf8.DecodeRuneInString(token)
		w := word{text: token, stem: lower, role: roles[lower], name: !opening && unicode.IsUpper(initial)}
		opening = strings.Contains(".!?。:\n", token)
		switch {
		case token == valueMark:
			w.role = valueWord
		case token == "\n":
			w.role = joint
		case unicode.IsDigit(initial):
			w.role = particular
		case strings.HasSuffix(lower, "n't") || lower == "cannot" || lower == "dont":
			w.role, w.stem = negation, "not"
		case strings.HasPrefix(lower, "dollar") || lower == "usd":
			w.stem = "$"
		case w.role == plainWord:
			w.stem = retrieval.Stem(lower)
		}
		if w.role == joint && clause != nil {
			all, clause = append(all, clause), nil
		} else if w.role != joint && w.role != filler {
			clause = append(clause, w)
		}
	}
	return all
}

// opposites are small words that mostly carry no demand, but turn a deed round when one stands for the other.
var opposites = [][2]string{{"on", "off"}, {"in", "out"}, {"up", "down"}, {"to", "from"}, {"with", "without"}}

// tokensOf holds every word of a text in lower case, the small ones too.
func tokensOf(text string) wordSet {
	set := wordSet{}
	for _, token := range tokenPattern.FindAllString(strings.ToLower(strings.ReplaceAll(text, "’", "'")), -1) {
		set[strings.TrimSuffix(token, "'s")] = true
	}
	return set
}

type wordSet map[string]bool

// keyOf ties a negation to what it denies, so that an example's "not arrived" does not excuse "not refund".
func keyOf(clause []word, i int) string {
	if clause[i].role == negation && i+1 < len(clause) {
		return clause[i].stem + " " + clause[i+1].stem
	}
	return clause[i].stem
}

func (set wordSet) add(text string) wordSet {
	for _, clause := range clauses(text) {
		for i, w := range clause {
			if w.role != valueWord {
				set[keyOf(clause, i)] = true
			}
		}
	}
	return set
}

func (set wordSet) shared(other wordSet) (count int) {
	for key := range set {
		if other[key] {
			count++
		}
	}
	return count
}
