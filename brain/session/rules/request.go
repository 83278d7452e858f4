package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/internal/playbook"
)

const promptFacts = 24

// Request returns what a run's brain is told.
func Request(sessionID string, state *blackboard.State, run *blackboard.Run) *brain.Request {
	request := &brain.Request{
		Purpose: run.Purpose, SessionID: sessionID, Now: time.UnixMilli(int64(run.StartedAt)).In(zone(state.Setup.Profile.Timezone)),
		Language: cmp.Or(state.Turn.Language, "en"), Summary: state.Memory.Summary, Mode: run.Mode, Problems: run.Problems,
	}
	if run.Purpose == brain.Summarize {
		request.Talk = lines(between(state.Talk, 0, run.Through))
		return request
	}
	for _, note := range state.Notes {
		request.Notes = append(request.Notes, note.Speaker+": "+note.Text)
	}
	request.Intents = make([]brain.Intent, len(state.Intents))
	request.Window = lines(between(state.Unread, run.After, run.Through))
	for i, intent := range state.Intents {
		subject := intent.ID == run.IntentID && run.Purpose != brain.Think
		request.Intents[i] = describe(state, intent, subject)
		if run.Purpose == brain.Think && pending(intent) {
			request.Playbooks = append(request.Playbooks, playbook.Header(intent.Playbook.Pending))
		}
		if subject {
			request.Subject, request.Window = &request.Intents[i], last(intent.Brief.Request, intent.Brief.Latest)
		}
	}
	if run.Purpose == brain.Deep && request.Subject == nil { // It speculates.
		request.Subject = &brain.Intent{Status: string(blackboard.IntentActive), Planning: true, Request: request.Window}
	}
	facts := last(without(factsOf(state), func(fact blackboard.Fact) bool {
		return fact.Source == blackboard.SourceTask && fact.Trust == blackboard.Available // The stages show these.
	}), promptFacts)
	if task := state.Task(run.TaskID); task != nil {
		focus := describeStage(task, blackboard.MaxTextBytes/4)
		request.Focus, facts = &focus, chain(state, task)
	}
	for _, fact := range facts[:min(len(facts), promptFacts)] {
		name := fact.Key
		if owner := state.Intent(fact.IntentID); fact.IntentID != run.IntentID && owner != nil {
			name = owner.Ref() + "." + name
		}
		request.Facts = append(request.Facts, brain.Fact{Name: name, Text: fact.Text, Source: fact.Source, Trust: string(fact.Trust)})
	}
	request.Talk = without(lines(state.Talk), func(line brain.Line) bool {
		return line.ID != "" && slices.ContainsFunc(request.Window, func(other brain.Line) bool { return other.ID == line.ID })
	})
	return request
}

func lines(entries []*blackboard.Entry) []brain.Line {
	list := make([]brain.Line, len(entries))
	for i, entry := range entries {
		list[i] = entry.Line
	}
	return list
}

// describe gives the run's own subject in full, and other intents in brief.
func describe(state *blackboard.State, intent *blackboard.Intent, subject bool) brain.Intent {
	view := brain.Intent{
		ID: intent.ID, Ref: intent.Ref(), Summary: intent.Brief.Summary, Status: string(intent.Status),
		Planning: intent.Open && intent.Writer != "", Request: intent.Brief.Request,
	}
	limit := lineBytes
	if !subject {
		limit, view.Request = briefBytes, nil
		for _, line := range last(intent.Brief.Request, keptAmendments) {
			view.Request = append(view.Request, clipLine(line))
		}
	}
	for _, constraint := range constraintsOf(state, intent) {
		view.Constraints = append(view.Constraints, brain.Constraint{Ref: constraint.Ref, Text: constraint.Text, Hard: constraint.Hard})
	}
	if subject && intent.Plan != nil {
		parts := *intent.Plan
		parts.Context.Constraints, parts.Reviews, parts.Decisions, parts.FailedPaths = nil, nil, nil, nil
		view.Parts = string(encode(parts))
		for _, path := range last(intent.Plan.FailedPaths, keptAmendments) {
			view.FailedPaths = append(view.FailedPaths, path.Goal)
		}
	}
	for _, task := range graphOf(state, intent).inOrder() {
		if !task.Status.Revoked() {
			view.Stages = append(view.Stages, describeStage(task, limit))
		}
	}
	return view
}

func describeStage(task *blackboard.Task, limit int) brain.IssuedStage {
	stage := brain.IssuedStage{Stage: task.Spec.Stage, Status: task.Status}
	stage.After = task.Stage().After
	if task.Result != nil {
		stage.Result, stage.Output = clip(task.Result.FeedbackText, limit), clip(string(task.Result.Output), limit)
	}
	if task.Ask != nil && !task.Ask.Approval {
		stage.Question = clip(task.Ask.Text, limit)
	}
	return stage
}

// zone returns a profile's time zone, which was checked when the profile was set.
func zone(name string) *time.Location {
	location, err := time.LoadLocation(name)
	if err != nil {
		return time.UTC
	}
	return location
}
