package playbook

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/internal/validate"
)

// Header is what the fast brain is shown of a playbook.
func Header(p *blackboard.Playbook) brain.Playbook {
	header := brain.Playbook{Name: p.Name, Description: p.Description, Phrasings: func() []brain.Phrasing { return phrasings(p) }}
	if len(p.Params) > 0 {
		header.Params = encode(p.Params)
	}
	return header
}

// phrasings finds where the values stand in the playbook's requests: by its cases, or by a goal that reads like one.
func phrasings(p *blackboard.Playbook) (all []brain.Phrasing) {
	for _, c := range p.Cases {
		if runs(c) || c.Route == blackboard.RouteClarify {
			all = append(all, phrasingOf(p, c))
		}
	}
	for _, stage := range p.Stages {
		goal := brain.Phrasing(stage.Goal)
		if strings.Contains(stage.Goal, "${") && slices.ContainsFunc(p.Examples, func(text string) bool { return goal.Match(text) != nil }) {
			all = append(all, goal)
		}
	}
	for _, text := range p.Examples {
		all = append(all, brain.Phrasing(text))
	}
	return all
}

func phrasingOf(p *blackboard.Playbook, c blackboard.PlaybookCase) brain.Phrasing {
	text, args := c.Request, fieldsOf(c.Args)
	for _, name := range textsFirst(p) {
		u := newUtterance(text, time.Time{})
		if value := validate.Decode(args[name]); value != nil && u.claim(name, paramOf(p, name), value) {
			text = strings.Replace(u.rest(), valueMark, fmt.Sprintf("${%s}", name), 1)
		}
	}
	return brain.Phrasing(text)
}
