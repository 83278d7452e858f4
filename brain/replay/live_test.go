package replay_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/offline"
	"github.com/taskagent/task-agent/brain/replay"
)

func live(t *testing.T, text string, brains brain.Brain) (*replay.Outcome, string) {
	t.Helper()
	var transcript strings.Builder
	outcome, err := parse(t, text).Live(t.Context(), brains, brains, replay.Options{Transcript: &transcript, KeepJournal: true})
	if err != nil {
		t.Fatal(err)
	}
	return outcome, transcript.String()
}

func TestLiveGivesRecordedFeedbackToTheNewPlan(t *testing.T) {
	recorded := run(t, `say: Clear the desk, then sweep the floor
think: <intent>{"relation":"new"}</intent>
deep: <stage_task>{"key":"a","goal":"A"}</stage_task><stage_task>{"key":"b","goal":"B"}</stage_task><stage_task>{"key":"c","goal":"C"}</stage_task>
claim a
result a success: First
feedback b success: Second
feedback c success: Third
`, replay.Options{KeepJournal: true})
	outcome, transcript := live(t, export(t, replay.Entries(recorded.Journal)), offline.New())
	for _, want := range []string{"desk — First", "floor — Second", "final completed"} {
		if !strings.Contains(transcript, want) {
			t.Errorf("no %q in\n%s", want, transcript)
		}
	}
	if len(outcome.Skipped) != 1 || !strings.Contains(outcome.Skipped[0].Error(), `"c"`) || len(outcome.State.Runs) > 0 {
		t.Errorf("skipped %v; runs left: %v", outcome.Skipped, outcome.State.Runs)
	}
	roundTrip(t, outcome.Journal)
}

func TestLiveKeepsBurstsTogether(t *testing.T) {
	echo := brain.Func(func(_ context.Context, request *brain.Request) (string, error) {
		if request.Purpose != brain.Think {
			return "NONE", nil
		}
		text := `<intent>{"relation":"noop"}</intent><reply>`
		for _, line := range request.Window {
			text += line.Text
		}
		return text + ".</reply>", nil
	})
	for text, want := range map[string]string{
		"say: a\nsay: b":             "answered: b.",
		"say: a\nsay early: b":       "answered: ab.",
		"say: a\nsay: b\nthink: old": "answered: ab.",
	} {
		if _, transcript := live(t, text, echo); !strings.Contains(transcript, want) {
			t.Errorf("%q: no %q in\n%s", text, want, transcript)
		}
	}
}

func TestLiveShowsThePlannerTheFilesCatalogue(t *testing.T) {
	planner := brain.Func(func(_ context.Context, request *brain.Request) (string, error) {
		if request.Purpose != brain.Deep {
			return `<intent>{"relation":"new"}</intent>`, nil
		}
		return `<stage_task>{"key":"` + request.Actions[0].Name + `","goal":"Pay","action":"pay"}</stage_task>`, nil
	})
	_, transcript := live(t, "say: Pay\n"+`deep catalogue={"closed":true,"actions":[{"name":"pay","risk":"high"}]}`, planner)
	if !strings.Contains(transcript, "blocker pay approval") {
		t.Error(transcript)
	}
}

func TestLiveFindsActionsByTheUsersWords(t *testing.T) {
	planner := brain.Func(func(_ context.Context, request *brain.Request) (string, error) {
		if request.Purpose != brain.Deep {
			return `<intent>{"relation":"new","summary":"An errand"}</intent>`, nil
		}
		return fmt.Sprintf("<final_summary>%v</final_summary>", request.Actions[0].Name), nil
	})
	actions := `{"name":"water","description":"Water the ferns"}`
	for i := range 200 {
		actions += fmt.Sprintf(`,{"name":"other%d"}`, i)
	}
	if _, transcript := live(t, "say: The ferns are dry\ndeep catalogue={\"actions\":["+actions+"]}", planner); !strings.Contains(transcript, ": water") {
		t.Error(transcript)
	}
}

func TestLiveFaultsReachTheTranscript(t *testing.T) {
	broken := brain.Func(func(context.Context, *brain.Request) (string, error) { return "", errors.New("no route") })
	if _, transcript := live(t, "say: Hello", broken); !strings.Contains(transcript, "blocker model_fault failed") {
		t.Error(transcript)
	}
}
