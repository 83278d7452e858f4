package chat_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/chat"
)

const webhookSecret = "whsec_dGFzay1hZ2VudCB0ZXN0IHNpZ25pbmcga2V5IQ=="

func webhookTo(t *testing.T, handler http.HandlerFunc) *chat.Webhook {
	t.Helper()
	endpoint := httptest.NewServer(handler)
	t.Cleanup(endpoint.Close)
	hook, err := chat.NewWebhook(strings.Replace(endpoint.URL, "//", "//user:hidden@", 1)+"/hidden?key=hidden", webhookSecret)
	if err != nil {
		t.Fatal(err)
	}
	return hook
}

func storedMessage(session, epoch string, seq int64) *chat.Frame {
	return &chat.Frame{SessionID: session, Epoch: epoch, Seq: seq, Type: chat.FrameMessage, Message: &chat.Message{Text: "你好"}}
}

func TestWebhookSignsAndNamesEachDelivery(t *testing.T) {
	verifier, err := standardwebhooks.NewWebhook(webhookSecret)
	if err != nil {
		t.Fatal(err)
	}
	type delivery struct{ id, body string }
	received := make(chan delivery, 1)
	hook := webhookTo(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := verifier.Verify(body, r.Header); err != nil {
			t.Error(err)
		}
		received <- delivery{r.Header.Get("webhook-id"), string(body)}
	})
	send := func(frame *chat.Frame) delivery {
		if err := hook.Send(t.Context(), frame); err != nil {
			t.Fatal(err)
		}
		return <-received
	}

	shared := storedMessage("a.b", "e", 1)
	shared.Encoded = shared.JSON()
	before := string(shared.Encoded)
	first := send(shared)
	if got := gjson.Get(first.body, "[session_id,type,seq,message.text]").Raw; got != `["a.b","message",1,"你好"]` {
		t.Errorf("chat body = %s", first.body)
	}
	if string(shared.Encoded) != before {
		t.Error("the shared frame was changed")
	}
	if again := send(shared); again != first || strings.Contains(first.id, ".") {
		t.Errorf("first %v, again %v", first, again)
	}
	const event = `{"seq":1,"event_type":"task.created","session_id":"a.b"}`
	task := send(&chat.Frame{SessionID: "a.b", Epoch: "e", Seq: 1, Encoded: []byte(event)})
	if task.body != event {
		t.Errorf("task body = %s", task.body)
	}
	ids := map[string]bool{first.id: true, task.id: true}
	for _, frame := range []*chat.Frame{storedMessage("a.c", "e", 1), storedMessage("a.b", "f", 1), storedMessage("a.b", "e", 2), storedMessage("a.", "be", 1)} {
		ids[send(frame).id] = true
	}
	if len(ids) != 6 {
		t.Errorf("six deliveries have the ids %v", ids)
	}
	if err := hook.Send(t.Context(), &chat.Frame{Type: chat.FrameDelta}); err != nil || len(received) > 0 {
		t.Errorf("a delta was posted, or failed: %v", err)
	}
}

func TestWebhookFailuresTellTheOutboxWhatToDo(t *testing.T) {
	for _, test := range []struct {
		status     int
		retryAfter string
		wait       time.Duration
		permanent  bool
	}{
		{status: 500}, {status: 404}, {status: 307}, {status: 302},
		{status: 410, permanent: true},
		{status: 429, retryAfter: "7", wait: 7 * time.Second},
		{status: 503, retryAfter: "Fri, 01 Jan 2100 00:00:00 GMT", wait: 24 * time.Hour},
		{status: 503, retryAfter: "Sat, 01 Jan 2000 00:00:00 GMT"},
		{status: 503, retryAfter: "soon"},
	} {
		var attempts atomic.Int32
		hook := webhookTo(t, func(w http.ResponseWriter, _ *http.Request) {
			attempts.Add(1)
			w.Header().Set("Retry-After", test.retryAfter)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(test.status)
		})
		failure, ok := errors.AsType[*chat.WebhookError](hook.Send(t.Context(), storedMessage("s", "e", 1)))
		if !ok || failure.Status != test.status || failure.RetryAfter() != test.wait || failure.Permanent() != test.permanent || attempts.Load() != 1 {
			t.Errorf("%+v: got %#v after %d attempts", test, failure, attempts.Load())
		}
	}
}

func TestWebhookErrorsHoldNoSecrets(t *testing.T) {
	hook := webhookTo(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	failures := []error{hook.Send(t.Context(), storedMessage("s", "e", 1))}
	for _, bad := range [][2]string{
		{"ftp://127.0.0.1/hidden", webhookSecret}, {"http://[hidden", webhookSecret}, {"/hidden", webhookSecret},
		{"http://127.0.0.1/hidden", "whsec_hidden!"}, {"http://127.0.0.1/hidden", ""},
	} {
		_, err := chat.NewWebhook(bad[0], bad[1])
		failures = append(failures, err)
	}
	for i, err := range failures {
		if err == nil || strings.Contains(err.Error(), "hidden") {
			t.Errorf("case %d: %v", i, err)
		}
	}
}
