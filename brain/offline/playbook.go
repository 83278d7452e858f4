package offline

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/tags"
)

// moreThanAValue finds a further demand in what a phrasing's last slot has swallowed.
var moreThanAValue = regexp.MustCompile(`(?i)\b(and|then|also|but|not|no|except|without|only|if|unless|or|with|at|before|after|today|tomorrow|twice)\b|[,;.!?]\s|n['’]t|[，；。不别和再并但]|然后|(\S+\s+){4}`)

// reuse names a playbook if the window is one message, worded as the playbook words it.
func (a *answer) reuse() bool {
	if len(a.Window) != 1 || a.Window[0].Role != brain.RoleUser {
		return false
	}
	text := strings.TrimSpace(a.Window[0].Text)
	for _, playbook := range a.Playbooks {
		for _, phrasing := range playbook.Phrasings() {
			if values := phrasing.Match(text); values != nil && !slices.ContainsFunc(slices.Collect(maps.Values(values)), moreThanAValue.MatchString) {
				args, _ := json.Marshal(values) // Strings always encode.
				a.object(tags.Intent, brain.Ruling{Relation: brain.New, Summary: clip(text, 160), Playbook: playbook.Name, Args: args})
				return true
			}
		}
	}
	return false
}
