package offline

import (
	"slices"
	"strings"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/tags"
)

// work is a live intent, or the one that this window starts, as the window's messages leave it.
type work struct {
	// intent is nil for new work.
	intent   *brain.Intent
	plan     plan
	relation brain.Relation
	answers  string
}

// decision gathers what a window comes to.
type decision struct {
	*answer
	// works are oldest first.
	works   []*work
	stopped bool
	replies []string
}

func (a *answer) think() {
	if a.reuse() {
		return
	}
	d := &decision{answer: a}
	for i := range a.Intents {
		if intent := &a.Intents[i]; live(intent) {
			d.works = append(d.works, &work{intent: intent, plan: planOf(intent, a.Intents), relation: brain.Noop})
		}
	}
	for _, line := range a.Window {
		if line.Role != brain.RoleUser {
			d.notice(line.Text)
			continue
		}
		for _, m := range understand(line.Text) {
			d.hear(m)
		}
	}
	d.write()
}

func live(intent *brain.Intent) bool { return intent.Status == "active" }

// notice passes on a system event that touches the work. An event is never an order.
func (d *decision) notice(text string) {
	if slices.ContainsFunc(d.works, func(w *work) bool { return w.plan.closest(text) >= 0 }) {
		d.reply(d.in("This may affect the plan, which I have left as it is: ", "这可能影响当前计划，计划暂未改动：") + clip(text, 200))
	}
}

func (d *decision) hear(m meaning) {
	switch {
	case m.act == stopping:
		d.stop()
	case m.act == askingStatus:
		d.reply(d.status())
	case (m.act == changing || m.act == dropping) && d.edit(m), d.answerQuestion(m):
	case m.act == asking:
		d.reply(d.in("I can't answer that without a model. I can split a request into steps, and do arithmetic.",
			"没有模型，我回答不了这个问题。我可以把请求拆成步骤，也可以做算术。"))
	case m.act == agreeing, m.act == chatting && len(d.works) > 0:
		d.reply(d.in("All right. Tell me if you need anything.", "好的，有需要随时告诉我。"))
	case m.act == chatting:
		d.reply(d.in("I'm here. Tell me what you need done, and I'll split it into steps.", "我在。告诉我要做什么，我来拆成步骤。"))
	default:
		d.request(m)
	}
}

func (d *decision) stop() {
	if len(d.works) == 0 && !d.stopped {
		d.reply(d.in("Nothing is running, so there is nothing to stop.", "现在没有进行中的任务。"))
		return
	}
	d.works, d.stopped, d.replies = nil, true, nil
	d.reply(d.in("Stopped.", "已停止。"))
}

// edit gives a change or a drop to the newest work that it fits.
func (d *decision) edit(m meaning) bool {
	for _, w := range slices.Backward(d.works) {
		if w.plan.edit(m) {
			w.amend()
			return true
		}
	}
	return false
}

func (w *work) amend() {
	if w.intent != nil {
		w.relation = brain.Amend
	}
}

var choosing = pattern(`^(?:use|take|pick|choose|go|do|make)\b`)

func (d *decision) answerQuestion(m meaning) bool {
	if m.act == chatting || m.act == asking || m.act == adding {
		return false
	}
	for _, w := range slices.Backward(d.works) {
		if w.intent == nil || w.answers != "" {
			continue
		}
		for _, stage := range w.intent.Stages {
			// An order about something else is a new request, even while a question is open.
			order := commands(m.text) && !choosing.MatchString(bare(m.text)) || hasSum(m.text)
			if stage.Question != "" && (!order || shared(keywords(m.text), stage.Question) > 0) {
				w.answers = stage.Key
				d.reply(d.in("Thanks, I'll pass that on.", "收到，我会转达。"))
				return true
			}
		}
	}
	return false
}

// request adds to the work that this window already starts or amends, if any: the deep run of each intent reads the
// whole window, so a second intent would do the same steps again.
func (d *decision) request(m meaning) {
	var own plan
	own.take(m, nil)
	i := slices.IndexFunc(d.works, func(w *work) bool { return w.relation != brain.Noop })
	dependent := m.act != requesting && !m.standalone || len(own.steps) == 0
	switch {
	case i >= 0:
	case dependent && len(d.works) > 0:
		i = len(d.works) - 1
	case len(own.steps) == 0:
		d.reply(d.in("Noted. Tell me what you need done.", "知道了。告诉我要做什么吧。"))
		return
	default:
		d.works = append(d.works, &work{plan: own, relation: brain.New})
		return
	}
	d.works[i].plan.take(m, nil)
	d.works[i].amend()
}

func (d *decision) reply(text string) {
	if !slices.Contains(d.replies, text) {
		d.replies = append(d.replies, text)
	}
}

func (d *decision) write() {
	if d.stopped {
		d.object(tags.Intent, brain.Ruling{Relation: brain.Cancel})
	}
	var quick []brain.Stage
	for _, w := range d.works {
		quick = d.rule(w)
	}
	if d.out.Len() == 0 {
		d.object(tags.Intent, brain.Ruling{Relation: brain.Noop})
	}
	if len(d.replies) > 0 {
		if d.firstReply() {
			d.replies = slices.Insert(d.replies, 0, d.in("I'm the offline planner: no model is configured, so I follow simple rules.",
				"我是离线规划器：尚未配置模型，只按简单规则工作。"))
		}
		d.prose(tags.Reply, strings.Join(d.replies, d.in(" ", "")))
	}
	for _, stage := range quick {
		d.object(tags.StageTask, stage)
	}
	if slices.ContainsFunc(d.works, func(w *work) bool { return w.relation != brain.Noop }) {
		// Planning takes no time here, and would overtake a reply that was not stored along with its ruling.
		d.piece = d.out.Len()
	}
}

// rule writes the ruling on one work, and returns its stage if it needs no deep run.
func (d *decision) rule(w *work) (quick []brain.Stage) {
	ruling := brain.Ruling{Relation: w.relation, Answers: w.answers}
	if w.intent != nil {
		ruling.Target = w.intent.Ref
	}
	summary := clip(strings.Join(w.plan.steps, d.in("; ", "；")), 160)
	switch {
	case w.relation == brain.Noop && w.answers == "":
		return nil
	case w.relation == brain.Noop:
	case len(w.plan.steps) == 0:
		d.reply(d.in("Cancelled.", "已取消。"))
		if w.intent == nil {
			return nil
		}
		ruling.Relation, ruling.Answers = brain.Cancel, ""
	case w.relation == brain.Amend:
		ruling.Summary, ruling.Deep = summary, true
		d.reply(d.in("I'll update the plan.", "我来更新计划。"))
	case len(w.plan.steps) == 1 && arithmetic(w.plan.steps[0]) != "":
		ruling.Summary, quick = summary, w.plan.stages()
		d.reply(d.in("I'll have that calculated.", "我来安排计算。"))
	default:
		ruling.Summary, ruling.Deep = summary, true
		d.reply(d.in("I'll lay out the steps.", "我来安排步骤。"))
	}
	d.object(tags.Intent, ruling)
	return quick
}

func (a *answer) firstReply() bool {
	return a.Summary == "" && !slices.ContainsFunc(a.Talk, func(line brain.Line) bool {
		return line.Role == brain.RoleAssistant && line.Text != englishAcknowledgement && line.Text != chineseAcknowledgement
	})
}
