package web

import (
	"context"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session"
)

// done is the reply of a call that has nothing to return.
type done struct{}

func finish(err error) (done, error) { return done{}, err }

type eventReceipt struct {
	EventIDs []string `json:"event_ids"`
}

type answerRequest struct {
	TaskID    string `json:"task_id"`
	MessageID string `json:"message_id,omitempty"`
	Text      string `json:"text"`
}

type approveRequest struct {
	TaskID    string `json:"task_id"`
	MessageID string `json:"message_id,omitempty"`
	Approved  *bool  `json:"approved"`
}

type takeOverRequest struct {
	TaskID string `json:"task_id"`
}

func submitWindow(c *call, window blackboard.Window) (blackboard.Receipt, error) {
	return c.caller.submit(c.traced(), c.session, window)
}

func (c caller) submit(ctx context.Context, to *session.Session, window blackboard.Window) (blackboard.Receipt, error) {
	if err := c.maySend(window.Events); err != nil {
		return blackboard.Receipt{}, err
	}
	return to.SubmitWindow(ctx, window)
}

func addEvents(c *call, events eventBatch) (eventReceipt, error) {
	if err := c.caller.maySend(events); err != nil {
		return eventReceipt{}, err
	}
	ids, err := c.session.AddEvents(c.traced(), events)
	return eventReceipt{EventIDs: orEmpty(ids)}, err
}

func cancel(c *call) (done, error) { return finish(c.session.Cancel(c.ctx())) }

func answer(c *call, request answerRequest) (done, error) {
	return finish(c.session.Answer(c.ctx(), request.TaskID, request.MessageID, request.Text))
}

func approve(c *call, request approveRequest) (done, error) {
	return finish(request.apply(c.ctx(), c.session))
}

func (r approveRequest) apply(ctx context.Context, to *session.Session) error {
	if r.Approved == nil {
		return blackboard.Refuse(blackboard.CodeInvalid, "approved: must be true or false")
	}
	return to.Approve(ctx, r.TaskID, r.MessageID, *r.Approved)
}

func getBoard(c *call) (blackboard.Board, error) { return c.session.Board(c.ctx()) }

func deleteSession(c *call) (done, error) { return finish(c.session.Delete(c.ctx())) }

func setProfile(c *call, profile blackboard.Profile) (done, error) {
	return finish(c.session.SetProfile(c.ctx(), profile))
}

func (s *Server) createToken(c *call) (sessionToken, error) { return s.keys.issue(c.sessionID) }

func takeOver(c *call, request takeOverRequest) (done, error) {
	return finish(c.session.TakeOver(c.ctx(), request.TaskID))
}

func redeliver(c *call) (done, error) { return finish(c.session.Redeliver(c.ctx())) }
