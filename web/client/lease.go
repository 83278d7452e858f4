package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/taskagent/task-agent/handoff"
)

// Leases are the calls of an action agent. A *Client has them, and so has a *session.Service in the same process.
type Leases interface {
	Claim(ctx context.Context, request handoff.ClaimRequest) (*handoff.Claim, error)
	Heartbeat(ctx context.Context, leaseID string, beat handoff.Heartbeat) (handoff.Pulse, error)
	Report(ctx context.Context, leaseID string, report handoff.Report) error
	Announce(ctx context.Context, worker string, announcement handoff.Announcement) (handoff.OperatorActions, error)
}

// Claim takes one task, or returns nil if none came within the request's wait.
func (c *Client) Claim(ctx context.Context, claim handoff.ClaimRequest) (*handoff.Claim, error) {
	wait := time.Duration(claim.WaitMS) * time.Millisecond
	return fetch[*handoff.Claim](ctx, c, request{method: http.MethodPost, path: "/v1/handoffs/claim", body: claim, once: true, wait: wait})
}

// Heartbeat extends a lease. CodeLeaseLost means that it has already ended.
func (c *Client) Heartbeat(ctx context.Context, leaseID string, beat handoff.Heartbeat) (handoff.Pulse, error) {
	return fetch[handoff.Pulse](ctx, c, request{method: http.MethodPost, path: leasePath(leaseID) + "/heartbeat", body: beat})
}

// Report sends feedback on a leased task.
func (c *Client) Report(ctx context.Context, leaseID string, report handoff.Report) error {
	return c.call(ctx, request{method: http.MethodPost, path: leasePath(leaseID) + "/feedback", body: report}, nil)
}

// Announce tells the service what a worker can do, and returns the operator's entries for those actions.
func (c *Client) Announce(ctx context.Context, worker string, announcement handoff.Announcement) (handoff.OperatorActions, error) {
	return fetch[handoff.OperatorActions](ctx, c, request{method: http.MethodPut, path: "/v1/workers/" + url.PathEscape(worker), body: announcement})
}

func leasePath(leaseID string) string { return "/v1/leases/" + url.PathEscape(leaseID) }
