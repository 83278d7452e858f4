package main

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/chat"
)

func TestControlCharactersCannotSteerTheTerminal(t *testing.T) {
	got := printable("a\x1b[2J\u009b\a\b\u202e\r\ncall: 中\t\xff")
	if want := "a\ufffd[2J\ufffd\ufffd\ufffd\ufffd\n  call: 中\t\ufffd"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestAnAbortedMessageIsMarked(t *testing.T) {
	var out strings.Builder
	screen := newTranscript(&out, true)
	screen.delta("a", "Let me")
	screen.line("stage 1: Pack")
	screen.abort("a")
	if want := "agent: Let me [cut off]\nstage 1: Pack\n"; out.String() != want {
		t.Errorf("got %q", out.String())
	}
}

func TestEachMessageGetsOneWholeLineHoweverStreamsInterleave(t *testing.T) {
	texts := []string{"one and two", "三 和 四", "five or six and seven"}
	for seed := range uint64(500) {
		var out strings.Builder
		screen, random := newTranscript(&out, true), rand.New(rand.NewPCG(seed, 0))
		sent := map[string]int{}
		for finished := 0; finished < len(texts); {
			text := texts[random.IntN(len(texts))]
			switch words := strings.SplitAfter(text, " "); {
			case sent[text] < len(words):
				screen.delta(text, words[sent[text]])
			case sent[text] == len(words):
				screen.message(&chat.Message{MessageID: text, Text: text})
				finished++
			}
			sent[text]++
		}
		for _, text := range texts {
			if !strings.Contains(out.String(), "agent: "+text+"\n") || strings.Count(out.String(), "\n") != len(texts) {
				t.Fatalf("seed %d: %q", seed, out.String())
			}
		}
	}
}
