package playbook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/internal/validate"
)

// param is the part of a parameter's schema that code reads itself.
type param struct {
	Type        any             `json:"type"`
	Format      string          `json:"format"`
	Description string          `json:"description"`
	Enum        []any           `json:"enum"`
	Default     json.RawMessage `json:"default"`
}

func paramOf(p *blackboard.Playbook, name string) (read param) {
	_ = json.Unmarshal(p.Params[name], &read) // A schema may also be a bare true.
	return read
}

func (p param) numeric() bool { return p.Type == "number" || p.Type == "integer" }

// open reports whether any word could be a value.
func (p param) open() bool { return !p.numeric() && p.Type != "boolean" && p.Enum == nil }

func checkValue(p *blackboard.Playbook, name string, value json.RawMessage) error {
	if err := validate.Args(p.Params[name], value); err != nil {
		return errors.New(name + strings.TrimPrefix(err.Error(), "args"))
	}
	return nil
}

// mend puts right what is only a matter of form: a number in quotes, an enum's case, a date left as the user said it.
func (p param) mend(value any, now time.Time) any {
	text, isText := value.(string)
	if !isText {
		if number, ok := numberOf(value); ok && p.Type == "string" {
			return strconv.FormatFloat(number, 'f', -1, 64)
		}
		return value
	}
	text = strings.TrimSpace(text)
	if found := numbersIn(text); p.numeric() && len(found) == 1 && strings.Trim(text[:found[0].from]+text[found[0].to:], "$€£¥ ") == "" {
		return found[0].value
	}
	for _, option := range p.Enum {
		if name, ok := option.(string); ok && strings.EqualFold(spaced(name), spaced(text)) {
			return name
		}
	}
	for days := -7; days <= 7 && p.Format == "date"; days++ {
		if day := now.AddDate(0, 0, days); slices.Contains(spellDate(day, now), strings.ToLower(text)) {
			return day.Format(time.DateOnly)
		}
	}
	return text
}

var spaced = strings.NewReplacer("_", " ", "-", " ").Replace

func numberOf(value any) (float64, bool) {
	if whole, ok := value.(int); ok {
		return float64(whole), true
	}
	number, ok := value.(float64)
	return number, ok
}

// utterance is what the user said, with the bytes that values account for.
type utterance struct {
	text    string
	claimed []bool
	now     time.Time
}

func newUtterance(text string, now time.Time) *utterance {
	text = norm.NFKC.String(strings.ReplaceAll(text, valueMark, " "))
	return &utterance{text: text, claimed: make([]bool, len(text)), now: now}
}

// claim reports whether the user said a value, and marks where.
func (u *utterance) claim(name string, p param, value any) bool {
	switch value := value.(type) {
	case string:
		if day, err := time.Parse(time.DateOnly, value); err == nil {
			return u.claimAny(spellDate(day, u.now)...)
		}
		if p.Format == "date" {
			return false // Words that name no single day are a doubt, not a fault to reject the request for.
		}
		if p.Enum != nil {
			return u.claimAny(value, spaced(value))
		}
		return u.claimAny(value)
	case bool:
		denied := u.find("no "+spaced(name), "not "+spaced(name), "without "+spaced(name))
		if value {
			return denied == nil && u.claimAny(spaced(name))
		}
		return u.mark(denied)
	case []any:
		return len(value) > 0 && !slices.ContainsFunc(value, func(item any) bool { return !u.claim(name, param{}, item) })
	case map[string]any:
		return len(value) > 0 && !slices.ContainsFunc(slices.Sorted(maps.Keys(value)), func(key string) bool { return !u.claim(key, param{}, value[key]) })
	}
	wanted, ok := numberOf(value)
	// Each mention gives one value, and the 100 of "T-100" gives none.
	for _, number := range numbersIn(u.text) {
		if ok && number.value == wanted && !u.claimed[number.from] {
			return u.mark([]span{number.span})
		}
	}
	return false
}

type span struct{ from, to int }

func (u *utterance) claimAny(spellings ...string) bool { return u.mark(u.find(spellings...)) }

func (u *utterance) mark(spans []span) bool {
	for _, at := range spans {
		for i := at.from; i < at.to; i++ {
			u.claimed[i] = true
		}
	}
	return len(spans) > 0
}

// find locates phrases as whole words, whatever their case and spacing.
func (u *utterance) find(phrases ...string) (spans []span) {
	for _, phrase := range phrases {
		fields := strings.Fields(regexp.QuoteMeta(norm.NFKC.String(phrase)))
		pattern, err := regexp.Compile(`(?i)` + strings.Join(fields, `\s+`))
		if err != nil || len(fields) == 0 {
			continue
		}
		for _, at := range pattern.FindAllStringIndex(u.text, -1) {
			if !midWord(u.text, at[0]) && !midWord(u.text, at[1]) {
				spans = append(spans, span{at[0], at[1]})
			}
		}
	}
	return spans
}

// midWord reports whether a cut would split a word, or a name such as T-100, 12.50 or ann@example.com.
func midWord(text string, at int) bool {
	const joiners = "-_./@"
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	if strings.ContainsRune(joiners, before) {
		before, _ = utf8.DecodeLastRuneInString(text[:at-1])
	} else if strings.ContainsRune(joiners, after) {
		after, _ = utf8.DecodeRuneInString(text[at+1:])
	}
	return spacedScript(before) && spacedScript(after)
}

func spacedScript(r rune) bool {
	return unicode.IsDigit(r) || unicode.IsLetter(r) && !unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Hangul)
}

// rest is the text with a mark in place of each value.
func (u *utterance) rest() string {
	var rest strings.Builder
	for i := range len(u.text) {
		if !u.claimed[i] {
			rest.WriteByte(u.text[i])
		} else if i == 0 || !u.claimed[i-1] {
			rest.WriteString(valueMark)
		}
	}
	return rest.String()
}

type number struct {
	span
	value float64
}

var (
	numberWords   = strings.Fields("zero one two three four five six seven eight nine ten eleven twelve")
	numberPattern = regexp.MustCompile(`(?i)(?:\B-)?(?:\B\.\d+|(?:\d{1,3}(?:,\d{3})+\b|\d+)(?:\.\d+)?)|\b(?:` + strings.Join(numberWords, "|") + `)\b`)
)

func numbersIn(text string) (found []number) {
	for _, at := range numberPattern.FindAllStringIndex(text, -1) {
		written := text[at[0]:at[1]]
		value, err := strconv.ParseFloat(strings.ReplaceAll(written, ",", ""), 64)
		if err != nil {
			value = float64(slices.Index(numberWords, strings.ToLower(written)))
		}
		// Beyond 2^53 a float would change the digits.
		if !midWord(text, at[0]) && max(value, -value) < 1<<53 {
			found = append(found, number{span{at[0], at[1]}, value})
		}
	}
	return found
}

// spellDate lists the ways to name a day that can mean no other, as seen from now.
func spellDate(day, now time.Time) []string {
	midnight := func(t time.Time) time.Time { return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC) }
	ahead := int(midnight(day).Sub(midnight(now)).Hours() / 24)
	weekday, inChinese := day.Weekday().String(), string([]rune("日一二三四五六")[day.Weekday()])
	layouts := []string{time.DateOnly, "2006/1/2", "2006年1月2日", "January 2, 2006", "January 2 2006", "2 January 2006"}
	spellings := map[int][]string{
		-2: {"day before yesterday", "前天"}, -1: {"yesterday", "昨天"}, 0: {"today", "tonight", "今天"},
		1: {"tomorrow", "明天"}, 2: {"day after tomorrow", "后天"},
	}[ahead]
	if ahead > -183 && ahead < 183 {
		layouts = append(layouts, "January 2", "Jan 2", "2 January", "2 Jan", "1月2日", "1月2号")
		ordinal := fmt.Sprint(day.Day(), cmp.Or(map[int]string{1: "st", 21: "st", 31: "st", 2: "nd", 22: "nd", 3: "rd", 23: "rd"}[day.Day()], "th"))
		spellings = append(spellings, day.Month().String()+" "+ordinal, ordinal+" of "+day.Month().String())
	}
	switch {
	case ahead >= 1 && ahead < 7: // Today's own name can mean today or a week on.
		spellings = append(spellings, weekday, "周"+inChinese, "星期"+inChinese)
	case ahead >= -7 && ahead <= -1:
		spellings = append(spellings, "last "+weekday)
	}
	if ahead > 1 {
		spellings = append(spellings, fmt.Sprintf("in %d days", ahead), fmt.Sprintf("%d天后", ahead))
	}
	for _, layout := range layouts {
		spellings = append(spellings, day.Format(layout))
	}
	for i := range spellings {
		spellings[i] = strings.ToLower(spellings[i])
	}
	return spellings
}
