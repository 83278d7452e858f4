package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/web/client"
)

type route struct {
	name    string
	through player
}

// routes end at the plan's summary, except those of an action agent, which also do the stages. They come first,
// since they must find no other turn's tasks waiting.
var routes = []route{
	{"WebSocket and claims", withAgent(overHTTP)},
	{"WebSocket and MCP", withAgent(overMCP)},
	{"WebSocket", overWebSocket},
	{"SSE", overSSE},
	{"AG-UI", overAGUI},
	{"AI SDK", overAISDK},
	{"Go client", overGoClient},
}

func (r *rig) interfaces(ctx context.Context) error {
	err := r.each(ctx, r.Stores, func(on *target) error {
		if err := r.timeRoutes(ctx, on, append(routes, route{"chat command, from its start", r.overCLI})...); err != nil {
			return err
		}
		return r.timeClients(ctx, on)
	})
	if err != nil {
		return err
	}
	hooks := &receiver{}
	server := httptest.NewServer(hooks)
	defer server.Close()
	return r.each(ctx, r.Stores, func(on *target) error { return r.timeRoutes(ctx, on, route{"webhooks", hooks.play}) },
		"TASK_AGENT_CHAT_WEBHOOK_URL="+server.URL+"/chat", "TASK_AGENT_HANDOFF_WEBHOOK_URL="+server.URL+"/handoffs",
		"TASK_AGENT_DISPATCH=claim", "TASK_AGENT_WEBHOOK_SECRET=whsec_"+base64.StdEncoding.EncodeToString([]byte(rand.Text())))
}

func (r *rig) timeRoutes(ctx context.Context, on *target, routes ...route) error {
	for _, route := range routes {
		// This turn opens connections, and lets a client start.
		if err := r.model.begin(plan(1)).play(ctx, on, route.through); err != nil {
			return fmt.Errorf("%s: %w", route.name, err)
		}
		for _, size := range []int{1, 10} {
			script, times, cpu := plan(size), make([]float64, r.count(max(30/size, 5))), on.cpu()
			for i := range times {
				began := time.Now()
				if err := r.model.begin(script).play(ctx, on, route.through); err != nil {
					return fmt.Errorf("%s: %w", route.name, err)
				}
				times[i] = ms(time.Since(began))
			}
			r.table.add(fmt.Sprintf("%s %dx", on.name, size), route.name+", ms", percentile(times, 50))
			r.table.add(fmt.Sprintf("%s %dx", on.name, size), route.name+", CPU ms", (on.cpu()-cpu)/float64(len(times)))
		}
	}
	return nil
}

func withAgent(work agent) player {
	return func(ctx context.Context, on *target, t *turn) error {
		s, err := on.dial(ctx, t.session)
		if err != nil {
			return err
		}
		defer s.drop()
		return s.carryOut(ctx, on, t, work)
	}
}

func overMCP(ctx context.Context, on *target) error {
	call := func(tool string, arguments object) (gjson.Result, error) {
		reply, err := on.fetch(ctx, "/mcp", object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{"name": tool, "arguments": arguments}})
		result := gjson.GetBytes(reply, "result")
		if err == nil && (!result.Exists() || result.Get("isError").Bool()) {
			err = fmt.Errorf("%s was refused: %s", tool, reply)
		}
		return gjson.Parse(result.Get("content.0.text").Str), err
	}
	claimed, err := call("claim", claimBody)
	if err == nil {
		_, err = call("report", object{"lease_id": claimed.Get("claim.lease_id").Str, "outcome": "success", "feedback_text": prose(10)})
	}
	return err
}

func overSSE(ctx context.Context, on *target, t *turn) error {
	stream, err := on.open(ctx, sessionPath(t.session)+"/chat", nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	if _, err := on.client().Session(t.session).Say(ctx, t.text); err != nil {
		return err
	}
	return followEvents(stream, t.observe)
}

func overGoClient(ctx context.Context, on *target, t *turn) error {
	session := on.client().Session(t.session)
	if _, err := session.Say(ctx, t.text); err != nil {
		return err
	}
	for frame, err := range session.Chat(ctx, client.Cursor{}) {
		if err != nil {
			return err
		}
		if frame.Message != nil {
			if ended, err := t.hear(frame.Message.Kind, frame.Message.Text); ended {
				return err
			}
		}
	}
	return ctx.Err()
}

func overAGUI(ctx context.Context, on *target, t *turn) error {
	message := object{"id": "m1", "role": "user", "content": t.text}
	return converse(ctx, on, t, "/v1/ag-ui", object{"threadId": t.session, "runId": "r1", "messages": []object{message}}, "RUN_FINISHED")
}

func overAISDK(ctx context.Context, on *target, t *turn) error {
	message := object{"id": "m1", "role": "user", "parts": []object{{"type": "text", "text": t.text}}}
	return converse(ctx, on, t, "/v1/ai-sdk", object{"id": t.session, "trigger": "submit-message", "messages": []object{message}}, "finish")
}

// converse reads a chat protocol's response up to an event of the type last.
func converse(ctx context.Context, on *target, t *turn, path string, body object, last string) error {
	stream, err := on.open(ctx, path, body)
	if err != nil {
		return err
	}
	defer stream.Close()
	texts := map[string][]byte{} // by message, since the reply and the summary can stream at once
	err = followEvents(stream, func(event []byte) (bool, error) {
		if delta := gjson.GetBytes(event, "delta").Str; delta != "" {
			id := cmp.Or(gjson.GetBytes(event, "messageId").Str, gjson.GetBytes(event, "id").Str)
			texts[id] = append(texts[id], delta...)
		}
		return gjson.GetBytes(event, "type").Str == last, nil
	})
	for _, text := range texts {
		if string(text) == t.final {
			return err
		}
	}
	return cmp.Or(err, fmt.Errorf("the response ended without the summary: %q", texts))
}

// receiver is the far end of both webhooks.
type receiver struct{ inboxes sync.Map }

func (h *receiver) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	frame, _ := io.ReadAll(r.Body) // A cut body names no session.
	if inbox, ok := h.inboxes.Load(gjson.GetBytes(frame, "session_id").Str); ok && r.URL.Path == "/chat" {
		select {
		case inbox.(chan []byte) <- frame:
		case <-r.Context().Done():
		}
	}
}

func (h *receiver) play(ctx context.Context, on *target, t *turn) error {
	inbox := make(chan []byte)
	h.inboxes.Store(t.session, inbox)
	defer h.inboxes.Delete(t.session)
	if _, err := on.client().Session(t.session).Say(ctx, t.text); err != nil {
		return err
	}
	for {
		select {
		case frame := <-inbox:
			if ended, err := t.observe(frame); ended {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
