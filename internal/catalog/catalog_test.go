package catalog

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/memstore"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/validate"
)

const sample = `actions:
  - name: refund
    description: |
      Pay money back
      to a customer
    scopes: [billing]
    side_effects: true
    args:
      type: object
      required: [amount]
      properties: {amount: {type: number, maximum: 500}}
    validators: ["output.amount == args.amount"]
`

func read(t *testing.T, content string) ([]handoff.Action, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "actions.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadFile(path)
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	clean, err := read(t, sample)
	if err != nil || len(clean) != 1 || validate.Args(clean[0].Args, []byte(`{"amount":500}`)) != nil || validate.Args(clean[0].Args, []byte(`{"amount":501}`)) == nil {
		t.Fatalf("got %+v, %v", clean, err)
	}
	if saved, err := read(t, "\ufeff\r\n"+strings.ReplaceAll(strings.TrimSpace(sample), "\n", "\r\n")); err != nil || !reflect.DeepEqual(saved, clean) {
		t.Errorf("got %+v, %v", saved, err)
	}
}

func TestBrokenFilesNameTheCause(t *testing.T) {
	for content, want := range map[string]string{
		strings.Replace(sample, "side_effects", "side_effect", 1):  `[7:5] unknown field "side_effect"`,
		strings.Replace(sample, "== args.amount", "==", 1):         "validators[0]",
		strings.Replace(sample, "type: object", "type: objcet", 1): "actions[0].args",
		sample + "  - name: refund\n":                              "twice",
		sample + "---\n" + sample:                                  "several YAML documents",
		"":                                                         "no actions",
	} {
		if _, err := read(t, content); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestOperatorWinsAndNodesAgree(t *testing.T) {
	store, ctx := memstore.New(), t.Context()
	operator := []handoff.Action{{Name: "send", Risk: handoff.RiskHigh}}
	first, _ := New(store, operator)
	second, _ := New(store, operator)
	if err := first.Announce(ctx, "a", handoff.Announcement{Actions: []handoff.Action{{Name: "send", Risk: handoff.RiskLow}, {Name: "read"}}}, time.Now()); err != nil {
		t.Fatal(err)
	}
	if err := second.Announce(ctx, "b", handoff.Announcement{Actions: []handoff.Action{{Name: "wipe", Scopes: []string{"admin"}}}}, time.Now()); err != nil {
		t.Fatal(err)
	}
	if got := second.Fitting("anything", nil); !reflect.DeepEqual(got, []handoff.Action{{Name: "read"}, operator[0]}) {
		t.Errorf("fitting = %+v", got)
	}
	needed := second.Needed(blackboard.Catalogue{}, []blackboard.Chunk{{Body: `{"action":"send"}`}})
	if !needed.Closed || !reflect.DeepEqual(needed.Actions, operator) || second.Needed(*needed, nil) != nil {
		t.Errorf("needed = %+v", needed)
	}
	if err := first.Announce(ctx, "a", handoff.Announcement{}, time.Now()); err != nil || len(first.Actions()) != 2 {
		t.Errorf("after a withdrew: %+v, %v", first.Actions(), err)
	}
}

func TestToolsOfAWorkerThatHasGoneAreForgotten(t *testing.T) {
	c, _ := New(memstore.New(), nil)
	for minute, step := range []struct {
		worker string
		ttlMS  int64
		want   string
	}{{"gone", 90_000, "gone"}, {"kept", 0, "gone kept"}, {"live", 90_000, "kept live"}, {"live", 90_000, "kept live"}, {"kept", 0, "kept live"}} {
		list := handoff.Announcement{Actions: []handoff.Action{{Name: step.worker}}, TTLMS: step.ttlMS}
		err := c.Announce(t.Context(), step.worker, list, time.Unix(int64(minute)*60, 0))
		var names []string
		for _, action := range c.Actions() {
			names = append(names, action.Name)
		}
		if err != nil || strings.Join(names, " ") != step.want {
			t.Errorf("minute %d: got %v, %v; want %s", minute, names, err, step.want)
		}
	}
}
