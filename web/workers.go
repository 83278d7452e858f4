package web

import (
	"net/http"

	"github.com/taskagent/task-agent/handoff"
)

func (s *Server) announce(c *call, announcement handoff.Announcement) (handoff.OperatorActions, error) {
	return s.service.Announce(c.ctx(), c.param("worker"), announcement)
}

func (s *Server) claim(c *call, request handoff.ClaimRequest) (*handoff.Claim, error) {
	ctx, release := s.untilDrained(c.ctx())
	defer release()
	claim, err := s.service.Claim(ctx, request)
	if claim == nil && (err == nil || ctx.Err() != nil) {
		return nil, c.NoContent(http.StatusNoContent)
	}
	return claim, err
}

func (s *Server) heartbeat(c *call, heartbeat handoff.Heartbeat) (handoff.Pulse, error) {
	return s.service.Heartbeat(c.ctx(), c.param("lease_id"), heartbeat)
}

func (s *Server) report(c *call, report handoff.Report) (done, error) {
	return finish(s.service.Report(c.ctx(), c.param("lease_id"), report))
}
