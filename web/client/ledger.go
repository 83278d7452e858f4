package client

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/taskagent/task-agent/internal/ledger"
)

// longestPage is the most entries that the service puts on a page.
const longestPage = 1000

// Ledger lists a session's model calls and attempts by intent.
type Ledger = ledger.Ledger

// Ledger has the service read the session's whole journal.
func (s *Session) Ledger(ctx context.Context) (Ledger, error) {
	return fetch[Ledger](ctx, s.client, request{method: http.MethodGet, path: s.path + "/ledger"})
}

// JournalPages serves the journal as it stands at the first call, in the form that replay.Export reads.
func (s *Session) JournalPages(ctx context.Context) func(after int64) ([]json.RawMessage, error) {
	return ledger.Snapshot(func(after int64, epoch string) (ledger.Page, error) {
		page, err := s.Journal(ctx, Cursor{After: after, Epoch: epoch}, longestPage)
		return ledger.Page{Entries: page.Events, Last: page.Last, Epoch: page.Epoch}, err
	})
}
