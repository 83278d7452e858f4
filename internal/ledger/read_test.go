package ledger

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// journal holds a record a line: its time, type and payload.
const journal = `1 window.accepted {"generation":1,"window_id":"w1"}
1 call.started {"run_id":"r1","purpose":"acknowledge","window_id":"w1"}
1 call.started {"run_id":"r2","purpose":"think","window_id":"w1"}
2 intent.updated {"intent_id":"i1","summary":"tidy","status":"active"}
2 window.ruled {"relation":"new","window_id":"w1","intent_id":"i1"}
2 call.ended {"run_id":"r1","purpose":"acknowledge","window_id":"w1","result":"cancelled"}
3 call.ended {"run_id":"r2","purpose":"think","window_id":"w1","intent_id":"i1","model":"m","input_tokens":70,"output_tokens":9,"latency_ms":2000,"result":"ok"}
3 task.created {"task_id":"t1","intent_id":"i1","status":"active","handoff":{"task":{"goal":"Sweep"}}}
4 attempt.started {"task_id":"t1","intent_id":"i1","attempt":1,"worker":"a"}
4.25 attempt.ended {"task_id":"t1","intent_id":"i1","attempt":1,"result":"blocked"}
5 attempt.started {"task_id":"t1","intent_id":"i1","attempt":1,"worker":"a"}
6 attempt.ended {"task_id":"t1","intent_id":"i1","attempt":1,"result":"expired"}
7 attempt.started {"task_id":"t1","intent_id":"i1","attempt":2,"worker":"b"}
8 task.cancelled {"task_id":"t1","intent_id":"i1","status":"cancelled"}
8 intent.updated {"intent_id":"i1","summary":"tidy","status":"cancelled"}
9 window.accepted {"generation":2,"window_id":"w2"}
9 call.started {"run_id":"r3","purpose":"think","window_id":"w2"}`

func records(text string) (entries []json.RawMessage) {
	for line := range strings.Lines(text) {
		parts := strings.SplitN(line, " ", 3)
		entries = append(entries, fmt.Appendf(nil, `{"created_at":%s,"event_type":%q,"payload":%s}`, parts[0], parts[1], parts[2]))
	}
	return entries
}

func TestTheLedgerIsTheSameAtAnyPageSizeWhileTheJournalGrows(t *testing.T) {
	for size := 1; size < 20; size++ {
		entries := records(journal)
		account, err := Read("demo", Snapshot(func(after int64, epoch string) (Page, error) {
			if after > 0 && epoch != "e" {
				t.Errorf("the epoch is %q", epoch)
			}
			page := Page{Entries: entries[after:min(int(after)+size, len(entries))], Last: int64(len(entries)), Epoch: "e"}
			entries = append(entries, records(`10 call.started {"run_id":"later"}`)...)
			return page, nil
		}))
		if err != nil {
			t.Fatal(err)
		}
		encoded, _ := json.Marshal(account)
		for path, want := range map[string]string{
			"totals":                                           `{"calls":3,"input_tokens":70,"output_tokens":9,"model_ms":2000,"attempts":2}`,
			"intents.#.status":                                 `["cancelled"]`,
			"intents.0.totals.calls":                           `1`,
			"intents.0.calls.#.model":                          `["m"]`,
			"intents.0.rulings.#.at":                           `[2]`,
			"intents.0.tasks.#.status":                         `["cancelled"]`,
			"windows.#.generation":                             `[1,2]`,
			"windows.#.calls.0.result":                         `["cancelled","running"]`,
			"intents.0.tasks.0.attempts.#.[result,latency_ms]": `[["blocked",250],["expired",1000],["running"]]`,
		} {
			if got := gjson.GetBytes(encoded, path).Raw; got != want {
				t.Errorf("pages of %d: %s is %s, want %s", size, path, got, want)
			}
		}
	}
}

func TestAPushedTaskHasAnAttempt(t *testing.T) {
	entries := records(`1 input {"settings":{"dispatch":"push"}}
1 task.created {"task_id":"t1","intent_id":"i1","status":"active","handoff":{}}
2 input {}
2 task.updated {"task_id":"t1","intent_id":"i1","status":"partial"}
3 task.updated {"task_id":"t1","intent_id":"i1","status":"blocked"}
4 task.ready {"task_id":"t1","intent_id":"i1","status":"active"}
5 task.updated {"task_id":"t1","intent_id":"i1","status":"completed"}`)
	account, err := Read("demo", func(after int64) ([]json.RawMessage, error) { return entries[after:], nil })
	encoded, _ := json.Marshal(account)
	got := gjson.GetBytes(encoded, "intents.0.tasks.0.attempts.#.[result,latency_ms]").Raw
	if err != nil || got != `[["blocked",2000],["success",1000]]` || account.Totals.Attempts != 1 {
		t.Errorf("got %s, %v", encoded, err)
	}
}

func TestABrokenRecordIsNamed(t *testing.T) {
	entries := records("1 input {}\n1 call.started 7")
	_, err := Read("demo", func(after int64) ([]json.RawMessage, error) { return entries[after:], nil })
	if err == nil || !strings.Contains(err.Error(), "journal record 2") {
		t.Errorf("got %v", err)
	}
}
