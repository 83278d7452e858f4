package hub

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/memstore"
	"github.com/taskagent/task-agent/chat"
)

// station is a hub on a bus that delivers only when the test says so.
type station struct {
	blackboard.Store
	scene   *scene
	hub     *Hub
	handle  func([]byte)
	inbox   [][]byte
	recapIt bool
}

func (s *station) Subscribe(_ context.Context, _ string, handle func([]byte)) (func(), error) {
	s.handle = handle
	return func() { s.handle, s.inbox = nil, nil }, nil
}

func (s *station) Publish(_ context.Context, _ string, payload []byte) (heard int, err error) {
	for _, other := range s.scene.stations {
		if other.handle != nil {
			other.inbox, heard = append(other.inbox, payload), heard+1
		}
	}
	return heard, nil
}

func (s *station) receive(count int) {
	for ; count > 0 && len(s.inbox) > 0; count-- {
		payload := s.inbox[0]
		s.inbox = s.inbox[1:]
		s.handle(payload)
		synctest.Wait()
	}
	if s.recapIt {
		s.recapIt = false
		s.hub.Committed("s", s.scene.update(), nil)
	}
}

// scene is one session's messages, written and read on several nodes.
type scene struct {
	*rand.Rand
	t        *testing.T
	store    blackboard.Store
	stations []*station
	position blackboard.Position
	last     [blackboard.LogCount]int64
	writers  []*writer
	readers  []*reader
}

type writer struct {
	*Stream
	station *station
	said    string
}

// reader fails the test on any frame that breaks the stream's contract.
type reader struct {
	t      *testing.T
	stop   func()
	seq    int64
	drafts map[string]string
	ended  map[string]bool
}

func (r *reader) Send(_ context.Context, frame *chat.Frame) error {
	id := frame.MessageID
	if message := frame.Message; message != nil {
		id = message.MessageID
		if r.seq++; frame.Seq != r.seq || !strings.HasPrefix(message.Text, r.drafts[id]) {
			r.t.Errorf("%s follows seq %d and the deltas %q", frame.JSON(), r.seq-1, r.drafts[id])
		}
	}
	if r.ended[id] {
		r.t.Errorf("%s follows the end of its message", frame.JSON())
	}
	if r.drafts[id] += frame.Text; frame.Type != chat.FrameDelta {
		r.ended[id] = true
		delete(r.drafts, id)
	}
	return nil
}

func (s *scene) update() *Update {
	update := &Update{Epoch: s.position.Epoch, Last: s.last}
	for _, w := range s.writers {
		update.Speakers = append(update.Speakers, w.RunID)
	}
	return update
}

func (s *scene) commit(at *station, frames ...*chat.Frame) {
	s.last[blackboard.Journal]++
	commit := &blackboard.Commit{Session: "s", From: s.position, To: blackboard.Position{Epoch: "e", Commit: fmt.Sprint(s.last)}}
	s.position = commit.To
	update := s.update()
	for _, frame := range frames {
		s.last[blackboard.Frames]++
		frame.Seq = s.last[blackboard.Frames]
		commit.Append[blackboard.Frames] = append(commit.Append[blackboard.Frames], frame.JSON())
		update.Frames, update.Last = append(update.Frames, frame.JSON()), s.last
	}
	if err := s.store.Commit(s.t.Context(), commit); err != nil {
		s.t.Fatal(err)
	}
	_, _ = at.Publish(s.t.Context(), "s", at.hub.Notice(update))
	at.hub.Committed("s", update, frames)
}

// end stores a writer's message, or has any node interrupt it.
func (s *scene) end(at int) {
	w := s.writers[at]
	s.writers = slices.Delete(s.writers, at, at+1)
	if s.IntN(3) > 0 {
		s.commit(w.station, &chat.Frame{Type: chat.FrameMessage, Message: &chat.Message{MessageID: w.MessageID, Text: w.said}})
	} else {
		s.commit(s.stations[s.IntN(len(s.stations))])
	}
	w.Release(s.t.Context(), true)
}

func (s *scene) act(step int) {
	at := s.stations[s.IntN(len(s.stations))]
	switch roll := s.IntN(20); {
	case roll < 2 && len(s.writers) < 3:
		id := fmt.Sprint("m", step)
		w := &writer{station: at, Stream: at.hub.Open("s", Speech{MessageID: id, RunID: id, Since: s.last[blackboard.Journal] + 1})}
		s.writers = append(s.writers, w)
		s.commit(at)
	case roll < 9 && len(s.writers) > 0:
		w, word := s.writers[s.IntN(len(s.writers))], fmt.Sprint(step, " ")
		w.said, w.probed = w.said+word, w.probed.Add(-probeEvery/2)
		w.Write(s.t.Context(), word, s.last[blackboard.Frames])
	case roll < 11 && len(s.writers) > 0:
		s.end(s.IntN(len(s.writers)))
	case roll == 11:
		r := &reader{t: s.t, seq: s.Int64N(s.last[blackboard.Frames] + 1), drafts: map[string]string{}, ended: map[string]bool{}}
		var err error
		if r.stop, err = at.hub.Subscribe(s.t.Context(), "s", blackboard.Frames, Cursor{After: r.seq}, r, nil); err != nil {
			s.t.Fatal(err)
		}
		s.readers = append(s.readers, r)
	case roll == 12 && len(s.readers) > 2:
		s.readers[0].stop()
		s.readers = s.readers[1:]
	case roll == 13 && at.handle != nil:
		at.inbox = [][]byte{nil} // It reconnects.
	default:
		at.receive(1 + s.IntN(8))
	}
	synctest.Wait()
}

func TestReadersGetWholeStreamsOverALateAndLossyBus(t *testing.T) {
	for seed := uint64(0); seed < 300 && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) {
			s := &scene{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, store: memstore.New()}
			for i := range 3 {
				at := &station{Store: s.store, scene: s}
				at.hub = New(at, fmt.Sprint(i), func(string) { at.recapIt = true })
				s.stations = append(s.stations, at)
			}
			for step := range 200 {
				s.act(step)
			}
			for len(s.writers) > 0 {
				s.end(0)
				synctest.Wait()
			}
			for _, at := range s.stations {
				at.receive(len(at.inbox))
				synctest.Wait()
			}
			for _, r := range s.readers {
				if r.seq != s.last[blackboard.Frames] || len(r.drafts) > 0 {
					t.Errorf("a reader is left at seq %d of %d, with the drafts %q", r.seq, s.last[blackboard.Frames], r.drafts)
				}
				r.stop()
				synctest.Wait()
			}
			for _, at := range s.stations {
				if len(at.hub.topics) > 0 || at.handle != nil {
					t.Error("an idle hub holds a topic or a subscription")
				}
			}
			if t.Failed() {
				t.Log("seed", seed)
			}
		})
	}
}
