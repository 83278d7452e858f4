// Package offline is the planner that stands in when no model is configured. It follows rules of English and Chinese
// wording and knows nothing of the world, but it writes the same tags as a model.
package offline

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/taskagent/task-agent/brain"
)

// pieceBytes is about the size of a few of a model's tokens.
const pieceBytes = 16

type planner struct{}

// New returns the offline planner. It keeps no state, and serves as both the fast and the deep brain.
func New() brain.Brain { return planner{} }

func (planner) Stream(ctx context.Context, request *brain.Request) iter.Seq2[brain.Piece, error] {
	return func(yield func(brain.Piece, error) bool) {
		a := &answer{Request: request, piece: pieceBytes}
		text, err := a.respond()
		call := &brain.Call{Model: "offline"}
		for err == nil && text != "" {
			if err = ctx.Err(); err != nil {
				break
			}
			end := min(a.piece, len(text))
			for end < len(text) && !utf8.RuneStart(text[end]) {
				end++
			}
			if !yield(brain.Piece{Text: text[:end], Call: call}, nil) {
				return
			}
			text, call = text[end:], nil
		}
		if err != nil {
			yield(brain.Piece{Call: call}, err)
		}
	}
}

func (a *answer) respond() (string, error) {
	switch purpose, about := a.Purpose, a.Subject != nil; {
	case purpose == brain.Acknowledge:
		a.acknowledge()
	case purpose == brain.Think:
		a.think()
	case purpose == brain.Summarize:
		a.summarize()
	case purpose == brain.Deep && about:
		a.deep()
	case purpose == brain.Report && about:
		a.report()
	case purpose == brain.Review || purpose == brain.Diagnose:
		a.out.WriteString("{}") // It has no opinion, and code goes on without one.
	default:
		// Made-up verdicts would pass for checks that were never made.
		return "", &brain.Fault{Cause: brain.CauseRejected, Detail: fmt.Sprintf("the offline planner cannot answer this %s call", purpose)}
	}
	return a.out.String(), nil
}

// answer is the text being written for one request. All of it goes through its methods, so that no quoted text can
// forge a tag or a stage.
type answer struct {
	*brain.Request
	out strings.Builder
	// piece is how many bytes go out at a time.
	piece int
}

var defuse = strings.NewReplacer("<", "＜", "{", "｛", "}", "｝")

func (a *answer) plain(text string) { a.out.WriteString(defuse.Replace(text)) }

// data keeps the braces of JSON, which between backticks is only text.
func (a *answer) data(text string) {
	if strings.Contains(text, "{") && !strings.ContainsAny(text, "<`") && strings.Count(a.out.String(), "`")%2 == 0 && json.Valid([]byte(text)) {
		a.out.WriteString("`" + text + "`")
		return
	}
	a.plain(text)
}

func (a *answer) prose(tag, text string) {
	fmt.Fprintf(&a.out, "<%s>%s</%[1]s>\n", tag, defuse.Replace(text))
}

func (a *answer) object(tag string, value any) {
	// Marshal escapes "<", and cannot fail on rulings and stages.
	encoded, _ := json.Marshal(value)
	fmt.Fprintf(&a.out, "<%s>%s</%[1]s>\n", tag, encoded)
}

// in returns the wording in the user's language.
func (a *answer) in(english, chinese string) string {
	if a.Language == "zh" {
		return chinese
	}
	return english
}

// clip shortens text to one line of at most limit runes.
func clip(text string, limit int) string {
	text = strings.Join(strings.Fields(text), " ")
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return string([]rune(text)[:limit-1]) + "…"
}
