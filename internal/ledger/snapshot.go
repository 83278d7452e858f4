package ledger

import "encoding/json"

// Page is a run of a journal's entries. Last is the number of entries in the whole journal.
type Page struct {
	Entries []json.RawMessage
	Last    int64
	Epoch   string
}

// Snapshot pages through a journal as far as it went at the first read. That is the end of a step, and a busy session
// cannot keep the reader going. read must refuse an epoch that is not the session's.
func Snapshot(read func(after int64, epoch string) (Page, error)) func(after int64) ([]json.RawMessage, error) {
	last, epoch := int64(-1), ""
	return func(after int64) ([]json.RawMessage, error) {
		if last >= 0 && after >= last {
			return nil, nil
		}
		page, err := read(after, epoch)
		if err != nil {
			return nil, err
		}
		if last < 0 {
			last, epoch = page.Last, page.Epoch
		}
		return page.Entries[:min(len(page.Entries), int(max(last-after, 0)))], nil
	}
}
