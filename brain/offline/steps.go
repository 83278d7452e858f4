package offline

import (
	"fmt"
	"go/parser"
	"regexp"
	"strings"

	"golang.org/x/text/width"
)

// maxSteps keeps a plan within a session's limit on stages. The last step takes whatever is left.
const maxSteps = 32

var (
	// The first group always ends a step; the others do only before a verb or a condition.
	boundary = pattern(`(\n|[;；。]|,?\s+(?:and\s+)?(?:then|after that|afterwards)\b|[，,]?(?:然后|接着)|[，,](?:再|最后|还要|顺便|另外))|` +
		`[.!?]\s+|,\s+(?:and\s+)?|\s+and\s+|[，,、！？]|并且?|再`)
	listNumber = regexp.MustCompile(`^\s*\d{1,2}$`)
	pondering  = pattern(`^(?:(?:think about|figure out|work out|plan|decide) how (?:to|i (?:can|should))|how (?:do|can|should) i)\s+(.+)|` +
		`^(?:我?想想|想一想|想一下|考虑一?下?|规划一?下?|计划一?下?|看看)?我?(?:应?该)?(?:怎么样?|如何|怎样)(.{2,})`)
)

// split cuts a request into its steps and the conditions on them.
func split(text string) (steps, conditions []string) {
	take := func(part string) {
		part = bare(part)
		switch {
		case !word.MatchString(part) || smallTalk.MatchString(part):
		case condition.MatchString(part):
			conditions = append(conditions, part)
		default:
			steps = append(steps, expand(part)...)
		}
	}
	start := 0
	for _, at := range boundary.FindAllStringSubmatchIndex(text, 8*maxSteps) {
		next := text[at[1]:]
		ends := at[2] >= 0 || commands(next) || condition.MatchString(next)
		if ends && len(steps) < maxSteps && !listNumber.MatchString(text[start:at[0]]) {
			take(text[start:at[0]])
			start = at[1]
		}
	}
	take(text[start:])
	return steps, conditions
}

// expand turns "how to do X" into steps that work X out without doing it.
func expand(step string) []string {
	match := pondering.FindStringSubmatch(step)
	if match == nil {
		return []string{capitalize(step)}
	}
	forms := []string{"Take stock of what it takes to %s", "List the steps to %s, in order", "Pick the first small step to %s"}
	if match[2] != "" {
		forms = []string{"了解现状：%s涉及哪些东西，有什么限制", "列出%s的步骤，排好先后", "选出%s最容易开始的第一步"}
	}
	for i, form := range forms {
		forms[i] = fmt.Sprintf(form, match[1]+match[2])
	}
	return forms
}

var (
	sumQuestion = pattern(`^(?:what(?:'s| is)|how much is|calculate|compute|work out|计算一?下?|算一?[下算]?)[\s:]*|\s*(?:等于|是|=)\s*(?:多少|几)?$`)
	operators   = strings.NewReplacer("plus", "+", "minus", "-", "times", "*", "multiplied by", "*", "divided by", "/", "% of", " / 100 *",
		"加上", "+", "加", "+", "减去", "-", "减", "-", "乘以", "*", "乘", "*", "除以", "/", "×", "*", "x", "*", "÷", "/")
	thousands = regexp.MustCompile(`,(\d{3})`)
	sum       = regexp.MustCompile(`^[-( ]*[\d.]+[ )]*(?:[-+*/^%][-( ]*[\d.]+[ )]*)+$`)
	// dateOrPhone only looks like a sum.
	dateOrPhone = regexp.MustCompile(`^\d+(?:[-/]\d+)+$`)
)

// arithmetic returns the expression of a step that is plain arithmetic, or "".
func arithmetic(step string) string {
	if len(step) > 400 {
		return ""
	}
	step = strings.ToLower(width.Fold.String(bare(step)))
	expression := strings.TrimSpace(operators.Replace(thousands.ReplaceAllString(sumQuestion.ReplaceAllString(step, ""), "$1")))
	if !sum.MatchString(expression) || dateOrPhone.MatchString(step) {
		return ""
	}
	if _, err := parser.ParseExpr(expression); err != nil {
		return ""
	}
	return expression
}
