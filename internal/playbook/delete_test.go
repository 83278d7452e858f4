package playbook

import (
	"testing"

	"github.com/taskagent/task-agent/blackboard/memstore"
)

func TestDeleteErasesAPlaybookOnEveryNode(t *testing.T) {
	ctx, store := t.Context(), memstore.New()
	here, there := NewRegistry(store, nil), NewRegistry(store, nil)
	ok := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	source := []Source{{Text: "name: water\ndescription: Water the plants\nexamples: [water the plants]\nstages:\n  - {key: water, goal: Water them}\n"}}
	ok(here.Import(ctx, source))
	ok(there.Promote(ctx, "water", Promotion{Version: 1, To: Active}))
	if here.Delete(ctx, "water") == nil {
		t.Fatal("an active playbook was deleted")
	}
	ok(there.Retire(ctx, "water", 0))
	ok(nil, here.Delete(ctx, "water"))

	if _, err := there.Get(ctx, "water", 0); err == nil {
		t.Error("the other node still has it")
	}
	if values, err := store.Lookup(ctx, Channel, []string{entryKey("water"), fileKey("water", 1)}); err != nil || values[0] != nil || values[1] != nil {
		t.Errorf("the store still has %q (%v)", values, err)
	}
	ok(there.Import(ctx, source))
	ok(here.Get(ctx, "water", 1))
}
