package offline

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/tags"
	"github.com/taskagent/task-agent/handoff"
)

var irreversible = pattern(`^(?:pay|transfer|wire|delete|erase)\b|付款|支付|转账|汇款|删除|删掉`)

// stages makes a stage of each step. A key follows from its goal, so a changed step never passes for one that is done.
func (p plan) stages() []brain.Stage {
	stages := make([]brain.Stage, len(p.steps))
	times := map[string]int{}
	for i, goal := range p.steps {
		times[goal]++
		digest := sha256.Sum256(fmt.Append(nil, times[goal], " ", goal))
		stage := brain.Stage{
			Key: fmt.Sprintf("step-%x", digest[:4]), Goal: goal, Constraints: p.conditions, IsFinal: i == len(p.steps)-1,
		}
		if expression := arithmetic(goal); expression != "" {
			stage.Action, stage.Redo = "calculate", times[goal] > 1
			stage.Args, _ = json.Marshal(map[string]string{"expression": expression})
		}
		if irreversible.MatchString(goal) {
			stage.Risk = handoff.RiskHigh
		}
		stages[i] = stage
	}
	return stages
}

func (a *answer) deep() {
	stages := planOf(a.Subject, a.Intents).stages()
	if a.Mode == brain.Revise && slices.ContainsFunc(stages, a.needsModel) {
		a.prose(tags.FinalSummary, a.in("I can't finish this without a model.", "没有模型，我完成不了这件事。"))
		return
	}
	a.prose(tags.Reasoning, fmt.Sprintf(a.in("Steps found in the wording: %d. Already issued: %d.", "从措辞中找到 %d 步，已发出 %d 步。"),
		len(stages), len(a.Subject.Stages)))
	if a.Mode == brain.Revise {
		a.keepHistory(stages)
	}
	summary := a.in("The plan:", "计划如下：")
	after := []string{}
	for i, stage := range stages {
		stage.After = after
		issued := a.issued(stage.Key)
		switch {
		case issued == nil:
			a.object(tags.StageTask, stage)
		case a.Mode != brain.Revise:
		case issued.Status == handoff.Completed,
			issued.Status != handoff.Failed && slices.Equal(issued.After, after) && slices.Equal(issued.Constraints, stage.Constraints):
			a.prose(tags.Keep, stage.Key)
		default:
			a.object(tags.StageTask, stage)
		}
		after = []string{stage.Key}
		summary += fmt.Sprintf("\n%d. %s%s", i+1, clip(stage.Goal, 200), a.remark(issued))
	}
	if len(stages) == 0 {
		summary = a.in("There is nothing left to do.", "没有需要做的了。")
	}
	a.prose(tags.FinalSummary, summary)
}

// keepHistory keeps the finished stages that the plan no longer has, and warns that they did happen.
func (a *answer) keepHistory(stages []brain.Stage) {
	for _, issued := range a.Subject.Stages {
		if issued.Status == handoff.Completed && !slices.ContainsFunc(stages, func(s brain.Stage) bool { return s.Key == issued.Key }) {
			a.prose(tags.Keep, issued.Key)
			a.prose(tags.Warning, a.in("This was already done, and I have not undone it: ", "这一步已经完成，我没有撤销它：")+clip(issued.Goal, 200))
		}
	}
}

func (a *answer) issued(key string) *brain.IssuedStage {
	if i := slices.IndexFunc(a.Subject.Stages, func(s brain.IssuedStage) bool { return s.Key == key }); i >= 0 {
		return &a.Subject.Stages[i]
	}
	return nil
}

// needsModel reports whether a stage has failed in a way that another try would only repeat.
func (a *answer) needsModel(stage brain.Stage) bool {
	issued := a.issued(stage.Key)
	return issued != nil && issued.Status == handoff.Failed && strings.HasPrefix(issued.Result, brain.NeedsModel)
}

func (a *answer) remark(issued *brain.IssuedStage) string {
	switch {
	case issued != nil && issued.Status == handoff.Completed:
		return a.in(" (done)", "（已完成）")
	case issued != nil && issued.Status == handoff.Failed && a.Mode == brain.Revise:
		return a.in(" (trying again)", "（重试）")
	}
	return ""
}
