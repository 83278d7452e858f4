package exchange

import (
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/chat"
)

// screen is a client that holds its view to the contract.
type screen struct {
	View
	t     *testing.T
	shown map[string]string
	open  map[string]bool
}

func (s *screen) expect(id string, open bool) {
	if s.open[id] != open {
		s.t.Fatalf("%s: open is %v", id, !open)
	}
}

func (s *screen) Open(id string)         { s.expect(id, false); s.open[id] = true }
func (s *screen) Append(id, text string) { s.expect(id, true); s.shown[id] += text }
func (s *screen) Close(label Label)      { s.expect(label.MessageID, true); delete(s.open, label.MessageID) }
func (s *screen) Withdraw(id string)     { s.expect(id, true); delete(s.open, id); delete(s.shown, id) }

func TestAClientEndsWithExactlyTheStoredTexts(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		words := strings.Fields("one 二 three four five")
		prefix := func() string { return strings.Join(words[:random.IntN(len(words)+1)], "") }
		client := &screen{t: t, shown: map[string]string{"a": prefix(), "b": prefix()}, open: map[string]bool{}}
		texts := texts{view: client, held: maps.Clone(client.shown), open: map[string]*text{}}
		sent, want := map[string]int{}, map[string]string{}
		for range 16 {
			id := string(rune('a' + random.IntN(3)))
			switch _, ended := want[id]; {
			case ended:
			case random.IntN(3) > 0 && sent[id] < len(words):
				texts.delta(&chat.Frame{MessageID: id, Kind: chat.Final, Text: words[sent[id]]})
				sent[id]++
			case random.IntN(3) == 0 && sent[id] > 0:
				texts.withdraw(id)
				want[id] = ""
			default:
				want[id] = prefix() + "."
				texts.whole(&chat.Message{MessageID: id, Text: want[id]})
			}
		}
		texts.withdrawAll()
		for id, text := range want {
			if client.shown[id] != text || len(client.open) > 0 {
				t.Fatalf("seed %d: %s shows %q, want %q; open: %v", seed, id, client.shown[id], text, client.open)
			}
		}
	}
}
