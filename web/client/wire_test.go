package client

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
)

type exchange struct {
	Method, Path   string
	Request, Reply json.RawMessage
	Status         int
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func example[T any](t *testing.T, name string) T {
	t.Helper()
	data, err := os.ReadFile("../testdata/wire/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return decode[T](t, data)
}

func assertSameJSON(t *testing.T, got any, want []byte) {
	t.Helper()
	encoded, err := json.Marshal(got)
	if err != nil || !reflect.DeepEqual(decode[any](t, encoded), decode[any](t, want)) {
		t.Errorf("got %s (%v)\nwant %s", encoded, err, want)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return New(server.URL+"/", "key")
}

func TestCallsMatchTheWireExamples(t *testing.T) {
	for name, want := range example[map[string]exchange](t, "calls.json") {
		t.Run(name, func(t *testing.T) {
			var sent json.RawMessage
			service := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.Method != want.Method || r.RequestURI != want.Path || r.Header.Get("Authorization") != "Bearer key" {
					t.Errorf("got %s %s %v", r.Method, r.RequestURI, r.Header)
				}
				if body, _ := io.ReadAll(r.Body); len(body) > 0 {
					sent = body
				}
				w.WriteHeader(want.Status)
				_, _ = w.Write(want.Reply)
			})
			reply, err := perform(t, service, name, want.Request)
			if err != nil {
				reply = map[string]any{"error": err}
			}
			assertSameJSON(t, sent, want.Request)
			assertSameJSON(t, reply, want.Reply)
		})
	}
}

func perform(t *testing.T, service *Client, name string, body []byte) (any, error) {
	ctx, session, empty := t.Context(), service.Session("demo"), struct{}{}
	switch name {
	case "submit_window":
		return session.SubmitWindow(ctx, decode[blackboard.Window](t, body))
	case "add_events":
		ids, err := session.AddEvents(ctx, decode[[]blackboard.Event](t, body))
		return map[string]any{"event_ids": ids}, err
	case "cancel":
		return empty, session.Cancel(ctx)
	case "answer":
		return empty, session.Answer(ctx, "task-1", "message-1", "The blue one")
	case "approve":
		return empty, session.Approve(ctx, "task-1", "message-2", false)
	case "set_profile":
		return empty, session.SetProfile(ctx, decode[blackboard.Profile](t, body))
	case "board":
		return session.Board(ctx)
	case "messages":
		return session.Messages(ctx, Cursor{1, "e1"}, 1)
	case "cursor_lost":
		return session.Messages(ctx, Cursor{9, "e0"}, 0)
	case "token":
		return session.Token(ctx)
	case "delete":
		return empty, session.Delete(ctx)
	case "announce":
		return service.Announce(ctx, "robot", decode[handoff.Announcement](t, body))
	case "claim", "claim_nothing":
		return service.Claim(ctx, decode[handoff.ClaimRequest](t, body))
	case "heartbeat":
		return service.Heartbeat(ctx, "lease-1", decode[handoff.Heartbeat](t, body))
	case "lease_lost":
		return service.Heartbeat(ctx, "lease-0", handoff.Heartbeat{})
	case "report":
		return empty, service.Report(ctx, "lease-1", decode[handoff.Report](t, body))
	}
	t.Fatal("no call makes this example")
	return nil, nil
}
