package replay_test

import (
	"encoding/json"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/replay"
	"github.com/taskagent/task-agent/brain/session/rules"
)

const answeredTurn = `say seed=s: What time is it?
acknowledge seed=s: One moment.
think open seed=s: <intent>{"relation":"noop"}</intent>
think seed=s call={"model":"fast","input_tokens":900,"output_tokens":20}: <reply>It is nine.</reply>
wait 1s
`

// plannedTurn has three windows.
const plannedTurn = `say seed=s: Tidy my room
acknowledge seed=s: One moment.
think seed=s: <intent>{"relation":"new","summary":"Tidy the room"}</intent><reply>I will plan it.</reply>
deep open seed=s: <stage_task>{"key":"desk","goal":"Clear the desk"}</stage_task>
deep seed=s: <stage_task>{"key":"floor","goal":"Sweep the floor"}</stage_task><final_summary>Desk, then floor.</final_summary>
feedback desk success seed=s: Clear
feedback floor success seed=s: Swept
report seed=s: Your room is tidy.
wait 1s
`

// BenchmarkReplay parses, runs and compares an exported session. "rules" gives the same inputs to the step alone.
func BenchmarkReplay(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(replay.GCPercent))
	for _, load := range []struct {
		name, turn string
		turns      int
	}{{"answers", answeredTurn, 1000}, {"answers", answeredTurn, 10_000}, {"plans", plannedTurn, 1000}} {
		var inputs []*rules.Input
		outcome := run(b, strings.Repeat(load.turn, load.turns), replay.Options{KeepJournal: true})
		for _, entry := range outcome.Journal {
			var record blackboard.Record[*rules.Input]
			if blackboard.RecordType(entry) == blackboard.RecordInput && json.Unmarshal(entry, &record) == nil {
				inputs = append(inputs, record.Payload)
			}
		}
		file, windows := export(b, replay.Entries(outcome.Journal)), outcome.State.Counters.Generation
		measure := func(name string, work func(b *testing.B)) {
			b.Run(fmt.Sprintf("%s/%d/%s", load.name, windows, name), func(b *testing.B) {
				for b.Loop() {
					work(b)
				}
				b.ReportMetric(float64(windows)*float64(b.N)/b.Elapsed().Seconds(), "windows/s")
			})
		}
		measure("whole", func(b *testing.B) { pass(b, file, replay.Options{}) })
		measure("parse", func(b *testing.B) { parse(b, file) })
		measure("rules", func(b *testing.B) {
			state := &blackboard.State{}
			for _, in := range inputs {
				result, err := rules.Step("replay", state, in, nil)
				if err != nil {
					b.Fatal(err)
				}
				state = result.State
			}
		})
	}
}
