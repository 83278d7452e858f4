package offline

import (
	"regexp"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/brain"
)

// plan is what the user's words come to. It is worked out afresh from them for every call.
type plan struct {
	steps, conditions []string
}

// planOf reads an intent's request and then each amendment. It leaves out those meant for another of the intents,
// which came in the same window.
func planOf(intent *brain.Intent, intents []brain.Intent) plan {
	var others []plan
	for i := range intents {
		if intents[i].ID != intent.ID {
			others = append(others, planOf(&intents[i], nil))
		}
	}
	var p plan
	for _, line := range intent.Request {
		if line.Role == brain.RoleSystem {
			continue
		}
		for _, m := range understand(line.Text) {
			p.take(m, others)
		}
	}
	if len(p.steps) == 0 && len(intent.Stages) == 0 {
		p.add(intent.Summary)
	}
	return p
}

func (p *plan) take(m meaning, others []plan) {
	switch m.act {
	case stopping:
		*p = plan{}
	case requesting, adding:
		p.add(m.text)
	case changing, dropping:
		if p.edit(m) {
			return
		}
		for _, other := range slices.Backward(others) {
			if edited := other.clone(); edited.edit(m) {
				if len(p.steps) == 0 && m.act == changing {
					// A change to finished work asks for the changed steps alone.
					p.steps = slices.DeleteFunc(edited.steps, func(step string) bool { return slices.Contains(other.steps, step) })
				}
				return
			}
		}
		if m.standalone || len(p.steps) == 0 {
			p.add(m.text)
		} else {
			p.conditions = append(p.conditions, bare(m.text))
		}
	default:
	}
}

func (p plan) clone() plan { return plan{slices.Clone(p.steps), slices.Clone(p.conditions)} }

func (p *plan) add(text string) {
	steps, conditions := split(text)
	p.steps, p.conditions = append(p.steps, steps...), append(p.conditions, conditions...)
	if len(p.steps) > maxSteps {
		p.steps = append(p.steps[:maxSteps-1], strings.Join(p.steps[maxSteps-1:], "; "))
	}
}

var (
	wholeThing = pattern(`\b(?:trip|plan|task|job|thing)\b|行程|旅行|计划|任务`)
	// leadIn stands before the thing that is changed: "fly to" in "fly to Rome instead of Paris".
	leadIn = pattern(`^(?:.*\b(?:to|in|at|on|for|it)\s+|(?:` + englishVerbs + `)\s+|预订|[去订买到用])?(?:(?:an?|the|my)\s+)?`)
	// aspect names a side of the work rather than words in it.
	aspect = pattern(`^(?:it|that|date|day|time|destination|city|place|number|日期|时间|目的地|地点|城市|数量|它)?$`)
	// kinds find what a change that names nothing old must mean. The group is the value.
	kinds = []struct{ value, within *regexp.Regexp }{
		{pattern(`^` + day + `$`), pattern(`(` + day + `)`)},
		{pattern(`^` + clock + `$`), pattern(`(` + clock + `)`)},
		{pattern(`^\d+$`), pattern(`(\d+)`)},
		{regexp.MustCompile(`^` + name + `$`), regexp.MustCompile(`\b(?:to|in) (` + name + `)`)},
		{pattern(`^\p{Han}{2,5}$`), pattern(`[去到飞](\p{Han}{2,5}?)(?:的|玩|旅|出差|$)`)},
	}
)

const (
	day   = `(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|today|tomorrow|[今明后]天|(?:周|星期)[一二三四五六日天])`
	clock = `(?:\d{1,2}(?::\d\d)? ?[ap]m|\d{1,2}:\d\d|[\d一二两三四五六七八九十]{1,3}点半?)`
	name  = `\p{Lu}\pL+(?: \p{Lu}\pL+)*`
)

// edit applies a change or a drop, and reports whether it fits this plan.
func (p *plan) edit(m meaning) bool {
	if m.act == dropping {
		return p.drop(m.old)
	}
	old, replacement := cut(leadIn, m.old), cut(leadIn, m.replacement)
	if !aspect.MatchString(old) {
		return p.swap(old, replacement)
	}
	if m.old == "" && commands(m.replacement) && !isChinese(m.replacement) {
		if i := p.closest(m.replacement); i >= 0 {
			p.steps[i] = capitalize(m.replacement)
			return true
		}
	}
	for _, kind := range kinds {
		if !kind.value.MatchString(replacement) {
			continue
		}
		for _, step := range p.steps {
			if found := kind.within.FindStringSubmatch(step); found != nil {
				return p.swap(found[1], replacement)
			}
		}
		break
	}
	return false
}

func (p *plan) swap(old, replacement string) bool {
	source := regexp.QuoteMeta(clip(old, 200))
	if !isChinese(old) {
		source = `(?:^|[^\p{Latin}\d])(` + source + `)(?:$|[^\p{Latin}\d])`
	} else {
		source = `(` + source + `)`
	}
	// Text that is not UTF-8 does not compile, and is in no step.
	target, err := regexp.Compile("(?i)" + source)
	found := false
	for _, texts := range [][]string{p.steps, p.conditions} {
		for i := 0; err == nil && i < len(texts); i++ {
			if at := target.FindStringSubmatchIndex(texts[i]); at != nil {
				texts[i], found = texts[i][:at[2]]+replacement+texts[i][at[3]:], true
			}
		}
	}
	return found
}

func (p *plan) drop(what string) bool {
	words := keywords(wholeThing.ReplaceAllString(what, " "))
	before := len(p.steps)
	p.steps = slices.DeleteFunc(p.steps, func(step string) bool {
		count := shared(words, step)
		// Chinese has no word boundaries, so some of its pairs straddle two words.
		return count > 0 && (count == len(words) || isChinese(what) && 2*count >= len(words))
	})
	dropped := len(p.steps) < before
	if dropped && wholeThing.MatchString(what) {
		p.steps = nil
	}
	return dropped
}

// closest returns the index of the step that has most in common with text, or -1.
func (p *plan) closest(text string) int {
	words, best, most := keywords(text), -1, 0
	for i, step := range p.steps {
		if count := shared(words, step); count > most {
			best, most = i, count
		}
	}
	return best
}
