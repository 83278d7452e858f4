package offline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
)

const (
	englishAcknowledgement = "One moment."
	chineseAcknowledgement = "稍等。"
	// summaryLines bounds a summary; the oldest lines go first.
	summaryLines = 16
)

func (a *answer) acknowledge() {
	for _, line := range a.Window {
		if line.Role == brain.RoleUser && slices.ContainsFunc(understand(line.Text), func(m meaning) bool { return m.act >= requesting }) {
			a.plain(a.in(englishAcknowledgement, chineseAcknowledgement))
			return
		}
	}
	a.plain("NONE")
}

func (a *answer) report() {
	a.plain(a.in("Finished:", "已完成："))
	for _, stage := range inPlanOrder(a.Subject.Stages) {
		a.plain("\n- " + clip(stage.Goal, 200))
		if stage.Status != handoff.Completed {
			a.plain(a.in(" (not done)", "（未完成）"))
		}
		if result := cmp.Or(stage.Result, stage.Output); result != "" {
			a.plain(a.in(": ", "："))
			a.data(clip(result, 300))
		}
	}
}

// inPlanOrder puts each stage behind those that it follows. A stage that a revision kept is older than they are.
func inPlanOrder(stages []brain.IssuedStage) (ordered []brain.IssuedStage) {
	placed := make([]bool, len(stages))
	var place func(i int)
	place = func(i int) {
		if i < 0 || placed[i] {
			return
		}
		placed[i] = true
		for _, key := range stages[i].After {
			place(slices.IndexFunc(stages, func(s brain.IssuedStage) bool { return s.Key == key }))
		}
		ordered = append(ordered, stages[i])
	}
	for i := range stages {
		place(i)
	}
	return ordered
}

// summarize keeps the latest of what the user said; it cannot tell what matters.
func (a *answer) summarize() {
	lines := strings.FieldsFunc(a.Summary, func(r rune) bool { return r == '\n' })
	for _, line := range a.Talk {
		if line.Role == brain.RoleUser {
			lines = append(lines, clip(cmp.Or(line.Speaker, line.Role)+": "+line.Text, 120))
		}
	}
	a.plain(cmp.Or(strings.Join(lines[max(0, len(lines)-summaryLines):], "\n"), a.in("The user said nothing.", "用户没有发言。")))
}

func (a *answer) status() string {
	var lines []string
	for i := range a.Intents {
		if intent := &a.Intents[i]; live(intent) {
			lines = append(lines, a.progress(intent))
		}
	}
	if len(lines) > 0 {
		return strings.Join(lines, "\n")
	}
	idle := a.in("Nothing is running.", "现在没有进行中的任务。")
	if len(a.Intents) > 0 {
		idle += a.in(" The last request was ", "上一个请求是") + a.progress(&a.Intents[len(a.Intents)-1])
	}
	return idle
}

func (a *answer) progress(intent *brain.Intent) string {
	done, next := 0, ""
	for _, stage := range intent.Stages {
		switch {
		case stage.Status == handoff.Completed:
			done++
		case next != "" || !live(intent):
		case stage.Question != "":
			next = a.in(" Waiting for your answer: ", "等你回答：") + clip(stage.Question, 200)
		case stage.Status == handoff.Failed:
			next = a.in(" Failed: ", "失败的一步：") + clip(stage.Goal, 200)
		default:
			next = a.in(" Now: ", "当前：") + clip(stage.Goal, 200)
		}
	}
	if intent.Planning {
		next = a.in(" Still planning.", "还在规划。") + next
	}
	return fmt.Sprintf(a.in("“%s”: %d of %d steps done.%s", "“%s”：已完成 %d 步，共 %d 步。%s"), clip(intent.Summary, 80), done, len(intent.Stages), next)
}
