package contract

import (
	"cmp"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
)

// CompareDue is the order of a queue: by score, then session, then item.
func CompareDue(a, b blackboard.Due) int {
	if a.Score != b.Score {
		return cmp.Compare(a.Score, b.Score)
	}
	return cmp.Or(strings.Compare(a.Session, b.Session), strings.Compare(a.Item, b.Item))
}

// Clamp narrows a range to the scores that exist, and says whether it can still select anything.
func Clamp(r *blackboard.Range) bool {
	r.Min, r.Max = max(r.Min, 0), min(r.Max, blackboard.MaxScore)
	return r.Min <= r.Max && r.Limit > 0
}
