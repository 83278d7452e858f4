package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

// Session is a handle on one conversation. The session exists from its first write.
type Session struct {
	client *Client
	path   string
}

// Session makes no call.
func (c *Client) Session(id string) *Session {
	return &Session{client: c, path: "/v1/sessions/" + url.PathEscape(id)}
}

// Say submits a window of one user message.
func (s *Session) Say(ctx context.Context, text string) (blackboard.Receipt, error) {
	return s.SubmitWindow(ctx, blackboard.Window{Events: []blackboard.Event{blackboard.Say(text)}})
}

// SubmitWindow returns once the window is stored. One without an ID is given one, so that retries cannot repeat it.
func (s *Session) SubmitWindow(ctx context.Context, window blackboard.Window) (blackboard.Receipt, error) {
	if window.ID == "" {
		window.ID = "window-" + rand.Text()
	}
	return fetch[blackboard.Receipt](ctx, s.client, request{method: http.MethodPost, path: s.path + "/windows", body: window})
}

// AddEvents stores events for the service to cut into windows, and returns their ids.
func (s *Session) AddEvents(ctx context.Context, events []blackboard.Event) ([]string, error) {
	events = slices.Clone(events)
	ids := make([]string, len(events))
	for i := range events {
		if events[i].ID == "" {
			events[i].ID = "event-" + rand.Text()
		}
		ids[i] = events[i].ID
	}
	if err := s.client.call(ctx, request{method: http.MethodPost, path: s.path + "/events", body: events}, nil); err != nil {
		return nil, err
	}
	return ids, nil
}

// Cancel stops all the session's work.
func (s *Session) Cancel(ctx context.Context) error {
	return s.client.call(ctx, request{method: http.MethodPost, path: s.path + "/cancel"}, nil)
}

// Answer replies to a task's question. messageID is that of the blocker that asked, and keeps a late reply from landing
// on a later question. It may be empty, so the call is not repeated after a cut connection.
func (s *Session) Answer(ctx context.Context, taskID, messageID, text string) error {
	return s.reply(ctx, "/answer", messageID, map[string]any{"task_id": taskID, "text": text})
}

// Approve allows or refuses the call that a task waits on. messageID is as for Answer.
func (s *Session) Approve(ctx context.Context, taskID, messageID string, approved bool) error {
	return s.reply(ctx, "/approve", messageID, map[string]any{"task_id": taskID, "approved": approved})
}

func (s *Session) reply(ctx context.Context, route, messageID string, body map[string]any) error {
	if messageID != "" {
		body["message_id"] = messageID
	}
	return s.client.Do(ctx, http.MethodPost, s.path+route, body, nil)
}

// SetProfile says whom the session serves.
func (s *Session) SetProfile(ctx context.Context, profile blackboard.Profile) error {
	return s.client.Do(ctx, http.MethodPut, s.path+"/profile", profile, nil)
}

// Board returns the session's intents and tasks.
func (s *Session) Board(ctx context.Context) (blackboard.Board, error) {
	return fetch[blackboard.Board](ctx, s.client, request{method: http.MethodGet, path: s.path})
}

// Delete stops and erases the session.
func (s *Session) Delete(ctx context.Context) error {
	return s.client.Do(ctx, http.MethodDelete, s.path, nil, nil)
}

// Token is a key to one session, fit for a browser.
type Token struct {
	Token     string  `json:"token"`
	ExpiresAt float64 `json:"expires_at"`
}

// Token issues a session token.
func (s *Session) Token(ctx context.Context) (Token, error) {
	return fetch[Token](ctx, s.client, request{method: http.MethodPost, path: s.path + "/tokens"})
}

// Cursor is a place in a session's frames or journal. The zero Cursor is the start.
type Cursor struct {
	After int64
	// Epoch, if set, makes the service refuse the cursor once the session has been erased and made anew.
	Epoch string
}

func (c Cursor) query(limit int) string {
	query := url.Values{"after": {strconv.FormatInt(c.After, 10)}}
	if c.Epoch != "" {
		query.Set("epoch", c.Epoch)
	}
	if limit > 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	return "?" + query.Encode()
}

// Paging says where a page ends (Next) and where its log does (Last).
type Paging struct {
	Next  int64  `json:"next"`
	Last  int64  `json:"last"`
	Epoch string `json:"epoch"`
}

// Cursor is where the next page starts.
func (p Paging) Cursor() Cursor { return Cursor{After: p.Next, Epoch: p.Epoch} }

// FramePage is a page of stored frames.
type FramePage struct {
	Frames []chat.Frame `json:"frames"`
	Paging
}

// JournalPage is a page of internal events.
type JournalPage struct {
	Events []json.RawMessage `json:"events"`
	Paging
}

// Messages returns stored frames. A limit of 0 takes the service's default.
func (s *Session) Messages(ctx context.Context, from Cursor, limit int) (FramePage, error) {
	return fetch[FramePage](ctx, s.client, request{method: http.MethodGet, path: s.path + "/messages" + from.query(limit)})
}

// Journal returns internal events. A limit of 0 takes the service's default.
func (s *Session) Journal(ctx context.Context, from Cursor, limit int) (JournalPage, error) {
	return fetch[JournalPage](ctx, s.client, request{method: http.MethodGet, path: s.path + "/journal" + from.query(limit)})
}
