package session_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/boltstore"
	"github.com/taskagent/task-agent/blackboard/redisstore"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/redistest"
)

const patience = 90 * time.Second

var quiet = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) {
	redisstore.LogTo(quiet)
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"))
}

// fleet is the nodes of one store, and the brain that they share.
type fleet struct {
	t *testing.T
	// open returns a node's connection to the store.
	open  func() blackboard.Store
	brain *puppet
}

func newFleet(t *testing.T, open func() blackboard.Store) *fleet {
	return &fleet{t: t, open: open, brain: &puppet{calls: make(chan *call, 64)}}
}

func onRedis(t *testing.T, url string) *fleet {
	return newFleet(t, func() blackboard.Store {
		store, err := redisstore.Open(url)
		must(t, err)
		t.Cleanup(func() { _ = store.Close() })
		return store
	})
}

func onBolt(t *testing.T) *fleet {
	store, err := boltstore.Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return newFleet(t, func() blackboard.Store { return store })
}

// onEachStore runs a test that needs one node at a time.
func onEachStore(t *testing.T, test func(*testing.T, *fleet)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { t.Parallel(); test(t, onBolt(t)) })
	t.Run("redis", func(t *testing.T) { t.Parallel(); test(t, onRedis(t, redistest.New(t).URL())) })
}

func twoNodes(t *testing.T, options session.Options) (f *fleet, a, b node) {
	t.Parallel()
	f = onRedis(t, redistest.New(t).URL())
	return f, f.start(options), f.start(options)
}

type node struct {
	*session.Service
	t *testing.T
}

func (f *fleet) start(options session.Options) node {
	if options.Store == nil {
		options.Store = f.open()
	}
	options.Fast, options.Logger = f.brain, quiet
	if options.Limits.WindowsPerSecond == 0 {
		options.Limits.WindowsPerSecond = 1e6
	}
	service, err := session.New(options)
	must(f.t, err)
	f.t.Cleanup(func() { _ = service.Close(context.Background()) })
	return node{service, f.t}
}

func (n node) session(id string) *session.Session {
	handle, err := n.Session(id)
	must(n.t, err)
	return handle
}

func window(id, text string) blackboard.Window {
	return blackboard.Window{ID: id, Events: []blackboard.Event{blackboard.Say(text)}}
}

func (n node) say(id, text string) {
	n.t.Helper()
	_, err := n.session(id).SubmitWindow(n.t.Context(), window("", text))
	must(n.t, err)
}

// turn says something and returns the final that follows.
func (n node) turn(id, text string) chat.Message {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	handle := n.session(id)
	_, err := handle.SubmitWindow(ctx, window("", text))
	must(n.t, err)
	for {
		message, err := handle.NextChatMessage(ctx)
		if must(n.t, err); message.Kind == chat.Final {
			return message
		}
	}
}

func (n node) board(id string) blackboard.Board {
	n.t.Helper()
	board, err := n.session(id).Board(n.t.Context())
	must(n.t, err)
	return board
}

func (n node) claim(request handoff.ClaimRequest) *handoff.Claim {
	n.t.Helper()
	request.Worker = "worker"
	claim, err := n.Claim(n.t.Context(), request)
	must(n.t, err)
	return claim
}

// await claims the task that must come next.
func (n node) await(key string, request handoff.ClaimRequest) *handoff.Claim {
	n.t.Helper()
	request.WaitMS = patience.Milliseconds()
	claim := n.claim(request)
	if claim == nil || claim.Stage.Key != key {
		n.t.Fatalf("claimed %+v, want the stage %q", claim, key)
	}
	return claim
}

func (n node) finish(claim *handoff.Claim) {
	n.t.Helper()
	must(n.t, n.Report(n.t.Context(), claim.LeaseID, handoff.Report{Outcome: handoff.OutcomeSuccess, FeedbackText: "done"}))
}

// puppet is a brain that the user's last message scripts. After "plan:" comes what the deep brain writes. The test
// itself writes the deep answer to byHandDeep and the think for byHand. Anything else is echoed.
type puppet struct{ calls chan *call }

const (
	byHand     = "let me think"
	byHandDeep = "plan:"
	noop       = `<intent>{"relation":"noop"}</intent>`
)

func stage(key string, fields ...string) string {
	return fmt.Sprintf(`<stage_task>{%s}</stage_task>`, strings.Join(append(fields, fmt.Sprintf(`"key":%q,"goal":"Do %s"`, key, key)), ","))
}

func plan(stages ...string) string {
	return "plan:" + strings.Join(stages, "") + "<final_summary>Planned.</final_summary>"
}

type call struct {
	*brain.Request
	ctx    context.Context
	pieces chan string
}

func (c *call) write(text string) { c.pieces <- text }
func (c *call) end(text string)   { c.write(text); close(c.pieces) }

func scripted(request *brain.Request) string {
	switch request.Purpose {
	case brain.Think:
		text := request.Window[len(request.Window)-1].Text
		switch {
		case text == byHand:
			return ""
		case strings.HasPrefix(text, "plan:"):
			return `<intent>{"relation":"new","summary":"A plan","deep":true}</intent>`
		}
		return noop + "<reply>re: " + text + "</reply>"
	case brain.Deep:
		return strings.TrimPrefix(request.Subject.Request[0].Text, "plan:")
	case brain.Report:
		return "All done."
	}
	return "NONE"
}

func (p *puppet) Stream(ctx context.Context, request *brain.Request) iter.Seq2[brain.Piece, error] {
	return func(yield func(brain.Piece, error) bool) {
		if text := scripted(request); text != "" {
			yield(brain.Piece{Text: text}, nil)
			return
		}
		c := &call{request, ctx, make(chan string, 4096)}
		p.calls <- c
		for {
			select {
			case text, open := <-c.pieces:
				if !open || !yield(brain.Piece{Text: text}, nil) {
					return
				}
			case <-ctx.Done():
				yield(brain.Piece{}, ctx.Err())
				return
			}
		}
	}
}

func (f *fleet) call(purpose brain.Purpose) *call {
	f.t.Helper()
	c := receive(f.t, f.brain.calls)
	if c.Purpose != purpose {
		f.t.Fatalf("the brain was asked to %s, want %s", c.Purpose, purpose)
	}
	return c
}

// entries returns a whole log.
func entries[T any](n node, id string, log blackboard.Log) (all []T) {
	n.t.Helper()
	for cursor := (session.Cursor{}); ; {
		page, err := n.session(id).Read(n.t.Context(), log, cursor, 1000)
		must(n.t, err)
		for _, entry := range page.Entries {
			var decoded T
			must(n.t, json.Unmarshal(entry, &decoded))
			all = append(all, decoded)
		}
		if cursor.After = page.Next; page.Next == page.Last {
			return all
		}
	}
}

func (n node) createdKeys(id string) (keys []string) {
	for _, event := range entries[blackboard.Record[handoff.Notice]](n, id, blackboard.Handoffs) {
		if event.Type == handoff.TaskCreated {
			keys = append(keys, event.Payload.Key)
		}
	}
	return keys
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantList[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantCode(t *testing.T, err error, code blackboard.Code) blackboard.Error {
	t.Helper()
	refusal, ok := errors.AsType[*blackboard.Error](err)
	if !ok || refusal.Code != code {
		t.Fatalf("got the error %v, want the code %s", err, code)
	}
	return *refusal
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
