package main

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

// printable keeps text from steering the terminal. Its later lines are indented, so that none passes for one of ours.
func printable(text string) string {
	return strings.ReplaceAll(strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return -1
		case r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)):
			return unicode.ReplacementChar
		}
		return r
	}, text), "\n", "\n  ")
}

// transcript writes a conversation as lines. One message streams at a time, and whole lines wait until it has ended.
type transcript struct {
	out    io.Writer
	stream bool

	openID  string
	shown   strings.Builder
	waiting []string
	// passedOver holds the messages whose first deltas came while another was streaming. They are shown whole.
	passedOver map[string]bool
}

func newTranscript(out io.Writer, stream bool) *transcript {
	return &transcript{out: out, stream: stream, passedOver: map[string]bool{}}
}

func (t *transcript) write(text string) { _, _ = io.WriteString(t.out, text) }

func (t *transcript) line(text string) {
	if t.openID != "" {
		t.waiting = append(t.waiting, text)
		return
	}
	t.write(printable(text) + "\n")
}

func (t *transcript) delta(id, text string) {
	if !t.stream || t.passedOver[id] {
		return
	}
	if t.openID == "" {
		t.openID = id
		t.write("agent: ")
	}
	if t.openID != id {
		t.passedOver[id] = true
		return
	}
	t.shown.WriteString(text)
	t.write(printable(text))
}

func (t *transcript) abort(id string) {
	delete(t.passedOver, id)
	if id != "" && t.openID == id {
		t.endLine(" [cut off]")
	}
}

func (t *transcript) message(message *chat.Message) {
	if rest, ok := strings.CutPrefix(message.Text, t.shown.String()); ok && t.openID == message.MessageID {
		t.endLine(rest)
		return
	}
	t.abort(message.MessageID)
	t.line(label(message) + ": " + message.Text)
}

func (t *transcript) endLine(rest string) {
	t.write(printable(rest) + "\n")
	t.openID = ""
	t.shown.Reset()
	for _, text := range t.waiting {
		t.line(text)
	}
	t.waiting = nil
}

func label(message *chat.Message) string {
	stage := "stage"
	if card := message.Payload.Stage; card != nil {
		stage = fmt.Sprint("stage ", card.StageIndex)
	}
	switch {
	case message.Kind == chat.StageResult && message.Payload.Status == handoff.Completed:
		return stage + " done"
	case message.Kind == chat.StageResult:
		return stage
	case message.Kind == chat.Blocker && message.Payload.Reason != "":
		return strings.ReplaceAll(string(message.Payload.Reason), "_", " ")
	}
	return "agent"
}
