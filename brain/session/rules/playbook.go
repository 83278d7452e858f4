package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/playbook"
)

// reuse returns a copy of an intent's use of a playbook to change, which the intent then has.
func reuse(intent *blackboard.Intent) *blackboard.PlaybookUse {
	use := *intent.Playbook
	intent.Playbook = &use
	return &use
}

func pending(intent *blackboard.Intent) bool {
	return intent.Playbook != nil && intent.Playbook.Pending != nil && intent.Live()
}

// choosePlaybook keeps the version that a new intent's ruling names. It is routed once no hold is left.
func (s *step) choosePlaybook(run *blackboard.Run, intent *blackboard.Intent, ruling brain.Ruling) {
	use := &blackboard.PlaybookUse{Args: ruling.Args, More: ruling.Deep}
	use.Name, intent.Playbook = clip(ruling.Playbook, blackboard.MaxNameBytes), use
	for i := range s.in.Playbooks {
		switch offered := &s.in.Playbooks[i]; {
		case offered.Name != ruling.Playbook:
		case offered.Shadow:
			for _, stage := range s.verdict(intent, offered).Stages {
				use.ShadowVersion, use.ShadowWork = offered.Version, append(use.ShadowWork, stage.Action)
			}
		default:
			use.Pending, use.Version = offered, offered.Version
		}
	}
	// What the fast brain goes on to write assumes a route that only code decides.
	run.Reading.Relation = ""
	if use.Pending == nil {
		s.followVerdict(intent, playbook.Verdict{Route: blackboard.RouteNew, Reason: "no version of it is on offer to run"})
	}
}

// supplyPlaybook takes a ruling that names a playbook whose question is open, and reports whether this was one.
func (s *step) supplyPlaybook(run *blackboard.Run, ruling brain.Ruling) bool {
	for _, intent := range slices.Backward(s.Intents) {
		if pending(intent) && intent.Playbook.Asked != "" && intent.Playbook.Name == ruling.Playbook &&
			(ruling.Relation == brain.New || ruling.Relation == brain.Amend || ruling.Relation == brain.Noop && ruling.Answers != "") {
			s.withdrawQuestion(intent)
			intent.Brief = s.brief(run, ruling, intent.Brief)
			use := reuse(intent)
			use.Args, use.More = playbook.Merge(use.Args, ruling.Args), use.More || ruling.Deep
			run.IntentID, run.Reading.Relation = intent.ID, ""
			return true
		}
	}
	return false
}

// leavePlaybook hands an intent that the user has amended to the deep brain, with no limit but the usual ones.
func (s *step) leavePlaybook(intent *blackboard.Intent) {
	if intent.Playbook == nil {
		return
	}
	if pending(intent) {
		s.withdrawQuestion(intent)
		s.noteRoute(intent, blackboard.RouteNew, "the user changed the request")
	}
	use := reuse(intent)
	use.Pending, use.Gap, use.ShadowVersion, use.ShadowWork = nil, nil, 0, nil
}

func (s *step) withdrawQuestion(intent *blackboard.Intent) {
	if question := s.graph(intent).byKey[playbook.QuestionKey]; question != nil {
		question.Retired = true
		s.revoke(question, handoff.Superseded, "")
	}
	intent.Stages, intent.Draft, reuse(intent).Asked = 0, blackboard.Draft{}, ""
}

// advancePlaybook routes an intent's playbook, unless a hold or an open question keeps it back.
func (s *step) advancePlaybook(intent *blackboard.Intent) {
	if !pending(intent) || s.OnHold() {
		return
	}
	use := intent.Playbook
	if question := s.graph(intent).byKey[playbook.QuestionKey]; question != nil {
		if question.Reply == nil {
			return
		}
		brief, answer := *intent.Brief, question.Reply.Answer
		brief.Request, brief.Latest = with(brief.Request, brain.Line{Role: brain.RoleUser, Speaker: "user", Text: answer}), 1
		intent.Brief = &brief
		s.withdrawQuestion(intent)
		value := playbook.Answer(use.Pending, use.Asked, answer)
		if value == nil {
			s.followVerdict(intent, playbook.Verdict{Route: blackboard.RouteNew, Reason: "the answer is more than a value"})
			return
		}
		reuse(intent).Args = playbook.Merge(use.Args, value)
	}
	s.followVerdict(intent, s.verdict(intent, use.Pending))
}

// verdict passes every stage through the gates before any is issued, so that a playbook runs whole or not at all.
func (s *step) verdict(intent *blackboard.Intent, p *blackboard.Playbook) playbook.Verdict {
	if err := playbook.Allows(p, s.Setup.Profile); err != nil {
		return playbook.Reject(err)
	}
	verdict := playbook.Route(p, playbook.Proposal{
		Words: UserWords(intent.Brief.Request), Args: intent.Playbook.Args, More: intent.Playbook.More,
		Now: time.UnixMilli(int64(s.now)).In(zone(s.Setup.Profile.Timezone)),
	})
	if limit := s.Setup.Settings.Stages; len(verdict.Stages) > limit {
		return playbook.Reject(fmt.Errorf("it has more than %d stages", limit))
	}
	for _, stage := range verdict.Stages {
		if _, err := s.gate(intent, stage.Stage); err != nil {
			return playbook.Reject(err)
		}
	}
	return verdict
}

// UserWords joins what users said in these lines. Only that can choose a playbook or give it a value.
func UserWords(lines []brain.Line) string {
	var words []string
	for _, line := range lines {
		if line.Role == brain.RoleUser {
			words = append(words, line.Text)
		}
	}
	return strings.Join(words, "\n")
}

func (s *step) noteRoute(intent *blackboard.Intent, route blackboard.Route, reason string) {
	use := reuse(intent)
	use.Route = route
	s.record(blackboard.RecordPlaybookRouted, blackboard.PlaybookRecord{IntentID: intent.ID, PlaybookChoice: use.PlaybookChoice, Reason: clip(reason, briefBytes)})
}

func (s *step) followVerdict(intent *blackboard.Intent, verdict playbook.Verdict) {
	s.noteRoute(intent, verdict.Route, verdict.Reason)
	use := reuse(intent)
	p := use.Pending
	use.Pending, use.Args = nil, verdict.Said
	switch verdict.Route {
	case blackboard.RouteNew:
		s.writePlan(intent)
	case blackboard.RouteReject:
		s.endIntent(intent, blackboard.IntentFailed)
		s.sayFailure(intent.Brief.Origin, intent.ID, chat.Payload{Reason: chat.ReasonRejected}, fmt.Sprintf(s.words().playbookRejects, use.Name, clip(verdict.Reason, lineBytes)))
	case blackboard.RouteClarify:
		use.Pending, use.Asked = p, verdict.Missing
		question := fmt.Sprintf(s.words().playbookNeeds, verdict.About)
		spec := &blackboard.Spec{Key: playbook.QuestionKey, Goal: question, Source: handoff.Playbook}
		s.dropAcknowledgement(intent.Brief.Origin)
		s.ask(s.addTask(intent, spec, nil, 0), &blackboard.Ask{Text: question})
	default:
		if verdict.Route == blackboard.RouteHybrid {
			use.Gap = playbook.GapOf(p)
		}
		s.issuePlaybook(intent, verdict)
	}
}

func (s *step) issuePlaybook(intent *blackboard.Intent, verdict playbook.Verdict) {
	for _, stage := range verdict.Stages {
		stage.IsFinal = stage.IsFinal && !intent.Playbook.More
		s.propose(intent, stage.Stage, handoff.Playbook)
		if task := s.graph(intent).byKey[stage.Key]; task != nil && (task.Spec.Unbound || stage.When != "") {
			spec := respec(task)
			spec.When, spec.Params = stage.When, verdict.Params
		}
	}
	s.dispatch(intent)
	if intent.Playbook.More {
		s.writePlan(intent)
	} else {
		s.closePlan(intent)
	}
}

// endPlaybook journals how a playbook served, and whether a shadow would have taken the same actions.
func (s *step) endPlaybook(intent *blackboard.Intent) {
	if intent.Playbook == nil {
		return
	}
	use, completed := reuse(intent), intent.Status == blackboard.IntentCompleted
	record := blackboard.PlaybookRecord{IntentID: intent.ID, PlaybookChoice: use.PlaybookChoice, Served: completed && intent.Version == 1}
	if completed && use.ShadowVersion != 0 {
		var work []string
		for _, task := range s.graph(intent).inOrder() {
			work = append(work, task.Spec.Action)
		}
		record.ShadowVersion, record.Agreed = use.ShadowVersion, slices.Equal(work, use.ShadowWork)
	}
	use.Pending, use.Asked, use.ShadowVersion, use.ShadowWork = nil, "", 0, nil
	s.record(blackboard.RecordPlaybookEnded, record)
}

// Lesson returns the request and the stages of a completed intent, or with no id of the newest, to make a playbook of.
func Lesson(state *blackboard.State, intentID string) (request string, stages []brain.Stage, err error) {
	for _, intent := range slices.Backward(state.Intents) {
		if intent.Status == blackboard.IntentCompleted && own(intent) && (intentID == "" || intent.ID == intentID) {
			for _, task := range graphOf(state, intent).inOrder() {
				stages = append(stages, written(task))
			}
			return UserWords(intent.Brief.Request), stages, nil
		}
	}
	return "", nil, blackboard.Refuse(blackboard.CodeNotFound, "intent_id: none of the session's last %d plans is completed and has this id", recentIntents)
}
