//go:build !race

package bench

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/llm"
	modelclient "github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/web"
)

// TestAllocationsPerToken follows single tokens from the model's socket through the client, the parser and the hub
// to a WebSocket. Both far ends are in the count, and allocate nothing.
func TestAllocationsPerToken(t *testing.T) {
	const most = 5
	event := func(text string) string { return `data: {"choices":[{"delta":{"content":"` + text + `"}}]}` + "\n\n" }
	events := make(chan string, 1)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for r.Header.Get(modelclient.CallHeader) == string(brain.Think) {
			next, ok := <-events
			if !ok {
				return
			}
			_, _ = io.WriteString(w, next)
			w.(http.Flusher).Flush()
		}
		_, _ = io.WriteString(w, event("NONE")+"data: [DONE]\n\n")
	}))
	defer provider.Close()
	defer close(events)

	client, err := modelclient.New(modelclient.Config{BaseURL: provider.URL, Model: "test"})
	must(t, err)
	service, err := session.New(session.Options{Fast: llm.New(client, "")})
	must(t, err)
	defer func() { must(t, service.Close(context.Background())) }()
	server, err := web.New(service, web.Options{})
	must(t, err)
	front := httptest.NewServer(server)
	defer front.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	s, err := (&target{process: &process{url: front.URL}, http: front.Client()}).dial(ctx, "demo")
	must(t, err)
	defer s.drop()

	must(t, s.say(ctx, "Tell me a story"))
	events <- event(`<intent>{\"relation\":\"noop\"}</intent><reply>Once`)
	heard := &turn{}
	must(t, s.follow(ctx, func(frame []byte) (bool, error) {
		_, err := heard.observe(frame)
		return !heard.at(firstText).IsZero(), err
	}))

	defer context.AfterFunc(ctx, s.drop)()
	token := event(" upon")
	allocations := testing.AllocsPerRun(2000, func() {
		events <- token
		_, frame, err := s.Reader(context.Background())
		if err == nil {
			_, err = io.Copy(io.Discard, frame)
		}
		must(t, err)
	})
	if allocations > most {
		t.Errorf("a delivered token takes %v allocations; the most allowed is %d", allocations, most)
	}
}

func must(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}
