package bench

import (
	"io"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/internal/servetest"
	"github.com/taskagent/task-agent/internal/testmodel"
)

func TestQuickRunTakesEveryMeasure(t *testing.T) {
	// A service that read these would refuse to start, or write here.
	usersData := t.TempDir()
	t.Setenv("TASK_AGENT_DATA_DIR", usersData)
	t.Setenv("TASK_AGENT_SPECULATE", "perhaps")
	t.Setenv("TASK_AGENT_REDIS_URL", "not a URL")

	report, err := Run(t.Context(), Options{Binary: servetest.Binary(t), Quick: true, Stores: []string{Embedded}, Progress: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	tables := map[string]*Table{}
	for _, table := range report.Tables {
		tables[table.Measure] = table
	}
	if len(tables) != len(measures) {
		t.Fatalf("took %d of %d measures", len(tables), len(measures))
	}
	for _, m := range []mark{firstText, firstStage, firstHandoff, final} {
		if delay := tables["alone"].Value(Embedded, markNames[m]+", added ms, p50"); math.IsNaN(delay) {
			t.Errorf("no delay for %s", markNames[m])
		}
	}
	if lost := tables["crowd"].Value(Embedded, "turns lost, of 4"); lost != 0 {
		t.Errorf("lost %v turns", lost)
	}
	if wasted := tables["sooner"].Value("default", "prompt tokens wasted on an answer"); wasted != 0 {
		t.Errorf("wasted %v tokens without speculation", wasted)
	}
	var printed strings.Builder
	if err := report.Print(&printed); err != nil || !strings.Contains(printed.String(), "AG-UI, ms") {
		t.Errorf("printed %q, %v", &printed, err)
	}
	if files, _ := os.ReadDir(usersData); len(files) > 0 {
		t.Errorf("wrote %v in the user's data folder", files)
	}
}

func TestUnknownNamesAreRefused(t *testing.T) {
	for _, options := range []Options{{Measures: []string{"speed"}}, {Stores: []string{"speed"}}, {Fsync: "speed"}} {
		if _, err := Run(t.Context(), options); err == nil || !strings.Contains(err.Error(), `"speed"; choose from`) {
			t.Errorf("%+v gave %v", options, err)
		}
	}
}

func TestStandardTurn(t *testing.T) {
	s := (&rig{}).paced(plan(1))
	if len(s.acknowledge) != 15 || len(s.think) != 60 || len(s.deep) != 600 || s.pace != (testmodel.Pace{FirstToken: 300e6, TokensPerSecond: 100}) {
		t.Errorf("streams of %d, %d and %d tokens at %+v", len(s.acknowledge), len(s.think), len(s.deep), s.pace)
	}
	if head := strings.Join(s.deep[:158], ""); !strings.HasSuffix(head, "</stage_task>") || strings.Count(head, "</stage_task>") != 1 {
		t.Errorf("the first stage does not close at token 158: %s", head)
	}
	if tail := strings.Join(s.deep[450:], ""); !strings.HasPrefix(tail, "<final_summary>") {
		t.Errorf("the summary is not the last 150 tokens: %s", tail)
	}
}
