package llm

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/brain"
)

// playbooks carries its own instructions, so that a request with none on offer pays no token for them.
func playbooks(p *prompt, r *brain.Request) {
	if len(r.Playbooks) == 0 {
		return
	}
	p.paragraph("Playbooks:")
	for _, playbook := range r.Playbooks {
		p.field("\n- ", playbook.Name, briefLimit)
		p.field(" ", playbook.Description, lineLimit)
		var params map[string]json.RawMessage
		_ = json.Unmarshal(playbook.Params, &params) // There may be none.
		for _, name := range slices.Sorted(maps.Keys(params)) {
			p.field("\n  arg ", name, nameLimit)
			p.field(" ", strings.ReplaceAll(strings.Trim(string(params[name]), "{}"), `"`, ""), lineLimit)
		}
	}
	p.write("\n", `If the user asks for just what one does, write only <intent>{"relation":"new","playbook":"NAME","args":{"ARG":"value"},"deep":false}</intent>. `,
		`Copy each value from the user's words, dates as YYYY-MM-DD; leave out what was not said. `,
		`"deep":true if more is asked. If it differs in any other way, name no playbook.`)
}
