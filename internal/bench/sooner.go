package bench

import (
	"context"
	"slices"

	"github.com/taskagent/task-agent/brain"
)

// sooner compares the ways to get the first action out. They differ by hundreds of milliseconds, so one turn each
// is enough, and they run side by side.
func (r *rig) sooner(ctx context.Context) error {
	early := plan(1)
	early.think = slices.Concat(ruling("new", true), stage(1, ""), early.think[rulingTokens:])
	ways := []struct {
		name, speculate string
		plan            *script
	}{{"default", "false", plan(1)}, {"speculation", "true", plan(1)}, {"stage from think", "false", early}}
	return repeat(ctx, len(ways), len(ways), func(i int) error {
		way := ways[i]
		return r.each(ctx, r.Stores[:1], func(on *target) error {
			answered, planned := r.model.begin(r.paced(answer(60-rulingTokens))), r.model.begin(r.paced(way.plan))
			for _, t := range []*turn{answered, planned} {
				if err := t.play(ctx, on, overWebSocket); err != nil {
					return err
				}
			}
			r.table.add(way.name, "first handoff, ms", ms(planned.at(firstStage).Sub(planned.at(sent))))
			r.table.add(way.name, "final, ms", ms(planned.at(final).Sub(planned.at(sent))))
			r.addWaste(way.name, "a plan", planned)
			r.addWaste(way.name, "an answer", answered)
			return nil
		}, "TASK_AGENT_SPECULATE="+way.speculate)
	})
}

// addWaste counts the tokens of the deep calls that the service hung up on.
func (r *rig) addWaste(subject, kind string, t *turn) {
	var prompt, written int
	for _, call := range t.callsOf(brain.Deep) {
		if <-call.Done(); call.Aborted() {
			prompt, written = prompt+len(call.Prompt())/bytesPerToken, written+call.Written()
		}
	}
	r.table.add(subject, "prompt tokens wasted on "+kind, float64(prompt))
	r.table.add(subject, "output tokens wasted on "+kind, float64(written))
}
