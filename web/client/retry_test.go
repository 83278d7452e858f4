package client

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

func refuse(w http.ResponseWriter, status int, code blackboard.Code) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"code":%q,"message":"no"}}`, code)
}

func TestAWindowIsRetriedUnderOneID(t *testing.T) {
	bodies := make(chan string, 9)
	service := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		switch len(bodies) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			refuse(w, http.StatusServiceUnavailable, blackboard.CodeUnavailable)
		case 3:
			refuse(w, http.StatusTooManyRequests, blackboard.CodeRateLimited)
		case 4:
			http.Error(w, "<html>", http.StatusBadGateway)
		default:
			fmt.Fprint(w, `{"generation":7}`)
		}
	})
	if receipt, err := service.Session("s").Say(t.Context(), "hi"); err != nil || receipt.Generation != 7 {
		t.Fatalf("got %+v, %v", receipt, err)
	}
	first := <-bodies
	for range 4 {
		if again := <-bodies; again != first || decode[blackboard.Window](t, []byte(again)).ID == "" {
			t.Errorf("sent %s and then %s", first, again)
		}
	}
}

func TestWhatMustNotBeRetried(t *testing.T) {
	for name, respond := range map[string]func(http.ResponseWriter){
		"a cut approval": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"a refusal":      func(w http.ResponseWriter) { refuse(w, http.StatusBadRequest, blackboard.CodeInvalid) },
		"a redirect": func(w http.ResponseWriter) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(http.StatusFound)
		},
		"a wait past RetryFor": func(w http.ResponseWriter) {
			w.Header().Set("Retry-After", "3600")
			refuse(w, http.StatusTooManyRequests, blackboard.CodeRateLimited)
		},
	} {
		var calls atomic.Int32
		service := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			respond(w)
		})
		if err := service.Session("s").Approve(t.Context(), "task-1", "", true); err == nil || calls.Load() != 1 {
			t.Errorf("%s: %d calls, %v", name, calls.Load(), err)
		}
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	if delay := retryDelay(&blackboard.Error{RetryAfter: time.Minute}, 0); delay != time.Minute {
		t.Errorf("waits %v", delay)
	}
}

// eventStream is the example frames as the service would send them to a client whose cursor is at after.
func eventStream(frames []json.RawMessage, after int64) []byte {
	var stream bytes.Buffer
	for _, frame := range frames {
		stream.WriteString(": keep-alive\n\ndata: ")
		_ = json.Compact(&stream, frame)
		stream.WriteString("\n\n")
		var stored chat.Frame
		if json.Unmarshal(frame, &stored) == nil && stored.Seq > 0 && stored.Seq <= after {
			stream.Reset()
		}
	}
	return stream.Bytes()
}

func TestChatGivesEachStoredFrameOnceWhereverTheStreamIsCut(t *testing.T) {
	frames := example[[]json.RawMessage](t, "frames.json")
	stored := slices.DeleteFunc(slices.Clone(frames), func(frame json.RawMessage) bool { return decode[chat.Frame](t, frame).Seq == 0 })
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			var connections atomic.Uint64
			service := serve(t, func(w http.ResponseWriter, r *http.Request) {
				after, _ := strconv.ParseInt(r.FormValue("after"), 10, 64)
				if after > 0 && r.FormValue("epoch") != "e1" {
					t.Errorf("resumed with %s", r.URL)
				}
				stream := eventStream(frames, after)
				if n := connections.Add(1); n <= 3 {
					stream = stream[:rand.New(rand.NewPCG(seed, n)).IntN(len(stream))]
				}
				w.Header().Set("Content-Type", "text/event-stream")
				_, _ = w.Write(stream)
			})
			seen, streamed := 0, map[string]string{}
			for frame, err := range service.Session("demo").Chat(t.Context(), Cursor{}) {
				switch {
				case err != nil:
					t.Fatal(err)
				case frame.Type == chat.FrameDelta && streamed[frame.MessageID] != "":
					t.Errorf("%s started again with no abort", frame.MessageID)
				case frame.Seq == 0:
					streamed[frame.MessageID] = frame.Text
				default:
					assertSameJSON(t, frame, stored[seen])
					if seen++; seen == len(stored) {
						return
					}
				}
			}
			t.Error("the sequence ended")
		})
	}
}

func TestChatStartsOverAfterALostCursorAndEndsOnARefusal(t *testing.T) {
	service := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "after=0" {
			refuse(w, http.StatusUnauthorized, blackboard.CodeUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"type":"error","error":{"code":"cursor_lost","message":"erased"}}`+"\n\n")
	})
	var errs []error
	for _, err := range service.Session("demo").Chat(t.Context(), Cursor{9, "old"}) {
		errs = append(errs, err)
	}
	if len(errs) != 2 || !HasCode(errs[0], blackboard.CodeCursorLost) || !HasCode(errs[1], blackboard.CodeUnauthorized) {
		t.Errorf("got %v", errs)
	}
}
