package fastjson_test

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/replay"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/internal/fastjson"
)

func same(t *testing.T, value any) {
	t.Helper()
	want, wantErr := json.Marshal(value)
	got, err := fastjson.Marshal(value)
	if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
		t.Fatalf("got %s (%v)\nwant %s (%v)", got, err, want, wantErr)
	}
}

func TestEveryScenarioEncodesAsInTheStandardLibrary(t *testing.T) {
	paths, _ := filepath.Glob("../../brain/session/testdata/scenarios/*/*.replay")
	if len(paths) == 0 {
		t.Fatal("found no scenarios")
	}
	for _, path := range paths {
		scenario, err := replay.Load(path)
		if err == nil {
			_, err = scenario.Run(t.Context(), replay.Options{AfterInput: func(_ *blackboard.State, result *rules.Result) error {
				same(t, []any{result.Records, result.Frames, result.Handoffs, result.State})
				return nil
			}})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// What users and agents send reaches the encoder as text and as raw JSON.
func FuzzTextAndRawJSON(f *testing.F) {
	f.Add("<a>\u2028\x00\b\f\xff\"\\😀", []byte("{ \"a\": [1e999, -0, \"<\\u00e9\u2029\\ud800\"],\n\"a\":null }"))
	f.Add("", []byte(`{"cut":`))
	f.Fuzz(func(t *testing.T, text string, raw []byte) {
		same(t, &chat.Frame{Text: text})
		if blackboard.CheckJSON("", raw) == nil && len(raw) > 0 {
			same(t, &chat.Frame{Event: &blackboard.Event{Payload: raw}})
		}
	})
}
