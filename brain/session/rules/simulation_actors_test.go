package rules_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

// act has one of the session's parties do something.
func (w *world) act() {
	idle := len(w.state.Runs) == 0 && (w.state.OnHold() || !slices.ContainsFunc(w.state.Intents, (*blackboard.Intent).Live))
	switch roll := w.IntN(100); {
	case idle && w.chance(0.6) || w.chance(w.chatty):
		w.speak()
	case roll < 50 && len(w.state.Runs) > 0:
		w.write(oneOf(w, w.state.Runs...))
	case roll < 88:
		if moves := w.moves(false); len(moves) > 0 {
			oneOf(w, moves...)()
		}
	case roll < 93:
		w.meddle()
	case roll < 98:
		w.now = w.now.Add(oneOf(w, 300*time.Millisecond, 2*time.Second, 40*time.Second))
		w.apply(rules.Input{})
	case roll < 99:
		w.crash()
	case w.chance(0.4):
		w.apply(rules.Input{Cancel: true})
	}
}

func (w *world) speak() {
	var events []blackboard.Event
	for range oneOf(w, 1, 1, 1, 2, 3) {
		event := blackboard.Say(fmt.Sprintf("Message %d.%d: %s.", w.steps, len(events), userLimit))
		if w.chance(0.15) {
			event = blackboard.NewEvent(blackboard.SystemInfo, blackboard.Information{Content: forged})
		}
		event.ID = fmt.Sprint("e", w.steps, ".", len(events))
		events = append(events, event)
	}
	if tasks := w.state.Tasks; len(tasks) > 0 && w.chance(0.1) {
		event := w.feedback(oneOf(w, tasks...).ID, w.report(false))
		event.ID = fmt.Sprint("f", w.steps)
		events = append(events, event)
	}
	in := rules.Input{Window: &blackboard.Window{ID: fmt.Sprint("w", w.steps), Events: events}}
	if w.chance(0.2) {
		in = rules.Input{Events: events}
	}
	if w.apply(in) != nil && w.chance(0.1) {
		if again := w.apply(in); again != nil && slices.ContainsFunc(again.Frames, func(f *chat.Frame) bool { return f.Event != nil }) {
			violated("a repeated window was taken again")
		}
	}
}

func (w *world) feedback(taskID string, report handoff.Report) blackboard.Event {
	return blackboard.NewEvent(blackboard.TaskFeedback, blackboard.Feedback{TaskID: taskID, Report: report})
}

func (w *world) report(helpful bool) handoff.Report {
	report := handoff.Report{Outcome: handoff.OutcomeSuccess, FeedbackText: forged, Output: json.RawMessage(`{"ok":true,"n":7}`)}
	switch roll := w.IntN(20); {
	case helpful || roll > 6:
	case roll < 3:
		report.Outcome = handoff.OutcomeFailed
	case roll == 3:
		report.Outcome = handoff.OutcomePartial
	case roll == 4:
		report.Outcome, report.Approval = handoff.OutcomeBlocked, oneOf(w, nil, &handoff.Call{Action: "pay"})
	default:
		report.Output = oneOf(w, nil, json.RawMessage(`{"ok":false,"n":"seven"}`))
	}
	return report
}

// moves lists what users, workers and webhook senders have been asked to do.
func (w *world) moves(helpful bool) (moves []func()) {
	add := func(in func() rules.Input) { moves = append(moves, func() { w.apply(in()) }) }
	for _, task := range w.state.Tasks {
		open := task.Announced && !task.Status.Final() && task.Status != handoff.Failed && !task.Checking
		switch {
		case task.Ask != nil && task.Ask.Approval:
			add(func() rules.Input {
				return rules.Input{Approve: &rules.Approve{TaskID: task.ID, Approved: helpful || w.chance(0.85)}}
			})
		case task.Ask != nil:
			add(func() rules.Input { return rules.Input{Answer: &rules.Answer{TaskID: task.ID, Text: "Yes"}} })
		case task.Offered:
			moves = append(moves, func() { w.claim(task.ID) })
		case task.Leased():
			add(func() rules.Input {
				return rules.Input{Report: &rules.Report{Lease: rules.LeaseOf(task, task.Grant.Number, task.Attempt), Report: w.report(helpful)}}
			})
		case open && (task.Manual || w.settings.Dispatch == handoff.ModePush && task.ReadyAt != 0):
			add(func() rules.Input {
				return rules.Input{Window: &blackboard.Window{Events: []blackboard.Event{w.feedback(task.ID, w.report(helpful))}}}
			})
		}
	}
	if box := w.state.Outboxes[blackboard.Frames]; box.Lease.Until != 0 {
		add(func() rules.Input {
			sent := &rules.Delivered{Log: blackboard.Frames, Turn: box.Turn, Next: box.Pending[0].To + 1}
			if !helpful && w.chance(0.3) {
				sent.Next, sent.Error = box.Pending[0].From+w.Int64N(sent.Next-box.Pending[0].From), "503"
			}
			w.oracle.delivered(box.Pending[0].From, sent.Next)
			return rules.Input{Upkeep: &rules.Upkeep{Delivered: sent}}
		})
	}
	return moves
}

func (w *world) claim(taskID string) {
	if result := w.apply(rules.Input{Claim: &rules.Claim{TaskID: taskID, Worker: "worker", LeaseMS: oneOf[int64](w, 500, 30_000)}}); result != nil {
		_, lease, _ := rules.ParseLease(result.Reply.(*handoff.Claim).LeaseID)
		w.leases = append(w.leases, lease)
	}
}

// meddle does what nobody asked for: late and repeated calls, and calls on the wrong task.
func (w *world) meddle() {
	if w.state.Counters.Tasks == 0 {
		return
	}
	recent := func(count int) int { return max(count-1-w.IntN(oneOf(w, 3, 20)), 0) }
	taskID := fmt.Sprint("task-", recent(int(w.state.Counters.Tasks))+1)
	switch roll := w.IntN(10); {
	case roll < 3 && len(w.leases) > 0:
		w.apply(rules.Input{Report: &rules.Report{Lease: w.leases[recent(len(w.leases))], Report: w.report(false)}})
	case roll < 4 && len(w.leases) > 0:
		w.apply(rules.Input{Beat: &rules.Beat{Lease: w.leases[recent(len(w.leases))]}})
	case roll < 6:
		w.apply(rules.Input{Events: []blackboard.Event{w.feedback(taskID, w.report(false))}})
	case roll < 7:
		w.claim(taskID)
	case roll < 8:
		w.apply(rules.Input{Approve: &rules.Approve{TaskID: taskID, Approved: w.chance(0.5)}})
	case roll < 9:
		w.apply(rules.Input{TakeOver: taskID})
	default:
		runID := fmt.Sprint("run-", recent(int(w.state.Counters.Runs))+1)
		late := &rules.Output{RunID: runID, Chunks: []blackboard.Chunk{w.stage("late", nil)}, End: &blackboard.End{}}
		if !w.oracle.running[runID] && w.apply(rules.Input{Output: late}) != nil {
			violated("the output of %s was taken after its end", runID)
		}
	}
}

// crash has another node load a snapshot and end the runs of this one.
func (w *world) crash() {
	loaded, err := blackboard.Fold(blackboard.Stored{Snapshot: jsonOf(w.state)})
	if err != nil {
		violated("%v", err)
	}
	w.state = loaded
	end := oneOf(w, &blackboard.End{HandedOver: true}, &blackboard.End{Fault: &brain.Fault{Cause: brain.CauseCut}})
	if end.Fault != nil {
		w.now = w.now.Add(rules.JobLease)
	}
	for _, run := range loaded.Runs {
		w.apply(rules.Input{Output: &rules.Output{RunID: run.ID, End: end}})
	}
}

// drain lets all work run out with no new request. Models go on misbehaving: only the budgets can end them.
func (w *world) drain() {
	for range 5000 {
		moves, wake := w.moves(true), w.state.NextWake()
		switch {
		case len(w.state.Runs) > 0 && (len(moves) == 0 || w.chance(0.6)):
			w.write(oneOf(w, w.state.Runs...))
		case len(moves) > 0:
			oneOf(w, moves...)()
		case wake != 0:
			w.now = max(w.now, wake)
			w.apply(rules.Input{})
		default:
			return
		}
	}
	violated("the session never comes to rest")
}
