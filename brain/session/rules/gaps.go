package rules

import (
	"slices"
	"strconv"

	"github.com/taskagent/task-agent/blackboard"
)

// gapFor returns the gap that a stage with this key fills, or nil. When a run has only gaps to fill, a new key
// fills the first whose own key was unreadable.
func (g graph) gapFor(key string) *blackboard.Gap {
	draft := g.intent.Draft
	at := g.gap(key)
	if at < 0 && draft.Repairing {
		at = slices.IndexFunc(draft.Gaps, func(gap blackboard.Gap) bool {
			return gap.Twin == key || gap.Unnamed && g.byKey[key] == nil && !slices.Contains(draft.Seen, gap.Key)
		})
	}
	if at < 0 {
		return nil
	}
	gap := draft.Gaps[at]
	return &gap
}

// refuse leaves a gap where a stage could not be taken. It goes back to the model when the run ends.
func (s *step) refuse(intent *blackboard.Intent, gap blackboard.Gap) {
	draft, g := &intent.Draft, s.graph(intent)
	gap.Reason = clip(gap.Reason, lineBytes)
	s.record(blackboard.RecordRefused, blackboard.TextRecord{IntentID: intent.ID, Kind: gap.Key, Text: gap.Reason})
	taken := g.byKey[gap.Key]
	if blackboard.CheckName("", gap.Key, true) != nil || slices.Contains(draft.Seen, gap.Key) && g.gap(gap.Key) < 0 {
		gap.Key = ""
	} else if taken != nil && taken.Announced && !draft.Revising && g.gap(gap.Key) < 0 {
		return // A botched repeat of a stage that stands.
	}
	if open := g.gapFor(gap.Key); open != nil {
		open.Reason, open.Twin = gap.Reason, gap.Twin
		draft.Gaps = slices.Clone(draft.Gaps)
		draft.Gaps[g.gap(open.Key)] = *open
		draft.Seen = with(draft.Seen, open.Key)
		if draft.Revising {
			draft.Previous = open.Key
		}
		return
	}
	if !s.roomForStage(g) {
		return
	}
	intent.Stages++
	gap.Index, gap.Previous = intent.Stages, draft.Previous
	if gap.Key == "" {
		gap.Key, gap.Unnamed = "refused-"+strconv.Itoa(gap.Index), true
	}
	draft.Gaps, draft.Seen, draft.Previous = with(draft.Gaps, gap), with(draft.Seen, gap.Key), gap.Key
}
