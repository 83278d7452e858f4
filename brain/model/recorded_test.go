package model_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/tags"
	"github.com/taskagent/task-agent/internal/testmodel"
)

// The files in testdata are what llama.cpp (build 9222) sent for SmolLM2-1.7B-Instruct, or for SmolLM3-3B in
// deep-slashless, byte for byte.
func TestRecordedStreams(t *testing.T) {
	for name, want := range map[string]struct {
		tokens         int
		tags, lastBody string
	}{
		"acknowledge-zh": {26, "text", "好的，我来想想怎么整理房间。"},
		"acknowledge-en": {7, "text", "I will look into that."},
		"think-zh":       {27, "intent", `{"relation":"new","summary":"整理房间","deep":true}`},
		"think-en":       {39, "intent", `{"relation":"new","summary":"Plan a weekend trip to Paris for two, with a budget of 800 euros","deep":true}`},
		"think-status":   {34, "intent reply", "It's going well. I'm still planning."},
		"deep-zh":        {447, "stage_task reasoning stage_task stage_task stage_task final_summary", "我会先准备一些基本的清洁工具和清洁工具的安装方法，然后再进行整理。"},
		"deep-en":        {179, strings.Repeat("stage_task ", 5) + "reasoning final_summary", "I will help you plan your weekend trip to Paris within your budget."},
		"deep-slashless": {169, strings.Repeat("stage_task ", 5) + "final_summary", "I will plan a budget-friendly weekend trip to Paris for two, ensuring all costs stay within 800 euros."},
		"deep-unclosed":  {160, "stage_task stage_task final_summary milestone final_summary warning", "There is a risk of missing a train or a hotel."},
	} {
		t.Run(name, func(t *testing.T) {
			recorded, err := os.ReadFile("testdata/" + name + ".sse")
			if err != nil {
				t.Fatal(err)
			}
			_, client := scripted(t, testmodel.Reply{Raw: string(recorded)})
			purpose, _, _ := strings.Cut(name, "-")
			parser := tags.NewParser(brain.Purpose(purpose).Plain())
			var events []tags.Event
			for chunk, err := range client.Stream(t.Context(), hello) {
				if err != nil || chunk.End != nil && chunk.End.Call.OutputTokens != want.tokens {
					t.Fatalf("ended with %+v, %v", chunk.End, err)
				}
				events = append(events, parser.Write(chunk.Text)...)
			}
			var closed []string
			var lastBody string
			for _, event := range append(events, parser.Close()...) {
				if tags.Spoken(event.Tag) && strings.ContainsAny(event.Text, "<{") {
					t.Errorf("markup would reach chat: %q", event.Text)
				}
				if event.Closed {
					closed, lastBody = append(closed, event.Tag), event.Text
					if tags.JSON(event.Tag) && !json.Valid([]byte(event.Text)) {
						t.Errorf("not JSON: %q", event.Text)
					}
				}
			}
			if got := strings.Join(closed, " "); got != want.tags || lastBody != want.lastBody {
				t.Errorf("got the tags %q, the last with %q", got, lastBody)
			}
		})
	}
}
