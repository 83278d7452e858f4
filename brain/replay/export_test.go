package replay_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/offline"
	"github.com/taskagent/task-agent/brain/replay"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/handoff"
)

func export(t testing.TB, pages replay.Pages) string {
	t.Helper()
	var file strings.Builder
	if err := replay.Export(&file, pages); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

// roundTrip exports a replay's journal, and checks that the file gives the same inputs, chat and handoffs.
func roundTrip(t testing.TB, journal []json.RawMessage) string {
	t.Helper()
	file := export(t, replay.Entries(journal))
	again := pass(t, "ignore refused\n"+file, replay.Options{KeepJournal: true}).Journal
	if len(again) != len(journal) {
		t.Fatalf("%d records became %d\n%s", len(journal), len(again), file)
	}
	for i := range journal {
		want, got := gjson.ParseBytes(journal[i]), gjson.ParseBytes(again[i])
		if !reflect.DeepEqual(want.Value(), got.Value()) && !strings.Contains(want.Raw, `"node":`) {
			t.Fatalf("record %d\nwas %s\nnow %s\n%s", i+1, want.Raw, got.Raw, file)
		}
	}
	return file
}

func TestEveryScenarioExportsToTheSameJournal(t *testing.T) {
	for name, text := range scenarios(t) {
		t.Run(name, func(t *testing.T) { roundTrip(t, run(t, text, replay.Options{KeepJournal: true}).Journal) })
	}
}

func TestExportKeepsWhatShortFormsCannotSay(t *testing.T) {
	file := roundTrip(t, run(t, `session a:b
say speaker="" timestamp=1.5 traceparent=00-ab: " \"quoted\" ... \u0007 \n# no comment\n> no expectation "
event event_type=nlp_message payload={"text":"Other order","speaker":"ada","mood":"calm"}
and other metadata={"a": "<b>"}: x: y=z
think chunks=[{"tag":"intent","body":"{\"relation\":\"new\"}"},{"tag":"reply","body":"a </reply> b"}] first_token_ms=7
deep open catalogue={"closed":true,"actions":[{"name":"go"}]}: <stage_task>{"key":"odd: key=1","goal":"Go","action":"go"}</stage_task>
claim "odd: key=1" worker="arm 2"
result "odd: key=1" success output="text" seed=abc: "\"Done\""
deep call={"model":"m","input_tokens":3}: <final_summary>Left open
model report
input catalogue={"closed":false}
`, replay.Options{KeepJournal: true}).Journal)
	for _, want := range []string{"\nevent ", "\nand other: x: y=z", "chunks=[", "\ndeep: <final_summary>Left open", "\ninput "} {
		if !strings.Contains(file, want) {
			t.Errorf("no %q in\n%s", want, file)
		}
	}
}

func TestExportRefusesWhatItCannotKeep(t *testing.T) {
	failing := errors.New("the store is away")
	for want, pages := range map[string]replay.Pages{
		"no journal": replay.Entries(nil),
		"is away":    func(int64) ([]json.RawMessage, error) { return nil, failing },
		"record 1: ": replay.Entries([]json.RawMessage{[]byte(`{"seq":2,"event_type":"input"}`)}),
		`"novel"`:    replay.Entries([]json.RawMessage{[]byte(`{"seq":1,"event_type":"input","payload":{"novel":1}}`)}),
	} {
		if err := replay.Export(&strings.Builder{}, pages); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// unsteady is the offline planner, with pauses that let runs race and streams that break.
type unsteady struct {
	brain.Brain
	pieces atomic.Int64
}

func (u *unsteady) Stream(ctx context.Context, request *brain.Request) iter.Seq2[brain.Piece, error] {
	return func(yield func(brain.Piece, error) bool) {
		for piece, err := range u.Brain.Stream(ctx, request) {
			if time.Sleep(100 * time.Microsecond); u.pieces.Add(1)%97 == 0 {
				err = &brain.Fault{Cause: brain.CauseCut}
			}
			if !yield(piece, err) || err != nil {
				return
			}
		}
	}
}

func TestARealSessionReplaysToTheSameBytes(t *testing.T) {
	texts := []string{
		"Clear the desk, then sweep the floor, then make the bed", "先擦桌子，然后扫地", "stop", "how is it going?",
		"actually, water the plants instead", "hello <b> & \"you\"\n  second line ",
	}
	outcomes := []handoff.Outcome{handoff.OutcomeSuccess, handoff.OutcomeSuccess, handoff.OutcomeFailed, handoff.OutcomeBlocked, handoff.OutcomePartial}
	for seed := range uint64(4) {
		random, ctx := rand.New(rand.NewPCG(seed, 1)), t.Context()
		service, err := session.New(session.Options{
			Fast: &unsteady{Brain: offline.New()}, Logger: slog.New(slog.DiscardHandler),
			Limits: session.Limits{WindowsPerSecond: 1e4, QuietGap: 2 * time.Millisecond, Unclaimed: 20 * time.Millisecond},
		})
		if err != nil {
			t.Fatal(err)
		}
		s, _ := service.Session("real")
		// Many of these calls are refused, which is part of the test.
		for range 80 {
			text := texts[random.IntN(len(texts))]
			switch random.IntN(8) {
			case 0, 1:
				_, _ = s.SubmitWindow(ctx, blackboard.Window{Events: []blackboard.Event{blackboard.Say(text)}})
			case 2:
				_, _ = s.AddEvents(ctx, []blackboard.Event{{Type: blackboard.Others, Payload: []byte(`{"metadata": {"a": "<"}, "content": "door"}`)}})
			default:
				if claim, _ := service.Claim(ctx, handoff.ClaimRequest{Worker: "w", WaitMS: 5}); claim != nil {
					_, _ = service.Heartbeat(ctx, claim.LeaseID, handoff.Heartbeat{Progress: []byte(`{"n": 1}`)})
					_ = service.Report(ctx, claim.LeaseID, handoff.Report{Outcome: outcomes[random.IntN(len(outcomes))], FeedbackText: text})
					_ = s.Answer(ctx, claim.Handoff.Task.TaskID, "", "yes")
				}
			}
		}
		pages := func(log blackboard.Log) replay.Pages {
			return func(after int64) ([]json.RawMessage, error) {
				page, err := s.Read(ctx, log, session.Cursor{After: after}, 7)
				return page.Entries, err
			}
		}
		if err := s.Cancel(ctx); err != nil {
			t.Fatal(err)
		}
		file := export(t, pages(blackboard.Journal))
		board, _ := s.Board(ctx)
		var compared [blackboard.LogCount]int64
		outcome := pass(t, file, replay.Options{AfterInput: func(_ *blackboard.State, result *rules.Result) error {
			entries, err := result.Entries(board.Epoch)
			for _, log := range []blackboard.Log{blackboard.Frames, blackboard.Handoffs} {
				for _, entry := range entries[log] {
					if stored, _ := pages(log)(compared[log]); len(stored) == 0 || string(stored[0]) != string(entry) {
						return fmt.Errorf("replayed %s\nstored %s", entry, stored)
					}
					compared[log]++
				}
			}
			return err
		}})
		if outcome.State.Counters.Frames != board.LastSeq || strings.Contains(file, "chunks=") {
			t.Errorf("%d of %d frames, from\n%s", outcome.State.Counters.Frames, board.LastSeq, file)
		}
		if err := service.Close(ctx); err != nil {
			t.Fatal(err)
		}
	}
}
