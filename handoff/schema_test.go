package handoff_test

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/taskagent/task-agent/handoff"
)

func validator(t *testing.T) *jsonschema.Resolved {
	t.Helper()
	var schema jsonschema.Schema
	if err := json.Unmarshal([]byte(handoff.Schema), &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

// envelope returns a Handoff as a consumer sees it, with its three objects.
func envelope(t *testing.T) (whole, task, dispatch map[string]any) {
	t.Helper()
	encoded, err := json.Marshal(handoff.Handoff{
		HandoffID: "handoff-1", SchemaVersion: handoff.SchemaVersion,
		Task: handoff.TaskGoalCard{
			TaskID: "task-1", IntentID: "intent-1", RootIntentID: "intent-1", Goal: "Clear the desk", StageIndex: 1,
			Constraints: []string{}, CompletionCriteria: []string{}, Priority: handoff.PriorityNormal, Status: handoff.Active,
		},
		Dispatch: handoff.Dispatch{Source: handoff.DeepBrain, Generation: 1, SessionID: "demo", WindowID: "w", CreatedAt: 1.5},
	})
	if err == nil {
		err = json.Unmarshal(encoded, &whole)
	}
	if err != nil {
		t.Fatal(err)
	}
	return whole, whole["task"].(map[string]any), whole["dispatch"].(map[string]any)
}

func TestSchemaHasExactlyTheKeysOfTheEnvelope(t *testing.T) {
	schema := validator(t)
	whole, task, dispatch := envelope(t)
	if err := schema.Validate(whole); err != nil {
		t.Fatal(err)
	}
	for _, object := range []map[string]any{whole, task, dispatch} {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			value := object[key]
			delete(object, key)
			if schema.Validate(whole) == nil {
				t.Errorf("an envelope without %s passes", key)
			}
			object[key] = value
		}
		object["further"] = 1
		if schema.Validate(whole) == nil {
			t.Error("an envelope with a further key passes")
		}
		delete(object, "further")
	}
}

func TestSchemaRefusesWrongValues(t *testing.T) {
	schema := validator(t)
	for key, value := range map[string]any{"constraints": nil, "priority": "urgent", "status": "done", "stage_index": 0, "goal": ""} {
		whole, task, _ := envelope(t)
		task[key] = value
		if schema.Validate(whole) == nil {
			t.Errorf("%s = %v passes", key, value)
		}
	}
}
