package rules

import (
	"cmp"
	"unicode"

	"github.com/taskagent/task-agent/brain"
)

// phrasebook holds what code itself says to a user, as format strings.
type phrasebook struct {
	noted, status, planned, nothingToDo, completed, failed, incomplete string
	stopped, stoppedIntent                                             string
	handedOff, stageDone, stageFailed, unclaimed, neverReported        string
	blocked, approve, mayHaveHappened, declined, resumed               string
	lateRevoked, lateOther                                             string
	badStage, overBudget, tooManyStages, tooManyIntents, onHold        string
	refusedAtGate, checkFailed, unverified, howToGoOn, backAndForth    string
	restedOnWrong, releasing, overruled                                string
	playbookNeeds, playbookRejects, beyondPlaybook                     string
	faults                                                             map[brain.Cause]string
}

func (p *phrasebook) fault(cause brain.Cause) string {
	return cmp.Or(p.faults[cause], p.faults[brain.CauseUnavailable])
}

func (s *step) words() *phrasebook {
	if s.Turn.Language == "zh" {
		return &chinese
	}
	return &english
}

// languageOf judges a text by its script. A Han character weighs about as much as a short word.
func languageOf(text, earlier string) string {
	han, other := 0, 0
	for _, r := range clip(text, lineBytes) {
		if unicode.Is(unicode.Han, r) {
			han++
		} else if unicode.IsLetter(r) {
			other++
		}
	}
	switch {
	case han > 0 && han*4 >= other:
		return "zh"
	case other > 2: // "ok" is no change of language.
		return "en"
	}
	return earlier
}

var english = phrasebook{
	noted:           "Noted.",
	status:          "%s: %d of %d steps done.",
	planned:         "Here is the plan:\n",
	nothingToDo:     "There is nothing more to do for this request.",
	completed:       "Done: %s\n",
	failed:          "I could not finish this: %s",
	incomplete:      "The plan was left incomplete, and no more of it can be done: %s",
	stopped:         "Stopped.",
	stoppedIntent:   "Stopped: %s",
	handedOff:       "Handed off: %s",
	stageDone:       "Done: %s",
	stageFailed:     "This step failed: %s",
	unclaimed:       "No agent has taken this step yet, and it stays on offer: %s",
	neverReported:   "%d agents took it and none reported back",
	blocked:         "This step needs something from you to go on: %s",
	approve:         "This step needs your approval: %s",
	mayHaveHappened: "The agent doing this step went silent, so it may already have happened: %s. Please check, and approve only if it should be done again.",
	declined:        "Declined, along with the steps that depend on it: %s",
	resumed:         "Going on: %s",
	lateRevoked:     "This step had been withdrawn, but it did happen: %s (%s)",
	lateOther:       "Another report came for a step that was already done: %s (%s)",
	badStage:        "I could not get a usable form of every step from the model. The steps that depend on the missing ones will not run.",
	overBudget:      "This request has used up its budget of model calls. Tell me how you would like to go on.",
	tooManyStages:   "This plan needs more than %d steps, which is the limit. Please split the request.",
	tooManyIntents:  "%d requests are already under way, which is the limit. Stop one or let it finish, then ask again.",
	onHold:          " Your message is kept, and no further step starts until it is read. Send another message to try again, or stop.",
	refusedAtGate:   "it was not handed off, because %v",
	checkFailed:     "it was reported done, but did not pass its check: %v",
	unverified:      "it was reported done, and may well have happened, but that could not be verified",
	howToGoOn:       "How should I go on with this step? %s",
	backAndForth:    "I am going back and forth between “%s” and “%s”, and both have failed. How should I go on?",
	restedOnWrong:   "These finished steps rested on something that turned out to be wrong:",
	overruled:       "I now go by “%[2]s”, and no longer by “%[1]s”.",
	releasing:       "Cancel the reservations that are no longer needed",
	playbookNeeds:   "To go on, I need to know: %s",
	playbookRejects: "The playbook %s cannot do this: %s",
	beyondPlaybook:  "This goes beyond what the playbook %s allows, so planning stops here. Please ask for it separately: %s",
	faults: map[brain.Cause]string{
		brain.CauseCut:         "The model's answer kept breaking off.",
		brain.CauseEmpty:       "The model gave no usable answer.",
		brain.CauseStalled:     "The model stopped responding.",
		brain.CauseKey:         "The model provider refused this service's API key.",
		brain.CauseQuota:       "The model provider says that this service's quota or credit is used up.",
		brain.CauseModel:       "The model provider does not know the configured model name.",
		brain.CauseContext:     "This is too long for the model's context size.",
		brain.CauseFiltered:    "The model provider's content filter stopped the answer.",
		brain.CauseRejected:    "The model provider rejected the request.",
		brain.CauseUnavailable: "The model could not be reached.",
	},
}

var chinese = phrasebook{
	noted:           "收到。",
	status:          "%s：已完成 %d 步，共 %d 步。",
	planned:         "计划如下：\n",
	nothingToDo:     "这个请求没有需要再做的事了。",
	completed:       "已完成：%s\n",
	failed:          "这件事没能完成：%s",
	incomplete:      "计划不完整，剩下的部分无法继续：%s",
	stopped:         "已停止。",
	stoppedIntent:   "已停止：%s",
	handedOff:       "已下发：%s",
	stageDone:       "已完成：%s",
	stageFailed:     "这一步失败了：%s",
	unclaimed:       "还没有执行代理接手这一步，它会继续等待：%s",
	neverReported:   "先后 %d 次被接手，都没有回报结果",
	blocked:         "这一步需要你补充信息才能继续：%s",
	approve:         "这一步需要你批准：%s",
	mayHaveHappened: "执行这一步的代理失去了联系，它可能已经做过了：%s。请先核实，确实需要重做再批准。",
	declined:        "已拒绝，依赖它的步骤也一并取消：%s",
	resumed:         "继续进行：%s",
	lateRevoked:     "这一步已经撤回，但它确实发生了：%s（%s）",
	lateOther:       "已完成的步骤又收到一份回报：%s（%s）",
	badStage:        "模型没能把每一步都写成可用的形式，依赖缺失步骤的部分不会执行。",
	overBudget:      "这个请求的模型调用额度已经用完，请告诉我接下来怎么做。",
	tooManyStages:   "这个计划超过了 %d 步的上限，请把请求拆开。",
	tooManyIntents:  "已经有 %d 个请求在进行，达到了上限。请停止一个或等它完成后再试。",
	onHold:          "你的消息已保留，读到它之前不会开始新的步骤。可以再发一条消息重试，或者停止。",
	refusedAtGate:   "没有下发，原因是 %v",
	checkFailed:     "回报已完成，但没有通过检查：%v",
	unverified:      "回报已完成，也可能确实做了，但无法核实",
	howToGoOn:       "这一步该怎么继续？%s",
	backAndForth:    "我在“%s”和“%s”之间来回尝试，两种都失败了。接下来该怎么做？",
	restedOnWrong:   "下面这些已完成的步骤所依据的信息是错的：",
	overruled:       "现在按“%[2]s”来办，不再按“%[1]s”。",
	releasing:       "撤销不再需要的预留",
	playbookNeeds:   "还需要你告诉我：%s",
	playbookRejects: "预案 %s 不能处理这个请求：%s",
	beyondPlaybook:  "这一步超出了预案 %s 允许的范围，规划到此为止，请单独提出：%s",
	faults: map[brain.Cause]string{
		brain.CauseCut:         "模型的回答一再中断。",
		brain.CauseEmpty:       "模型没有给出可用的回答。",
		brain.CauseStalled:     "模型停止了响应。",
		brain.CauseKey:         "模型供应商拒绝了本服务的 API 密钥。",
		brain.CauseQuota:       "模型供应商提示本服务的额度或余额已用完。",
		brain.CauseModel:       "模型供应商不认识所配置的模型名称。",
		brain.CauseContext:     "内容超出了模型的上下文长度。",
		brain.CauseFiltered:    "回答被模型供应商的内容过滤拦下了。",
		brain.CauseRejected:    "模型供应商拒绝了这次请求。",
		brain.CauseUnavailable: "连不上模型。",
	},
}
