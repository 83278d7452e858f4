package worker

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/handoff"
)

var (
	//go:embed prompts/act.md
	actPrompt string
	//go:embed prompts/verify.md
	verifyPrompt string
	//go:embed prompts/supervise.md
	supervisePrompt string
)

const (
	inputsBytes   = 20 << 10
	evidenceBytes = 12 << 10
)

// brief is the task as a model reads it. It is JSON so that no text in it can pass for structure.
type brief struct {
	Goal        string         `json:"goal"`
	Context     string         `json:"context,omitempty"`
	Constraints []string       `json:"constraints,omitempty"`
	Criteria    []string       `json:"completion_criteria,omitempty"`
	Clarified   *clarification `json:"clarified_by_user,omitempty"`
	Suggested   *handoff.Call  `json:"suggested_call,omitempty"`
	Inputs      []input        `json:"earlier_stages,omitempty"`
	Warnings    []string       `json:"warnings,omitempty"`
	Date        string         `json:"date_utc,omitempty"`
}

type input struct {
	Key    string          `json:"key"`
	Report string          `json:"report,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
	// Evidence is what a stage of this agent saw, since its report may say no more than "done".
	Evidence []observation `json:"evidence,omitempty"`
}

// evidenceOf gives as many of the latest calls that worked as fit in room bytes.
func evidenceOf(facts []Fact, room int) (seen []observation) {
	asJSON := func(excerpt string) json.RawMessage {
		if json.Valid([]byte(excerpt)) {
			return json.RawMessage(excerpt)
		}
		return encode(excerpt)
	}
	for _, fact := range slices.Backward(facts) {
		if fact.Error != nil {
			continue
		}
		call := observation{Tool: fact.Tool, Args: asJSON(fact.Args), Output: asJSON(fact.Evidence)}
		if room -= len(encode(call)); room < 0 {
			break
		}
		seen = append(seen, call)
	}
	slices.Reverse(seen)
	return seen
}

func (t *task) brief(inputBytes int) brief {
	card := t.claim.Handoff.Task
	b := brief{Goal: card.Goal, Context: card.ContextSummary, Constraints: card.Constraints, Criteria: card.CompletionCriteria, Clarified: t.progress.Clarified}
	if created := t.claim.Handoff.Dispatch.CreatedAt; created > 0 {
		b.Date = time.Unix(int64(created), 0).UTC().Format(time.DateOnly)
	}
	if stage := t.claim.Stage; stage.Action != "" {
		b.Suggested = &handoff.Call{Action: stage.Action, Args: stage.Args}
	}
	for _, earlier := range t.claim.Inputs {
		share := max(excerptBytes, inputBytes/len(t.claim.Inputs))
		given := input{Key: earlier.Key, Report: clip(earlier.FeedbackText, share)}
		if own := new(Output); json.Unmarshal(earlier.Output, own) != nil || own.Result != earlier.FeedbackText {
			given.Output = fit(earlier.Output, share)
			given.Report = clip(earlier.FeedbackText, max(excerptBytes, min(noteBytes, share-len(given.Output))))
		} else {
			given.Evidence = evidenceOf(own.Facts, share-len(given.Report))
		}
		b.Inputs = append(b.Inputs, given)
	}
	if t.progress.foreign {
		b.Warnings = append(b.Warnings, "Another agent worked on this task before. Check what it did before you change anything.")
	}
	if replaced := t.claim.Replaces; len(replaced) > 0 {
		b.Warnings = append(b.Warnings, "The last go at this stage ended with: "+clip(replaced[len(replaced)-1].FeedbackText, noteBytes))
	}
	for _, effect := range t.inherited[max(0, len(t.inherited)-reportedFacts):] {
		b.Warnings = append(b.Warnings, "In an earlier go. "+effect.String())
	}
	for _, late := range t.lease.Facts() {
		b.Warnings = append(b.Warnings, fmt.Sprintf("An earlier attempt reported %s: %s", late.Outcome, clip(late.FeedbackText, noteBytes)))
	}
	return b
}

// conversation is rebuilt from the saved turns, so a successor's prompt is the one its predecessor would have sent.
func (t *task) conversation(th *thread) []model.Message {
	instructions, task := actPrompt, t.brief(inputsBytes)
	if th.delegation != nil {
		instructions += "\n" + th.delegation.instructions
		task = brief{Goal: th.goal, Constraints: task.Constraints, Date: task.Date}
	}
	messages := []model.Message{model.System(instructions), model.User("Do this task:\n" + string(encode(task)))}
	for _, turn := range *th.turns {
		var calls []model.ToolCall
		var results []model.Message
		for _, s := range turn.Steps {
			// Some servers refuse a history with arguments that are not JSON.
			args := s.Args
			if !json.Valid([]byte(args)) {
				args = "{}"
			}
			calls = append(calls, model.ToolCall{ID: s.CallID, Name: s.Tool, Arguments: args, Extra: s.Extra})
			results = append(results, model.ToolResult(s.CallID, string(encode(s.observation(observationBytes)))))
		}
		messages = append(append(messages, model.Assistant(turn.Text, calls...)), results...)
		if turn.Rejection != "" {
			messages = append(messages, model.User("A check sent that result back, for this reason: "+string(encode(turn.Rejection))+
				"\nWork out what went wrong and put it right with the tools, or give up. Do not repeat what is already done."))
		}
	}
	return messages
}

type observation struct {
	Tool   string          `json:"tool,omitempty"`
	Args   json.RawMessage `json:"args,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
	Error  *ToolError      `json:"error,omitempty"`
}

func (s *step) observation(limit int) observation {
	return observation{Output: fit(s.Output, limit), Error: s.Error}
}

// dossier is what verifier and supervisor read: the task, the evidence, and the subject to judge.
func (t *task) dossier(label string, subject any) string {
	var done []*step
	for s := range t.steps {
		if s.State == finished {
			done = append(done, s)
		}
	}
	evidence := []observation{}
	for _, s := range done {
		share := max(excerptBytes, evidenceBytes/len(done))
		seen := s.observation(share)
		if seen.Tool = s.Tool; json.Valid([]byte(s.Args)) {
			seen.Args = fit(json.RawMessage(s.Args), share)
		}
		evidence = append(evidence, seen)
	}
	return fmt.Sprintf("task: %s\nevidence: %s\n%s: %s", encode(t.brief(evidenceBytes)), encode(evidence), label, encode(subject))
}
