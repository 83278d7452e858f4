package llm

import "github.com/taskagent/task-agent/brain"

const (
	actionsBudget = 6000
	partsLimit    = 6000
)

func facts(p *prompt, r *brain.Request) {
	if len(r.Facts) > 0 {
		p.paragraph("Facts:")
	}
	for _, fact := range r.Facts {
		p.field("\n- ", fact.Name, briefLimit)
		p.write(" (from the ", fact.Source, ", ", fact.Trust, ") ")
		p.quote(fact.Text, lineLimit/2)
	}
}

func actions(p *prompt, r *brain.Request) {
	if len(r.Actions) == 0 {
		return
	}
	p.paragraph(`Actions. A stage that names one as "action" runs it with exactly its "args". ` +
		`An arg can be "${stages.KEY.output.FIELD}" for an earlier stage's result. ` +
		`If an arg must first be found or composed, give only a goal: an agent then chooses the calls.`)
	for _, action := range r.Actions {
		p.field("\n- ", action.Name, briefLimit)
		p.field(" ", action.Description, briefLimit)
		p.field(" args: ", string(action.Args), 2*share(actionsBudget, len(r.Actions)))
	}
}

func parts(p *prompt, r *brain.Request) {
	if r.Subject == nil {
		return
	}
	if r.Subject.Parts != "" {
		p.paragraph("The plan's parts: ")
		p.quote(r.Subject.Parts, partsLimit)
	}
	p.list("Ways that have failed:", r.Subject.FailedPaths, mostListed, briefLimit)
}

// focus is the stage being judged, with as much of its result as a judgement needs.
func focus(p *prompt, r *brain.Request) {
	if r.Focus == nil {
		return
	}
	p.paragraph("The stage to judge:")
	p.stage(*r.Focus, lineLimit, resultsBudget/2)
	p.field(" action: ", r.Focus.Action, nameLimit)
	p.field(" args: ", string(r.Focus.Args), lineLimit)
	p.field(" output: ", r.Focus.Output, resultsBudget)
}

func criteria(p *prompt, r *brain.Request) { p.list("Criteria:", r.Problems, mostListed, lineLimit) }
