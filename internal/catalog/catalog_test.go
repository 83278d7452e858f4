package catalog

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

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
	if err := first.Announce(ctx, "a", []handoff.Action{{Name: "send", Risk: handoff.RiskLow}, {Name: "read"}}); err != nil {
		t.Fatal(err)
	}
	if err := second.Announce(ctx, "b", []handoff.Action{{Name: "wipe", Scopes: []string{"admin"}}}); err != nil {
		t.Fatal(err)
	}
	if got := second.Fitting("anything", nil); !reflect.DeepEqual(got, []handoff.Action{{Name: "read"}, operator[0]}) {
		t.Errorf("fitting = %+v", got)
	}
	needed := second.Needed(blackboard.Catalogue{}, []blackboard.Chunk{{Body: `{"action":"send"}`}})
	if !needed.Closed || !reflect.DeepEqual(needed.Actions, operator) || second.Needed(*needed, nil) != nil {
		t.Errorf("needed = %+v", needed)
	}
	if err := first.Announce(ctx, "a", nil); err != nil || len(first.Actions()) != 2 {
		t.Errorf("after a withdrew: %+v, %v", first.Actions(), err)
	}
}
