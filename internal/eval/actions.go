package eval

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/handoff"
)

// scoreActions reads the facts that the bundled worker sends as action_info. Another agent's details count as a
// call's arguments, and as its output.
func (s *scorer) scoreActions() {
	for _, t := range s.tasks.all {
		if t.Status == handoff.Completed || t.failed {
			s.count("task_success", t.Status == handoff.Completed)
		}
		reported, made, seen := map[string]bool{}, map[string]bool{}, map[string]bool{}
		calls := 0
		for _, action := range t.actions {
			details := gjson.ParseBytes(action.Details)
			// A heartbeat may be sent twice.
			if details.Get("id").Exists() && !isNew(reported, details.Raw) {
				continue
			}
			calls++
			s.count("think_no_repeat", isNew(made, action.ActionName+" "+cmp.Or(details.Get("args").Raw, details.Raw)))
			fault := details.Get("error")
			kind, failed := fault.Get("kind").Str, fault.Type != gjson.Null
			s.count("action_valid", kind != "unknown_tool" && kind != "bad_arguments" && kind != "denied")
			if s.count("action_success", !failed); !failed {
				s.count("observation_new", isNew(seen, cmp.Or(details.Get("digest").Str, action.ActionName+" "+details.Raw)))
			}
		}
		if calls > 0 {
			s.add("calls_per_task", float64(calls))
		}
	}
}

func isNew(set map[string]bool, key string) bool {
	known := set[key]
	set[key] = true
	return !known
}
