package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

// ask puts a task's question to the user. A draft stays a draft.
func (s *step) ask(task *blackboard.Task, ask *blackboard.Ask) {
	task.Ask, task.Reply, task.ReadyAt = ask, nil, 0
	s.setOffered(task, false)
	if task.Announced {
		task.Status = handoff.Blocked
		s.notify(handoff.TaskUpdated, task, handoff.Notice{})
	}
	payload := chat.Payload{Reason: chat.ReasonQuestion}
	if ask.Approval {
		call := cmp.Or(ask.Call, &handoff.Call{Action: task.Spec.Action, Args: task.Spec.Args})
		payload = chat.Payload{Reason: chat.ReasonApproval, Action: call.Action, Args: call.Args}
	}
	ask.MessageID = s.sayOfTask(task, chat.Blocker, payload, ask.Text)
}

// cleared reports whether a draft needs nothing more from the user, and asks if it does.
func (s *step) cleared(task *blackboard.Task) bool {
	if task.Ask == nil && task.Spec.Risk == handoff.RiskHigh && !task.Approved {
		s.ask(task, &blackboard.Ask{Approval: true, Text: fmt.Sprintf(s.words().approve, clip(task.Spec.Goal, lineBytes))})
	}
	return task.Ask == nil
}

// calledTask returns the task that a user or an operator has named.
func (s *step) calledTask(id string) (*blackboard.Task, error) {
	if err := blackboard.CheckName("task_id", id, true); err != nil {
		return nil, err
	}
	task := s.findTask(id)
	if task == nil {
		return nil, blackboard.Refuse(blackboard.CodeUnknownTask, "task_id: this session has no such task")
	}
	s.Turn.UpdatedAt = s.now
	return task, nil
}

// askingTask returns the task that a reply is for, unless it has asked something else since that message.
func (s *step) askingTask(id, messageID string) (*blackboard.Task, error) {
	task, err := s.calledTask(id)
	if err = cmp.Or(blackboard.CheckName("message_id", messageID, false), err); err != nil {
		return nil, err
	}
	if messageID != "" && task.Ask != nil && task.Ask.MessageID != messageID {
		return nil, blackboard.Refuse(blackboard.CodeConflict, "message_id: the task waits for a reply to another message")
	}
	return task, nil
}

func (s *step) takeAnswer(answer *Answer) error {
	task, err := s.askingTask(answer.TaskID, answer.MessageID)
	switch err = cmp.Or(blackboard.CheckText("text", answer.Text, true), err); {
	case err != nil:
		return err
	case task.Ask == nil && task.Reply != nil && task.Reply.Answer == answer.Text:
		return errRepeat
	case task.Ask == nil:
		return blackboard.Refuse(blackboard.CodeConflict, "task_id: the task is %s and has no open question", task.Status)
	case task.Ask.Approval:
		return blackboard.Refuse(blackboard.CodeConflict, "task_id: the task waits for an approve call, not an answer")
	}
	event := blackboard.Say(answer.Text)
	s.stamp(&event)
	s.store(eventKey(event.ID), s.Counters.Events)
	s.emit(&chat.Frame{Type: chat.FrameUser, Event: &event})
	s.remember(brain.Line{ID: event.ID, Role: brain.RoleUser, Speaker: "user", Text: answer.Text})
	s.resume(task, &blackboard.Reply{Answer: answer.Text})
	return nil
}

// answerFromChat gives a task the user's own words when the fast brain says that they answer it. Chat never approves.
// It returns the id of that task's intent.
func (s *step) answerFromChat(run *blackboard.Run, ruling brain.Ruling, target *blackboard.Intent) string {
	var words []string
	for _, entry := range s.unread(run.After, run.Through) {
		if entry.FromUser() {
			words = append(words, entry.Text)
		}
	}
	if ruling.Answers == "" || len(words) == 0 {
		return ""
	}
	asking := without(s.Tasks, func(task *blackboard.Task) bool {
		return task.Ask == nil || task.Ask.Approval || task.Spec.Key != ruling.Answers && task.ID != ruling.Answers
	})
	if len(asking) > 1 && target != nil {
		asking = without(asking, func(task *blackboard.Task) bool { return task.Spec.IntentID != target.ID })
	}
	if len(asking) != 1 {
		return ""
	}
	s.resume(asking[0], &blackboard.Reply{Answer: strings.Join(words, "\n")})
	return asking[0].Spec.IntentID
}

func (s *step) takeApproval(decision *Approve) error {
	task, err := s.askingTask(decision.TaskID, decision.MessageID)
	switch {
	case err != nil:
		return err
	case task.Ask == nil && decision.Approved && (task.Approved || task.Reply != nil && task.Reply.Approved != nil),
		!decision.Approved && task.Status == handoff.Cancelled:
		return errRepeat
	case task.Ask == nil || !task.Ask.Approval:
		return blackboard.Refuse(blackboard.CodeConflict, "task_id: the task is %s and does not wait for approval", task.Status)
	case !decision.Approved:
		s.revoke(task, handoff.Cancelled, "")
		s.sayOfTask(task, chat.StageResult, chat.Payload{}, fmt.Sprintf(s.words().declined, goalOf(task, briefBytes)))
	case task.Ask.Call != nil:
		s.resume(task, &blackboard.Reply{Approved: task.Ask.Call})
	default:
		task.Approved = true
		s.resume(task, nil)
	}
	return nil
}

func (s *step) resume(task *blackboard.Task, reply *blackboard.Reply) {
	if reply != nil && reply.Answer != "" {
		reply.Question = task.Ask.Text
	}
	task.Ask, task.Reply = nil, reply
	if task.Announced {
		task.Status = handoff.Active
		s.notify(handoff.TaskUpdated, task, handoff.Notice{})
		s.sayOfTask(task, chat.StageResult, chat.Payload{}, fmt.Sprintf(s.words().resumed, goalOf(task, briefBytes)))
	}
}

// cancelFollowersOfDeclined withdraws what can never start because the user declined a stage before it.
func (s *step) cancelFollowersOfDeclined(g graph) {
	declined := func(key string) bool { return g.byKey[key] != nil && g.byKey[key].Status == handoff.Cancelled }
	for changed := g.count(handoff.Cancelled) > 0; changed; {
		changed = false
		for _, task := range g.tasks {
			if g.intent.Cleanup && slices.ContainsFunc(task.Spec.After, declined) {
				setAfter(task, without(task.Spec.After, declined)) // Cancels are only in order; none needs another.
			} else if unfinished(task) && slices.ContainsFunc(task.Spec.After, declined) {
				s.revoke(task, handoff.Cancelled, "")
				changed = true
			}
		}
	}
}
