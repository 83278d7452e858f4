package rules_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

// watchedTask is what the oracle knows of a task.
type watchedTask struct {
	handoff.Notice
	// stage is set once the task is handed off.
	stage *handoff.Stage
	// asked is the request for approval that the user last saw, and approved the one that they agreed to.
	asked, approved *chat.Payload
	// doubtful is true from the expiry of a lease until the next approval or report.
	doubtful   bool
	leaseUntil blackboard.Time
	// reportedIn is the step of its last report, which follows an expiry in that same step.
	reportedIn int
	// outdated is true once its result was found to be wrong.
	outdated bool
	// succeeded is true once a success was reported, passed once one had a good output, and reserved while the last
	// word on the task is a success.
	succeeded, passed, reserved bool
}

func (o *oracle) task(id string) *watchedTask {
	if o.tasks[id] == nil {
		o.tasks[id] = &watchedTask{TaskID: id}
		o.order = append(o.order, o.tasks[id])
	}
	return o.tasks[id]
}

func (o *oracle) observeCall(in *rules.Input, result *rules.Result) {
	reported := func(id string, report handoff.Report) {
		task, success := o.task(id), report.Outcome == handoff.OutcomeSuccess
		if report.Outcome != handoff.OutcomePartial {
			task.doubtful, task.reportedIn = false, o.w.steps
		}
		if task.Status != handoff.Completed && result.Refusal == nil {
			task.reserved = success
		}
		task.succeeded, task.passed = task.succeeded || success, task.passed || success && gjson.GetBytes(report.Output, "ok").Bool()
	}
	events := in.Events
	switch {
	case in.Window != nil:
		events = in.Window.Events
	case in.Report != nil:
		reported(in.Report.Lease.TaskID, in.Report.Report)
	case in.Approve != nil && in.Approve.Approved:
		task := o.task(in.Approve.TaskID)
		task.approved, task.doubtful = task.asked, false
	}
	for _, event := range events {
		var feedback blackboard.Feedback
		if event.Type == blackboard.TaskFeedback && len(result.Records) > 0 && json.Unmarshal(event.Payload, &feedback) == nil {
			reported(feedback.TaskID, feedback.Report)
		}
	}
}

func (o *oracle) observeTask(record blackboard.Record[any]) {
	if attempt, ok := record.Payload.(blackboard.AttemptRecord); ok && record.Type == blackboard.RecordAttemptEnded {
		o.reached["attempt "+attempt.Result]++
		task := o.task(attempt.TaskID)
		task.leaseUntil, task.doubtful = 0, attempt.Result == "expired" && !task.succeeded && task.reportedIn != o.w.steps
	}
	notice, ok := record.Payload.(handoff.Notice)
	if !ok {
		return
	}
	task := o.task(notice.TaskID)
	was := task.Status
	if task.Notice = notice; was.Final() && was != notice.Status {
		violated("%s went from %s to %s", task.TaskID, was, notice.Status)
	}
	if rules.Starts(record.Type) && len(o.unruled) > 0 {
		violated("%s of %s came while %v had no ruling", record.Type, task.TaskID, o.unruled)
	}
	if record.Type == handoff.TaskCreated {
		o.checkGates(task, notice)
		o.checkSettlement(task)
	}
	if task.stage != nil && was != handoff.Completed && notice.Status == handoff.Completed {
		o.checkCompletion(task)
	}
}

func (o *oracle) checkGates(task *watchedTask, notice handoff.Notice) {
	if task.stage != nil {
		violated("%s was created twice", task.TaskID)
	}
	stage, card, listed := notice.Stage, notice.Handoff.Task, o.w.catalogue.Closed
	task.stage = stage
	if intent := o.intents[card.IntentID]; intent == nil || intent.Status != blackboard.IntentActive {
		violated("%s was handed off for an intent that is not live", task.TaskID)
	}
	if strings.Contains(card.TaskID+strings.Join(card.Constraints, ""), forged) {
		violated("a model or a worker wrote part of the card %s", jsonOf(card))
	}
	if bytes.Contains(stage.Args, []byte("${")) {
		violated("%s went out with the args %s", task.TaskID, stage.Args)
	}
	count := gjson.GetBytes(stage.Args, "n")
	if count.Int() == 7 {
		o.reached["task bound"]++
	}
	if listed && stage.Action != "" && (stage.Action == "wipe" || stage.Action == "unlisted" || count.Type != gjson.Number) {
		violated("%s went past the catalogue with %s %s", task.TaskID, stage.Action, stage.Args)
	}
	risky, seen := stage.Risk == handoff.RiskHigh || listed && stage.Action == "pay", task.approved
	if risky && (seen == nil || seen.Action != stage.Action || !bytes.Equal(seen.Args, stage.Args)) || stage.Approved && seen == nil {
		violated("%s went out with %s %s, which nobody approved", task.TaskID, stage.Action, stage.Args)
	}
	if o.w.settings.Dispatch == handoff.ModePush {
		o.checkInputs(task, stage, notice.Inputs)
	}
}

func (o *oracle) checkInputs(task *watchedTask, stage *handoff.Stage, inputs []handoff.Input) {
	for _, key := range stage.After {
		if !slices.ContainsFunc(inputs, func(input handoff.Input) bool {
			return input.Key == key && o.task(input.TaskID).Status == handoff.Completed
		}) {
			violated("%s may start before %q is complete", task.TaskID, key)
		}
	}
}

// checkDrafts compares each new task with the work that was done when the step began.
func (o *oracle) checkDrafts(before, after *blackboard.State) {
	for _, task := range after.Tasks {
		spec := task.Spec
		if spec.Settles != "" || before.Task(task.ID) != nil {
			continue
		}
		if spec.Redo {
			o.reached["task redo"]++
			continue
		}
		for _, done := range before.Tasks {
			if done.Status != handoff.Completed || done.Spec.IntentID != spec.IntentID || done.Retired {
				continue
			}
			// One plan may well ask for the same call twice, and bindings are compared as they were written.
			sameCall := spec.Action != "" && spec.Template == nil && done.Spec.Action == spec.Action && bytes.Equal(done.Spec.Args, spec.Args) &&
				done.Spec.Version < spec.Version && done.Spec.Confirm == nil && !o.task(done.ID).outdated && !repeatsKey(before, spec)
			if done.Spec.Key == spec.Key || sameCall {
				violated("%s repeats the completed %s with no redo", task.ID, done.ID)
			}
		}
	}
}

// repeatsKey reports whether a stage is another go at one that was accepted before.
func repeatsKey(state *blackboard.State, spec *blackboard.Spec) bool {
	return slices.ContainsFunc(state.Tasks, func(task *blackboard.Task) bool {
		return task.Spec.IntentID == spec.IntentID && task.Spec.Key == spec.Key && !task.Retired
	})
}

func (o *oracle) settlements(try *watchedTask, phase string) []*watchedTask {
	return slices.DeleteFunc(slices.Clone(o.order), func(other *watchedTask) bool {
		return other.stage == nil || other.stage.Settles != try.TaskID || other.stage.Phase != phase
	})
}

func completed(task *watchedTask) bool { return task.Status == handoff.Completed }

func (o *oracle) checkSettlement(task *watchedTask) {
	if task.stage.Settles == "" {
		return
	}
	o.reached["task "+task.stage.Phase]++
	try := o.task(task.stage.Settles)
	if slices.ContainsFunc(o.settlements(try, handoff.PhaseConfirm), completed) {
		violated("%s settles %s, which is confirmed", task.TaskID, try.TaskID)
	}
	if task.stage.Phase == handoff.PhaseConfirm && (!completed(try) || len(o.settlements(try, handoff.PhaseCancel)) > 0) {
		violated("%s confirms %s, which is not complete or is cancelled", task.TaskID, try.TaskID)
	}
}

func (o *oracle) checkCompletion(task *watchedTask) {
	// The late success of a task counts for its replacement.
	succeeded, passed := task.succeeded, task.passed
	for _, other := range o.order {
		if other.SupersededBy == task.TaskID {
			succeeded, passed = succeeded || other.succeeded, passed || other.passed
		}
	}
	checked := bytes.Contains(task.stage.Checkpoint, []byte("output.ok")) || o.w.catalogue.Closed && task.stage.Action == "book"
	if !succeeded || checked && !passed {
		violated("%s is complete, with no success that passes its checks", task.TaskID)
	}
}

func (o *oracle) observeClaim(in *rules.Input, result *rules.Result) {
	claim, granted := result.Reply.(*handoff.Claim)
	if !granted {
		return
	}
	task := o.task(claim.Handoff.Task.TaskID)
	switch {
	case len(o.unruled) > 0:
		violated("%s was claimed while %v had no ruling", task.TaskID, o.unruled)
	case o.w.settings.Dispatch == handoff.ModePush || task.stage == nil || task.Status != handoff.Active && task.Status != handoff.Partial:
		violated("%s was claimed while it was %s", task.TaskID, task.Status)
	case task.leaseUntil > in.At:
		violated("two workers hold %s", task.TaskID)
	case task.doubtful && claim.Stage.Risk == handoff.RiskHigh:
		violated("%s may have happened, and was offered again unasked", task.TaskID)
	case claim.Attempt > 5:
		violated("%s got attempt %d", task.TaskID, claim.Attempt)
	case claim.Stage.Action != task.stage.Action || !bytes.Equal(claim.Stage.Args, task.stage.Args):
		violated("%s changed after its gates", task.TaskID)
	}
	o.checkInputs(task, &claim.Stage, claim.Inputs)
	task.leaseUntil = in.At + blackboard.Time(claim.LeaseMS)
}

func (o *oracle) checkTasksEnded() {
	for _, task := range o.order {
		if task.stage == nil {
			continue
		}
		if !task.Status.Final() && task.Status != handoff.Failed {
			violated("%s is left %s", task.TaskID, task.Status)
		}
		if task.stage.Phase == handoff.PhaseTry && task.reserved && !o.settled(task) {
			violated("the try %s was neither confirmed nor cancelled", task.TaskID)
		}
	}
}

// settled accepts a cancel that the user declined: code has then done what it may.
func (o *oracle) settled(try *watchedTask) bool {
	return len(o.settlements(try, handoff.PhaseCancel)) > 0 ||
		slices.ContainsFunc(o.settlements(try, handoff.PhaseConfirm), func(confirm *watchedTask) bool { return confirm.succeeded }) ||
		slices.ContainsFunc(o.order, func(other *watchedTask) bool {
			return other.asked != nil && other.stage == nil && other.Status == handoff.Cancelled && strings.HasPrefix(other.Key, try.Key+".cancel")
		})
}
