package chaos

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/replay"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/web/client"
)

func journalOf(t *testing.T, session *client.Session) (journal []json.RawMessage) {
	for cursor := (client.Cursor{}); ; {
		page, err := session.Journal(t.Context(), cursor, 1000)
		must(t, err)
		if journal, cursor = append(journal, page.Events...), page.Cursor(); page.Next == page.Last {
			return journal
		}
	}
}

// audit holds one session to the promises, and adds its figures to the tally.
func (u *user) audit(tally map[string]int) {
	var board blackboard.Board
	eventually(u.t, u.id+" has no request left open", func() bool {
		var err error
		board, err = u.session.Board(u.t.Context())
		must(u.t, err)
		return board.Processing.Phase == blackboard.PhaseIdle &&
			!slices.ContainsFunc(board.Intents, func(intent blackboard.IntentView) bool { return intent.Status == blackboard.IntentActive })
	})
	u.until("every frame has come, and every message has been posted in order", func() bool {
		var messages []int64
		for _, frame := range u.frames {
			if frame.Message != nil {
				messages = append(messages, frame.Seq)
			}
		}
		return int64(len(u.frames)) >= board.LastSeq && slices.Equal(messages, u.posted)
	})
	u.change(func() { u.auditFrames(tally) })
	journal := journalOf(u.t, u.session)
	u.auditJournal(journal, tally)
	u.auditReplay(journal)
}

func (u *user) auditFrames(tally map[string]int) {
	var windows []blackboard.Receipt
	for i, frame := range u.frames {
		if frame.Seq != int64(i+1) {
			u.t.Errorf("%s got seq %d where %d belongs", u.id, frame.Seq, i+1)
		}
		if frame.Type == chat.FrameUser {
			windows = append(windows, blackboard.Receipt{SessionID: u.id, WindowID: frame.WindowID, Generation: frame.Generation})
		} else if outcome := frame.Message.Payload.Outcome; outcome != "" {
			tally["outcome "+string(outcome)]++
		}
	}
	if !slices.Equal(windows, u.receipts) {
		u.t.Errorf("%s had the windows %v accepted, and %v are stored", u.id, u.receipts, windows)
	}
	tally["windows"] += len(windows)
	tally["frames"] += len(u.frames)
	tally["repeated webhooks"] += u.repeats
}

func (u *user) auditJournal(journal []json.RawMessage, tally map[string]int) {
	issued, held := map[string]bool{}, map[string]bool{}
	for i, entry := range journal {
		record := gjson.ParseBytes(entry)
		if seq := record.Get("seq").Int(); seq != int64(i+1) {
			u.t.Fatalf("%s has journal record %d where %d belongs", u.id, seq, i+1)
		}
		payload := record.Get("payload")
		taskID, result := payload.Get("task_id").Str, payload.Get("result").Str
		switch record.Get("event_type").Str {
		case handoff.TaskCreated:
			stage := payload.Get("intent_id").Str + " " + payload.Get("key").Str
			if tally["tasks"]++; issued[stage] {
				u.t.Errorf("%s handed off %s twice", u.id, stage)
			}
			issued[stage] = true
		case handoff.TaskUpdated:
			if payload.Get("status").Str == string(handoff.Failed) { // It has used up its attempts, and may be planned again.
				delete(issued, payload.Get("intent_id").Str+" "+payload.Get("key").Str)
				tally["failed tasks"]++
			}
		case blackboard.RecordAttemptBegan:
			if held[taskID] {
				u.t.Errorf("%s leased %s while it was held", u.id, taskID)
			}
			held[taskID] = true
		case blackboard.RecordAttemptEnded:
			held[taskID] = false
			tally["attempts "+result]++
		case blackboard.RecordCallEnded:
			tally["calls "+result]++
		}
	}
	tally["records"] += len(journal)
}

// visible returns the chat messages and task events of a journal.
func visible(journal []json.RawMessage) (lines []string) {
	for _, entry := range journal {
		if kind := blackboard.RecordType(entry); kind == blackboard.RecordChat || strings.HasPrefix(kind, "task.") {
			lines = append(lines, kind+" "+gjson.GetBytes(entry, "payload").Raw)
		}
	}
	return lines
}

func (u *user) auditReplay(journal []json.RawMessage) {
	var file bytes.Buffer
	must(u.t, replay.Export(&file, replay.Entries(journal)))
	scenario, err := replay.Parse(u.id, file.Bytes())
	must(u.t, err)
	outcome, err := scenario.Run(u.t.Context(), replay.Options{KeepJournal: true})
	if err != nil || len(outcome.Differences) > 0 {
		u.t.Errorf("the export does not replay: %v %.2000s", err, fmt.Sprint(outcome.Differences))
		return
	}
	got, want := append(visible(outcome.Journal), "the end"), append(visible(journal), "the end")
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			u.t.Errorf("%s replays to %s, not %s", u.id, got[i], want[i])
			return
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
