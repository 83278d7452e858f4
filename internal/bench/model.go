package bench

import (
	"bytes"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/internal/testmodel"
)

// turnPrefix begins a turn's id. The id is in the user's message, so the last one in a prompt names the caller.
const turnPrefix = "turn-"

// model answers each call from the script of its turn.
type model struct {
	url   string
	close func()
	last  atomic.Int64
	turns sync.Map
}

func startModel() *model {
	m := &model{}
	server := httptest.NewServer((&testmodel.Server{Forget: true}).Handle(testmodel.Any, m.reply))
	m.url, m.close = server.URL+"/v1", func() { _ = server.Config.Close() }
	return m
}

// begin returns a turn in a session of its own.
func (m *model) begin(s *script) *turn {
	id := turnPrefix + strconv.FormatInt(1e6+m.last.Add(1), 10)
	t := &turn{script: s, session: id, text: id + " " + prose(s.request), calls: map[brain.Purpose][]*testmodel.Request{}}
	m.turns.Store(id, t)
	t.forget = func() { m.turns.Delete(id) }
	return t
}

// find returns the turn with an id, or nil once it has ended.
func (m *model) find(id string) *turn {
	found, _ := m.turns.Load(id)
	t, _ := found.(*turn)
	return t
}

func (m *model) reply(request *testmodel.Request) testmodel.Reply {
	id, _, _ := bytes.Cut(request.Body[max(bytes.LastIndex(request.Body, []byte(turnPrefix)), 0):], []byte(" "))
	purpose := brain.Purpose(request.Purpose)
	if t := m.find(string(id)); t != nil {
		streams := map[brain.Purpose][]string{brain.Acknowledge: t.acknowledge, brain.Think: t.think, brain.Deep: t.deep}
		if tokens := streams[purpose]; tokens != nil {
			t.called(purpose, request)
			return testmodel.Reply{Tokens: tokens, Pace: t.pace}
		}
	}
	return testmodel.Reply{Tokens: []string{prose(40)}}
}
