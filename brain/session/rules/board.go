package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
)

// Board shows a state to operators. lookup reads the index, for the finished intents that have left the state.
func Board(state *blackboard.State, lookup func(keys []string) ([][]byte, error)) (blackboard.Board, error) {
	var intentKeys, taskKeys []string
	for _, id := range state.Memory.Finished {
		if state.Intent(id) == nil {
			intentKeys = append(intentKeys, IntentKey(id))
		}
	}
	intents, err := recall[blackboard.Intent](intentKeys, lookup)
	if err != nil {
		return blackboard.Board{}, err
	}
	for _, intent := range intents {
		for _, id := range intent.TaskIDs {
			taskKeys = append(taskKeys, TaskKey(id))
		}
	}
	tasks, err := recall[blackboard.Task](taskKeys, lookup)
	if err != nil {
		return blackboard.Board{}, err
	}
	for _, intent := range state.Intents {
		if intent.Live() || slices.Contains(state.Memory.Finished, intent.ID) {
			intents = append(intents, intent)
		}
	}
	slices.SortFunc(intents, func(a, b *blackboard.Intent) int { return cmp.Compare(a.Number, b.Number) })

	board := blackboard.Board{
		Intents: []blackboard.IntentView{}, Tasks: []blackboard.TaskView{}, Facts: factsOf(state), Profile: state.Setup.Profile,
		Processing: blackboard.Processing{Phase: PhaseOf(state), Generation: state.Counters.Generation},
		LastSeq:    state.Counters.Frames, JournalSeq: state.Seq,
	}
	byIntent := map[string][]blackboard.TaskView{}
	for _, task := range slices.Concat(tasks, state.Tasks) {
		byIntent[task.Spec.IntentID] = append(byIntent[task.Spec.IntentID], task.View())
	}
	for _, intent := range intents {
		board.Intents = append(board.Intents, intent.View())
		board.Tasks = append(board.Tasks, byIntent[intent.ID]...)
	}
	return board, nil
}

func recall[T any](keys []string, lookup func([]string) ([][]byte, error)) ([]*T, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	values, err := lookup(keys)
	if err != nil {
		return nil, err
	}
	var items []*T
	for i, value := range values {
		if value == nil {
			continue // The session was erased meanwhile.
		}
		item := new(T)
		if err := json.Unmarshal(value, item); err != nil {
			return nil, fmt.Errorf("read the index entry %s: %w", keys[i], err)
		}
		items = append(items, item)
	}
	return items, nil
}

// PhaseOf says what a session's brains are doing.
func PhaseOf(state *blackboard.State) blackboard.Phase {
	var fast, deep bool
	for _, run := range state.Runs {
		switch run.Purpose {
		case brain.Summarize:
		case brain.Acknowledge, brain.Think, brain.Report:
			fast = true
		default:
			deep = deep || run.IntentID != ""
		}
	}
	switch {
	case state.OnHold() && (deep || slices.ContainsFunc(state.Held, forIntent) || state.Turn.Faulted && !fast && slices.ContainsFunc(state.Intents, (*blackboard.Intent).Live)):
		return blackboard.PhaseInterrupted
	case deep:
		return blackboard.PhaseDeep
	case fast:
		return blackboard.PhaseFast
	}
	return blackboard.PhaseIdle
}

func forIntent(held *blackboard.Held) bool { return held.IntentID != "" }
