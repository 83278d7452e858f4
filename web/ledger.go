package web

import (
	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/internal/ledger"
)

func getLedger(c *call) (ledger.Ledger, error) {
	return ledger.Read(c.session.ID(), ledger.Snapshot(func(after int64, epoch string) (ledger.Page, error) {
		page, err := c.session.Read(c.ctx(), blackboard.Journal, session.Cursor{After: after, Epoch: epoch}, maxPageLength)
		return ledger.Page{Entries: page.Entries, Last: page.Last, Epoch: page.Epoch}, err
	}))
}
