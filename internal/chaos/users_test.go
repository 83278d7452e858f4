package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/internal/testmodel"
	"github.com/taskagent/task-agent/web/client"
)

const threeStages = `<stage_task>{"key":"a","goal":"Fetch the boxes"}</stage_task><reasoning>Packing needs the boxes, and
labels can be printed meanwhile.</reasoning><stage_task>{"key":"b","goal":"Pack the books"}</stage_task>
<stage_task>{"key":"c","goal":"Print the labels","after":[]}</stage_task><final_summary>Boxes first, then books and labels.</final_summary>`

var (
	order   = regexp.MustCompile(`(plan|ask|stop)#(\d+)`)
	rulings = map[string]string{
		"plan": `<intent>{"relation":"new","summary":"Move house","deep":true}</intent><reply>I will plan the move.</reply>`,
		"ask":  `<intent>{"relation":"noop"}</intent><reply>All is going as it should.</reply>`,
		"stop": `<intent>{"relation":"cancel"}</intent><reply>I have stopped it all.</reply>`,
	}
)

// startModel obeys the highest-numbered order in its prompt, and always writes the whole plan.
func startModel(t *testing.T) *testmodel.Server {
	model := testmodel.Start(t)
	model.Pace = testmodel.Pace{FirstToken: 50 * time.Millisecond, TokensPerSecond: 80}
	model.On(testmodel.Any, testmodel.Say("Very well, then.")).On("deep", testmodel.Say(threeStages))
	return model.Handle("think", func(request *testmodel.Request) testmodel.Reply {
		latest := slices.MaxFunc(order.FindAllStringSubmatch(request.Prompt(), -1), func(a, b []string) int {
			first, _ := strconv.Atoi(a[2])
			second, _ := strconv.Atoi(b[2])
			return first - second
		})
		return testmodel.Say(rulings[latest[1]])
	})
}

// user asks for one plan after another, at times asks how it goes or stops it, and keeps all that comes back.
type user struct {
	t        *testing.T
	id       string
	session  *client.Session
	receipts []blackboard.Receipt

	mu     sync.Mutex
	frames []*chat.Frame
	// posted holds the seq of each message that the chat webhook got, without its repeats.
	posted  []int64
	repeats int
	changed chan struct{}
}

func (u *user) change(edit func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	edit()
	select {
	case u.changed <- struct{}{}:
	default:
	}
}

func (u *user) until(what string, holds func() bool) bool {
	for deadline := time.After(patience); ; {
		u.mu.Lock()
		done := holds()
		u.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-u.changed:
		case <-deadline:
			u.t.Errorf("%s waited in vain until %s", u.id, what)
			return false
		}
	}
}

func (u *user) listen(ctx context.Context) {
	drafts := map[string]string{}
	for frame, err := range u.session.Chat(ctx, client.Cursor{}) {
		switch {
		case err != nil:
			if ctx.Err() == nil {
				u.t.Errorf("the stream of %s ended: %v", u.id, err)
			}
			return
		case frame.Type == chat.FrameDelta:
			drafts[frame.MessageID] += frame.Text
		case frame.Type == chat.FrameAbort:
			delete(drafts, frame.MessageID)
		default:
			if message := frame.Message; message != nil {
				if draft := drafts[message.MessageID]; len(draft) > len(message.Text) || message.Text[:len(draft)] != draft {
					u.t.Errorf("%s: the deltas %q do not begin %q", u.id, draft, message.Text)
				}
			}
			u.change(func() { u.frames = append(u.frames, frame) })
		}
	}
}

func (u *user) say(kind string) int64 {
	receipt, err := u.session.Say(u.t.Context(), fmt.Sprintf("%s#%d", kind, len(u.receipts)+1))
	if err != nil {
		u.t.Errorf("%s was refused: %v", u.id, err)
	}
	u.receipts = append(u.receipts, receipt)
	return receipt.Generation
}

func (u *user) await(what string, generation int64, matches func(chat.Payload) bool) bool {
	return u.until(fmt.Sprintf("window %d %s", generation, what), func() bool {
		return slices.ContainsFunc(u.frames, func(frame *chat.Frame) bool {
			return frame.Message != nil && frame.Message.Generation >= generation && matches(frame.Message.Payload)
		})
	})
}

func concludes(payload chat.Payload) bool { return payload.Outcome != "" }

// talk finishes the request under way when ctx ends.
func (u *user) talk(ctx context.Context, longestPause time.Duration) {
	for pause(ctx, longestPause) {
		plan := u.say("plan")
		if !u.await("has a stage", plan, func(payload chat.Payload) bool { return payload.Stage != nil || concludes(payload) }) {
			return
		}
		if kind := []string{"", "", "ask", "stop"}[rand.IntN(4)]; kind != "" && !u.await("is answered", u.say(kind), concludes) {
			return
		}
		if !u.await("has ended", plan, func(payload chat.Payload) bool {
			return concludes(payload) && payload.Outcome != chat.Planned && payload.Outcome != chat.Answered
		}) {
			return
		}
	}
	// If the crashes have made a think fail, its hold lasts until the user speaks.
	u.await("is answered", u.say("ask"), concludes)
}

// webhook gives each user the chat deliveries of their session.
func webhook(users map[string]*user) http.HandlerFunc {
	return func(_ http.ResponseWriter, request *http.Request) {
		var body struct {
			SessionID string `json:"session_id"`
			Seq       int64  `json:"seq"`
		}
		if json.NewDecoder(request.Body).Decode(&body) != nil {
			return // Its node was killed.
		}
		u := users[body.SessionID]
		u.change(func() {
			if slices.Contains(u.posted, body.Seq) {
				u.repeats++
			} else {
				u.posted = append(u.posted, body.Seq)
			}
		})
	}
}
