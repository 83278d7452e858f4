package playbook

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/validate"
)

// maxReworded is how many words of the nearest example a request may put in other words.
const maxReworded = 3

var (
	binding = regexp.MustCompile(`\$\{[^}]*\}`)
	// andMe finds a further demand that may have no word of its own, as in "to Alice and me".
	andMe = regexp.MustCompile(`(?i)(?:\b(?:and|also|then|plus)\b|&)[^,.;!?\n]*\b(?:me|us)\b|\b(?:to|for) (?:me|us) (?:and\b|&)`)
)

// wording is how a playbook speaks of its job.
type wording struct {
	// own holds the words that cannot be an example's value: those of its description, parameters and goals.
	own wordSet
	// asked holds those of them that a request can use to deny or limit; a goal's "never" excuses none.
	asked wordSet
	// values holds the words known to be values, of enums and cases. names are the capitals of examples.
	values, names wordSet
	// fixed are the names that are written into the playbook, rather than being parameters.
	fixed []word
	// leads are the first words of its description and requests, which mostly name the deed.
	leads    wordSet
	examples []example
	// text is its description and requests.
	text string
	// risky says that the work is of high risk, so that no word may be reworded.
	risky bool
}

type example struct {
	words   wordSet
	clauses int
}

func wordingOf(p *blackboard.Playbook) *wording {
	w := &wording{asked: wordSet{}.add(spaced(p.Name)).add(p.Description), own: wordSet{}, values: wordSet{}, names: wordSet{}, leads: wordSet{}}
	w.text, w.risky = binding.ReplaceAllString(strings.Join(append(requestsOf(p), p.Description), "\n"), valueMark), p.Risk == handoff.RiskHigh
	var written strings.Builder
	written.WriteString(p.Description)
	for _, stage := range p.Stages {
		w.risky = w.risky || stage.Risk == handoff.RiskHigh
		written.WriteString("\n" + binding.ReplaceAllString(stage.Goal, valueMark))
	}
	for name := range p.Params {
		param := paramOf(p, name)
		w.own.add(spaced(name)).add(param.Description)
		for _, option := range param.Enum {
			w.values.add(spaced(fmt.Sprint(option)))
		}
	}
	maps.Copy(w.own.add(written.String()), w.asked)
	for _, text := range requestsOf(p) {
		text = binding.ReplaceAllString(text, valueMark)
		parts := clauses(text)
		w.examples = append(w.examples, example{wordSet{}.add(text), len(parts)})
		for _, word := range slices.Concat(parts...) {
			w.names[word.stem] = w.names[word.stem] || word.name
		}
		if w.asked.add(text); len(p.Params) == 0 || strings.Contains(text, valueMark) {
			w.own.add(text)
		}
	}
	for _, text := range append(requestsOf(p), p.Description) {
		if words := slices.Concat(clauses(binding.ReplaceAllString(text, ""))...); len(words) > 0 {
			w.leads[words[0].stem] = true
		}
	}
	for _, c := range p.Cases {
		if runs(c) {
			w.own.add(binding.ReplaceAllString(string(phrasingOf(p, c)), valueMark))
		}
		for _, value := range fieldsOf(c.Args) {
			if text, ok := validate.Decode(value).(string); ok && runs(c) && len(strings.Fields(text)) <= 2 {
				w.values.add(text)
			}
		}
	}
	for _, word := range slices.Concat(clauses(written.String())...) {
		if word.name && len(w.examples) > 0 && w.inExamples(word.stem) == len(w.examples) {
			w.fixed = append(w.fixed, word)
		}
	}
	return w
}

func runs(c blackboard.PlaybookCase) bool {
	return c.Route == "" || c.Route == blackboard.RouteReuse || c.Route == blackboard.RouteHybrid
}

// requestsOf lists the requests that the playbook is meant for.
func requestsOf(p *blackboard.Playbook) []string {
	requests := slices.Clone(p.Examples)
	for _, c := range p.Cases {
		if runs(c) && !slices.Contains(requests, c.Request) {
			requests = append(requests, c.Request)
		}
	}
	return requests
}

func (w *wording) inExamples(key string) (count int) {
	for _, e := range w.examples {
		if e.words[key] {
			count++
		}
	}
	return count
}

func (w *wording) nearest(said wordSet) (nearest example) {
	best := 0.0
	for _, e := range w.examples {
		shared := said.shared(e.words)
		if likeness := float64(shared) / float64(len(e.words)+len(said)-shared); likeness > best {
			best, nearest = likeness, e
		}
	}
	return nearest
}

// turned returns a small word that makes the request the reverse of the playbook's deed, or a question about it.
func (w *wording) turned(request string) string {
	said, own := tokensOf(request), tokensOf(w.text)
	for _, pair := range opposites {
		for i, word := range pair {
			if said[word] && !own[word] && own[pair[1-i]] {
				return word
			}
		}
	}
	if said["what"] && !own["what"] {
		return "what"
	}
	return ""
}

// account looks for words of the request that neither the playbook nor the values explain. It returns why the
// playbook must not run at all, or else how many further demands follow the one that it serves. unfilled says that a
// parameter has no value from the user although any word could be one, so that no stray word may be passed over.
// defaulted says that a default stands in, whose value a reworded word might have been meant to change.
func (w *wording) account(u *utterance, unfilled, defaulted bool) (objection string, extras int) {
	if word := w.turned(u.rest()); word != "" {
		return fmt.Sprintf("%q may change what is asked", word), 0
	}
	said, parts := wordSet{}.add(u.text), clauses(u.rest())
	nearest := w.nearest(said)
	for _, name := range w.fixed {
		if !said[name.stem] {
			return fmt.Sprintf("the playbook is about %q, and the request is not", name.text), 0
		}
	}
	known := func(word word, main bool) bool {
		switch seen := w.inExamples(word.stem); {
		case word.role == valueWord || word.role == negation || w.own[word.stem] && !w.values[word.stem]:
			return true
		case w.values[word.stem]:
			return w.own[word.stem] && seen == len(w.examples)
		case w.names[word.stem] || unicode.IsDigit(rune(word.stem[0])):
			return false
		case unfilled:
			return seen > 1 || seen > 0 && word.stem == "$"
		default:
			return seen > 0 && main || nearest.words[word.stem] && len(parts) <= nearest.clauses || seen > 1 && 2*seen > len(w.examples)
		}
	}
	main, best := 0, 0
	for at, clause := range parts {
		score := 0
		for i, word := range clause {
			if (word.role == negation || word.role == condition) && !w.asked[keyOf(clause, i)] {
				return fmt.Sprintf("%q may change what is asked", word.text), 0
			}
			if known(word, true) {
				score++
			}
		}
		if score > best {
			main, best = at, score
		}
	}
	// Rewording puts one word in the place of another. A word that takes the place of none adds something, and one
	// that takes the place of the deed may be another deed.
	rest := wordSet{}.add(u.rest())
	spare := len(nearest.words) - rest.shared(nearest.words) - max(len(said)-len(rest), strings.Count(u.rest(), valueMark))
	if spare = min(spare, maxReworded); unfilled || defaulted || w.risky || rest.shared(w.leads) == 0 {
		spare = 0
	}
	for at, clause := range parts {
		stray := slices.DeleteFunc(slices.Clone(clause), func(word word) bool { return known(word, at == main) })
		irreplaceable := func(word word) bool {
			return word.role != plainWord || word.name || w.values[word.stem] || w.names[word.stem]
		}
		// What follows a value qualifies it ("75 pesos"), and a later number, time or unit may correct it.
		firstValue := slices.IndexFunc(clause, func(word word) bool { return word.role == valueWord })
		qualifies := func(word word) bool { return firstValue >= 0 && slices.Contains(clause[firstValue:], word) }
		corrects := func(word word) bool { return word.role == particular }
		switch {
		case len(stray) == 0:
		case at > main && !slices.ContainsFunc(stray, corrects):
			extras++
		case at != main || len(stray) > spare || slices.ContainsFunc(stray, irreplaceable) || slices.ContainsFunc(stray, qualifies):
			return fmt.Sprintf("nothing in the playbook accounts for %q", stray[max(slices.IndexFunc(stray, irreplaceable), 0)].text), 0
		}
	}
	if andMe.MatchString(u.rest()) && !andMe.MatchString(w.text) {
		extras = max(extras, 1)
	}
	return "", extras
}
