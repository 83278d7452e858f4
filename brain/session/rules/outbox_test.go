package rules

import (
	"testing"
	"time"

	"github.com/taskagent/task-agent/blackboard"
)

func TestAMessageAfterADeadOneGetsItsOwnRetries(t *testing.T) {
	s := &step{State: &blackboard.State{}, now: 1000}
	s.Setup.Settings.Deliver[blackboard.Frames] = true
	box := &s.Outboxes[blackboard.Frames]
	fail := func() {
		box.Turn++
		box.Lease.Until = s.now.Add(JobLease)
		if err := s.delivered(&Delivered{Log: blackboard.Frames, Turn: box.Turn, Next: box.Pending[0].From, Error: "503"}); err != nil {
			t.Fatal(err)
		}
	}
	s.enqueue(blackboard.Frames, 1)
	s.enqueue(blackboard.Frames, 2)
	for range len(retryGaps) + 2 {
		fail()
	}
	if len(box.Pending) != 0 || len(box.Dead) != 1 || box.Dead[0].Span != (blackboard.Span{From: 1, To: 2}) {
		t.Fatalf("after the outage: %+v", box)
	}
	s.enqueue(blackboard.Frames, 3)
	if fail(); len(box.Pending) != 1 || box.RetryAt > s.now.Add(10*time.Second) {
		t.Errorf("after one failure of a later message: %+v", box)
	}
}
