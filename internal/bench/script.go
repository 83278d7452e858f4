package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taskagent/task-agent/internal/testmodel"
)

const (
	bytesPerToken = 4
	// rulingTokens is where the intent tag closes in the 60 tokens of think.
	rulingTokens = 41
)

// script is what the model writes in one turn, token by token, and what the user should get of it.
type script struct {
	acknowledge, think, deep []string
	pace                     testmodel.Pace
	// request is the length of the user's message, in tokens.
	request int
	stages  int
	final   string
}

// prose is n tokens' worth of words.
func prose(n int) string {
	const words = "sort the books by size and put those that stay on the shelf by the window then wipe the desk "
	return strings.Repeat(words, n*bytesPerToken/len(words)+1)[:n*bytesPerToken-1] + "."
}

// cut splits text into exactly n tokens, so that tags fall across them.
func cut(n int, text string) []string {
	tokens := make([]string, n)
	for i := range tokens {
		tokens[i] = text[i*len(text)/n : (i+1)*len(text)/n]
	}
	return tokens
}

func tagged(n int, tag, body string) []string { return cut(n, "<"+tag+">"+body+"</"+tag+">") }

func ruling(relation string, deep bool) []string {
	return tagged(rulingTokens, "intent", fmt.Sprintf(`{"relation":%q,"summary":%q,"deep":%t}`, relation, prose(25), deep))
}

// stage takes 80 tokens. More is further fields, each with a comma before it.
func stage(number int, more string) []string {
	return tagged(80, "stage_task", fmt.Sprintf(`{"key":"s%d","goal":%q,"context_summary":%q,"constraints":[%q],"completion_criteria":[%q]%s}`,
		number, prose(15), prose(20), prose(8), prose(10), more))
}

// plan is the standard turn at size 1: streams of 15, 60 and 600 tokens, three stages of which the first closes at
// token 158, and a summary of 150. A larger size multiplies the request, the stages and the summary.
func plan(size int) *script {
	s := &script{
		acknowledge: cut(15, prose(15)),
		think:       slices.Concat(ruling("new", true), tagged(60-rulingTokens, "reply", prose(15))),
		request:     20 * size, stages: 3 * size, final: prose(150*size - 8),
	}
	for i := range s.stages {
		reasoning := [...]int{78, 66, 66}[i%3]
		s.deep = slices.Concat(s.deep, tagged(reasoning, "reasoning", prose(reasoning-6)), stage(i+1, ""))
	}
	s.deep = append(s.deep, tagged(150*size, "final_summary", s.final)...)
	return s
}

// answer is a turn that needs no plan.
func answer(tokens int) *script {
	s := plan(1)
	s.stages, s.final = 0, prose(tokens-4)
	s.think = slices.Concat(ruling("noop", false), tagged(tokens, "reply", s.final))
	return s
}

// backlog is a plan whose stages can all be claimed at once.
func backlog(stages int) *script {
	s := plan(1)
	s.deep, s.stages = nil, stages
	for i := range stages {
		s.deep = append(s.deep, stage(i+1, `,"after":[]`)...)
	}
	s.deep = append(s.deep, tagged(150, "final_summary", s.final)...)
	return s.atOnce()
}

// atOnce sends each stream as one token, for the turns that only fill a store.
func (s *script) atOnce() *script {
	for _, stream := range []*[]string{&s.acknowledge, &s.think, &s.deep} {
		*stream = []string{strings.Join(*stream, "")}
	}
	return s
}

// paced gives the script the standard pace, or ten times that in a quick run.
func (r *rig) paced(s *script) *script {
	s.pace = testmodel.Pace{FirstToken: 300 * time.Millisecond, TokensPerSecond: 100}
	if r.Quick {
		s.pace = testmodel.Pace{FirstToken: 30 * time.Millisecond, TokensPerSecond: 1000}
	}
	return s
}

// length is how long the model takes over a paced plan.
func (s *script) length() time.Duration {
	return 2*s.pace.FirstToken + time.Duration(float64(rulingTokens+len(s.deep)-2)/s.pace.TokensPerSecond*float64(time.Second))
}
