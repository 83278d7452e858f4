package rules

import (
	"slices"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
)

// speculate starts a deep run beside a think, on the guess that the window is a new request. It has no intent, and
// its output is held, until the ruling bears the guess out. Several messages may be several intents, so they get none.
func (s *step) speculate(think *blackboard.Run) {
	if s.Setup.Settings.Speculate && think.Reading.Messages == 1 && len(think.Problems) == 0 {
		think.Reading.Guess = s.startRun(blackboard.Run{
			Purpose: brain.Deep, Mode: brain.Plan, Origin: think.Origin, After: think.After, Through: think.Through,
		}).ID
	}
}

// adoptGuess makes the speculative run the writer of a new intent, and reports whether it could.
func (s *step) adoptGuess(think *blackboard.Run, intent *blackboard.Intent) bool {
	reading := think.Reading
	if reading.Guess == "" || reading.Relation != brain.New || reading.Rulings > 1 || !reading.Settled {
		return false
	}
	if run := s.Run(reading.Guess); run != nil {
		run.IntentID = intent.ID
	}
	for i, held := range s.Held {
		if held.RunID == reading.Guess {
			adopted := *held
			adopted.IntentID, s.Held[i] = intent.ID, &adopted
		}
	}
	intent.Writer = reading.Guess
	intent.Spent.Calls++
	return true
}

// dropWrongGuesses ends the speculative runs whose think has ruled otherwise, or is gone.
func (s *step) dropWrongGuesses() {
	wrong := func(runID, intentID string, purpose brain.Purpose) bool {
		return purpose == brain.Deep && intentID == "" && !slices.ContainsFunc(s.Runs, func(think *blackboard.Run) bool {
			return think.Reading.Guess == runID && think.Reading.Rulings == 0
		})
	}
	s.stopRuns(func(run *blackboard.Run) bool { return wrong(run.ID, run.IntentID, run.Purpose) })
	s.discardHeld(func(held *blackboard.Held) bool { return wrong(held.RunID, held.IntentID, held.Purpose) })
}
