package bench

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/internal/testmodel"
)

// mark is a moment of a turn.
type mark int

const (
	sent mark = iota
	firstText
	// firstStage is the first handoff as the user hears of it, and firstHandoff as the feed gives it.
	firstStage
	firstHandoff
	firstClaim
	final
	marks
)

var markNames = [marks]string{"", "first text", "first stage in chat", "first handoff on the feed", "waiting claim", "final"}

// turn is one request, as its client and the model saw it.
type turn struct {
	*script
	session, text string
	// typing passes between connecting and sending.
	typing time.Duration
	forget func()

	mu         sync.Mutex
	calls      map[brain.Purpose][]*testmodel.Request
	times      [marks]time.Time
	stagesSeen int
}

// player takes a turn through one interface, and returns when it has ended well.
type player func(context.Context, *target, *turn) error

func (t *turn) play(ctx context.Context, on *target, through player) error {
	defer t.forget()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return through(ctx, on, t)
}

func (t *turn) called(purpose brain.Purpose, request *testmodel.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls[purpose] = append(t.calls[purpose], request)
}

func (t *turn) callsOf(purpose brain.Purpose) []*testmodel.Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.calls[purpose]
}

// reach notes the first time that the turn gets to a mark.
func (t *turn) reach(m mark) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.times[m].IsZero() {
		t.times[m] = time.Now()
	}
}

func (t *turn) at(m mark) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.times[m]
}

// observe takes the turn's next frame, and reports whether it was the last.
func (t *turn) observe(frame []byte) (ended bool, err error) {
	switch chat.FrameType(gjson.GetBytes(frame, "type").Str) {
	case chat.FrameDelta:
		t.reach(firstText)
	case chat.FrameError:
		return true, fmt.Errorf("the turn was refused: %s", frame)
	case chat.FrameMessage:
		return t.hear(chat.Kind(gjson.GetBytes(frame, "message.kind").Str), gjson.GetBytes(frame, "message.text").Str)
	}
	return false, nil
}

func (t *turn) hear(kind chat.Kind, text string) (ended bool, err error) {
	t.reach(firstText)
	switch kind {
	case chat.StageResult:
		t.reach(firstStage)
		t.stagesSeen++
	case chat.Blocker:
		return true, fmt.Errorf("the turn got a blocker: %s", text)
	case chat.Final:
		t.reach(final)
		if t.stagesSeen < t.stages {
			return true, fmt.Errorf("the turn ended after %d of %d stages", t.stagesSeen, t.stages)
		}
		return true, t.check(text)
	}
	return false, nil
}

func (t *turn) check(summary string) error {
	if strings.TrimSpace(summary) != t.final {
		return fmt.Errorf("the turn ended with %q", summary)
	}
	return nil
}

// added is the milliseconds from sending to a mark, less the time that the model itself took on the way there.
// It is NaN if the turn did not get that far.
func (t *turn) added(m mark) float64 {
	if t.at(m).IsZero() {
		return math.NaN()
	}
	whole := ms(t.at(m).Sub(t.at(sent)))
	switch m {
	case firstText:
		return whole - t.modelTime(brain.Acknowledge, "")
	case final:
		return whole - t.modelTime(brain.Think, "</intent>") - t.modelTime(brain.Deep, "</final_summary>")
	default:
		return whole - t.modelTime(brain.Think, "</intent>") - t.modelTime(brain.Deep, "</stage_task>")
	}
}

// modelTime runs from the arrival of a purpose's first call until the model wrote text.
func (t *turn) modelTime(purpose brain.Purpose, text string) float64 {
	for _, call := range t.callsOf(purpose) {
		if at, ok := call.WrittenAt(text); ok {
			return ms(at.Sub(call.Received))
		}
	}
	return math.NaN()
}
