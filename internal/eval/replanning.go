package eval

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/taskagent/task-agent/blackboard"
)

// failedStage is how a label names the stage that failed, since a live run chooses its own keys.
const failedStage = "self"

func (s *scorer) scoreIntents() {
	for _, i := range s.intents.all {
		if i.ID == "" {
			continue
		}
		corrected, failed := i.corrected || i.Status == blackboard.IntentSuperseded, i.Status == blackboard.IntentFailed
		if i.ParentID == "" && !i.Cleanup {
			s.count("user_corrections", corrected)
			s.count("playbook_hits", i.fromPlaybook())
		}
		if i.fromPlaybook() {
			s.count("playbook_setbacks", corrected || failed || i.stumbled)
		}
		for at, t := range i.tasks {
			if i.doneBeforeRevision[t] {
				s.count("results_reused", !slices.ContainsFunc(i.tasks[at+1:], func(later *task) bool { return later.Spec.Key == t.Spec.Key }))
			}
		}
		if !i.stumbled {
			continue
		}
		s.count("oscillation_rate", i.oscillated())
		if failed || i.Status == blackboard.IntentCompleted {
			s.count("recovery_rate", !failed)
		}
	}
}

// oscillated reports whether work that had failed was planned again after other work had failed in its place.
func (i *intent) oscillated() bool {
	var failed []string
	for _, t := range i.tasks {
		digest := t.Spec.Digest
		if at := slices.Index(failed, digest); at >= 0 && failed[len(failed)-1] != digest {
			return true
		}
		if t.failed {
			failed = append(failed, digest)
		}
	}
	return false
}

// points says which stage failed, which a correction blamed, and where it began again.
func (s *story) points(decision blackboard.Decision) (failed, root, start string) {
	if t := s.tasks.get(decision.TaskID); t.Spec != nil {
		failed = t.Spec.Key
	}
	root, start = failed, failed
	if d := decision.Diagnosis; d != nil {
		root, start = cmp.Or(d.RootCause, root), cmp.Or(d.ReplanFrom, start)
	}
	if tasks := s.intents.get(decision.IntentID).tasks; decision.Level == "global" && len(tasks) > 0 {
		start = tasks[0].Spec.Key
	}
	return failed, root, start
}

func (s *scorer) scoreCorrections() {
	for at, decision := range s.corrections {
		failed, root, start := s.points(decision)
		judge := func(measure, name, observed string) {
			if want, ok := s.labels[labelKey{strconv.Itoa(at + 1), name}]; ok {
				s.count(measure, want.is(observed) || observed == failed && want.is(failedStage))
			}
		}
		judge("root_cause_accuracy", labelRootCause, root)
		judge("start_point_accuracy", labelReplanFrom, start)
	}
}
