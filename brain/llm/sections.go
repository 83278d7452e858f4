package llm

import (
	"slices"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
)

// Limits are in bytes. A limit bounds one text, and a budget is shared by the texts of a section.
const (
	nameLimit    = 80
	briefLimit   = 300
	lineLimit    = 1000
	summaryLimit = 3000

	talkBudget     = 6000
	condenseBudget = 16000
	eventsBudget   = 6000
	overviewBudget = 4000
	resultsBudget  = 8000

	mostListed = 16
	mostTalk   = 24
)

const active = "active"

// constraints are the subject's, or with no subject those of all live intents. None is left out.
func constraints(p *prompt, r *brain.Request) {
	headed := false
	for _, intent := range r.Intents {
		if r.Subject == nil && intent.Status == active || isSubject(r, intent) {
			for _, constraint := range intent.Constraints {
				if !headed {
					p.paragraph("Constraints:")
					headed = true
				}
				p.field("\n- "+constraint.Ref+" of "+intent.Ref+" ", constraint.Text, lineLimit)
				if !constraint.Hard {
					p.write(" (soft)")
				}
			}
		}
	}
}

func isSubject(r *brain.Request, intent brain.Intent) bool {
	return r.Subject != nil && r.Subject.ID == intent.ID
}

// intents gives an overview of all intents but the subject.
func intents(p *prompt, r *brain.Request) {
	others := slices.DeleteFunc(slices.Clone(r.Intents), func(intent brain.Intent) bool { return isSubject(r, intent) })
	if len(others) == 0 {
		return
	}
	stages := 0
	for i := range others {
		others[i].Stages = worthShowing(others[i].Stages, max(3*mostListed/len(others), 2))
		stages += len(others[i].Stages)
	}
	p.paragraph("Intents:")
	for _, intent := range others {
		p.write("\n", intent.Ref, " (", intent.Status)
		if intent.Planning {
			p.write(", being planned")
		}
		p.write(") ")
		p.quote(intent.Summary, briefLimit)
		for _, stage := range intent.Stages {
			p.stage(stage, min(share(overviewBudget, stages), briefLimit), min(share(overviewBudget, stages), lineLimit))
		}
	}
}

// worthShowing keeps the open questions, and about most stages around the point that the work has reached.
func worthShowing(stages []brain.IssuedStage, most int) (kept []brain.IssuedStage) {
	reached := slices.IndexFunc(stages, func(s brain.IssuedStage) bool { return s.Status != handoff.Completed })
	if reached < 0 {
		reached = len(stages)
	}
	first := min(reached-most/2, len(stages)-most)
	for i, stage := range stages {
		if i >= first && i < max(first, 0)+most || stage.Question != "" {
			kept = append(kept, stage)
		}
	}
	return kept
}

func (p *prompt) stage(stage brain.IssuedStage, goalLimit, resultLimit int) {
	p.write("\n- stage ")
	p.quote(stage.Key, briefLimit)
	p.write(" (", string(stage.Status), ") ")
	p.quote(stage.Goal, goalLimit)
	p.field(" result: ", stage.Result, resultLimit)
	p.field(" open question: ", stage.Question, lineLimit)
}

// subject gives the user's own words whole, and every issued stage, since a later run refers to them by key.
func subject(p *prompt, r *brain.Request) {
	var intent brain.Intent
	if r.Subject != nil {
		intent = *r.Subject
	}
	p.paragraph("Request:")
	asked := slices.Clone(intent.Request)
	for _, line := range r.Window {
		if !slices.Contains(intent.Request, line) {
			asked = append(asked, line)
		}
	}
	p.lines(asked)
	p.field("\nGoal: ", intent.Summary, lineLimit)
	if len(intent.Stages) > 0 {
		p.paragraph("Issued stages:")
	}
	limit := share(resultsBudget, len(intent.Stages))
	for _, stage := range intent.Stages {
		p.stage(stage, min(limit, lineLimit), limit)
		p.field(" output: ", stage.Output, limit)
		if r.Mode != brain.Revise && r.Purpose != brain.Review && r.Purpose != brain.Diagnose {
			continue
		}
		p.field(" action: ", stage.Action, nameLimit)
		p.field(" args: ", string(stage.Args), min(limit, lineLimit))
		for _, key := range latest(stage.After, mostListed) {
			p.field(" after ", key, briefLimit)
		}
	}
}

func summary(p *prompt, r *brain.Request) {
	if r.Summary != "" {
		p.paragraph("Earlier summary:\n")
		p.quote(r.Summary, summaryLimit)
	}
}

func (p *prompt) conversation(lines []brain.Line, limit int) {
	if len(lines) > 0 {
		p.paragraph("Conversation:")
	}
	for _, line := range lines {
		p.line(line, limit)
	}
}

// talk gives each line the same limit however many there are, so that a new line leaves the cached ones as they were.
func talk(p *prompt, r *brain.Request) {
	lines := latest(r.Talk, mostTalk)
	first, size := len(lines), 0
	for first > 0 && size < talkBudget {
		first--
		size += min(len(lines[first].Text), lineLimit)
	}
	p.conversation(lines[first:], lineLimit)
}

func lastExchange(p *prompt, r *brain.Request) { p.conversation(latest(r.Talk, 2), briefLimit) }

// wholeTalk leaves no line out, since what a summary misses is forgotten.
func wholeTalk(p *prompt, r *brain.Request) {
	p.conversation(r.Talk, max(share(condenseBudget, len(r.Talk)), lineLimit))
}

func notes(p *prompt, r *brain.Request) { p.list("Notes:", r.Notes, mostListed, lineLimit/2) }

func problems(p *prompt, r *brain.Request) {
	p.list("Problems to put right:", r.Problems, mostListed, lineLimit)
}

func clock(p *prompt, r *brain.Request) {
	if !r.Now.IsZero() {
		p.paragraph(r.Now.Format("Now: Monday 2006-01-02 15:04 -07:00"))
	}
}

func window(p *prompt, r *brain.Request) {
	p.paragraph("New:")
	p.lines(r.Window)
}

// openQuestions stands beside the window, where a small model heeds it, and costs nothing with no question open.
func openQuestions(p *prompt, r *brain.Request) {
	for _, intent := range r.Intents {
		for _, stage := range intent.Stages {
			if stage.Question != "" {
				p.paragraph("If the user answers the open question ")
				p.quote(stage.Question, nameLimit)
				p.field(`, write <intent>{"relation":"noop","target":"`+intent.Ref+`","answers":`, stage.Key, briefLimit)
				p.write("}</intent>")
			}
		}
	}
}

// lines writes a user's words whole, and other events within their budget.
func (p *prompt) lines(lines []brain.Line) {
	for _, line := range lines {
		if line.Role == brain.RoleUser {
			p.line(line, whole)
		} else {
			p.line(line, share(eventsBudget, len(lines)))
		}
	}
}

// mode does not mention "redo": a small model then sets it on every stage. It learns of it from a refusal.
func mode(p *prompt, r *brain.Request) {
	switch {
	case r.Mode == brain.Revise:
		p.paragraph(`Revise: later words win. Write a <stage_task> for each stage that must change, and one that tries another way for a failed stage. ` +
			`Write <keep>key</keep> for each other stage that still holds; unfinished ones left out are dropped. Never repeat completed work. ` +
			`End with a <final_summary> of what you will do.`)
	case r.Mode == brain.Continue:
		p.paragraph("Continue: the plan is unfinished. Write only the stages that are missing or were refused, " +
			"never an issued one, then a <final_summary> of all that you will do.")
	case r.Subject != nil && len(r.Subject.Stages) > 0:
		p.paragraph("The issued stages are under way. Write only the stages that follow them, then a <final_summary> of what you will do.")
	default:
		p.paragraph(`Write the stages that it needs, no two with one key, and "risk":"high" on any that books or pays. ` +
			`Then the summary, in the future tense: nothing is done yet.`)
	}
}
