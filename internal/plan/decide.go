package plan

import "github.com/taskagent/task-agent/brain"

// The strategies. Diagnose is no correction yet: it asks the model to judge the chain first.
const (
	Diagnose = "diagnose"
	Retry    = "retry"
	Switch   = "switch"
	Replan   = "replan"
	Clarify  = "clarify"
	Rollback = "rollback"
	Abort    = "abort"
)

// The levels of backtracking, narrowest first.
const (
	LevelAction = "action"
	LevelStep   = "step"
	LevelStage  = "stage"
	LevelGlobal = "global"
	LevelTurn   = "turn"
)

// The causes that a diagnosis can name.
const (
	Transient   = "transient"
	WrongResult = "wrong_result"
	BadPlan     = "bad_plan"
	MissingInfo = "missing_info"
	Impossible  = "impossible"
)

// Root says where a diagnosis puts the root cause.
type Root int

// The places of a root cause.
const (
	AtFailure Root = iota
	AtEarlierStage
	AtModelFact
	AtUserFact
	AtEarlierTurn
)

// settlementTries is how often a confirm or a cancel is tried. No other path will do for them.
const settlementTries = 3

// Failure is all that code knows when it chooses a correction.
type Failure struct {
	// Times counts the failures of this stage, this one included.
	Times int
	// Settlement is true for a confirm or a cancel, and Try for a try.
	Settlement, Try bool
	HasAlternative  bool
	// Planned is the strategy that the plan recorded for this stage.
	Planned string
	// HasChain is true if the stage rests on any result or fact, so that the cause may lie elsewhere.
	HasChain bool

	// Replans counts the revisions so far. CanRetry and CanReplan say what the budget still allows.
	Replans             int
	CanRetry, CanReplan bool

	// Diagnosed is true once the model was asked; Diagnosis is nil if it gave none that could be used.
	Diagnosed bool
	Diagnosis *brain.Diagnosis
	Root      Root
	// RolledBack is true if the root has been run again before.
	RolledBack bool
}

// Decide picks the narrowest correction that has not failed already, or jumps to where the cause is known to be.
func Decide(f Failure) (strategy, level string) {
	first := f.Times == 1 && f.CanRetry
	switch {
	case f.Settlement && f.Times < settlementTries:
		return Retry, LevelAction
	case f.Settlement || f.Planned == Abort:
		return Abort, ""
	case f.Planned == Retry && first:
		return Retry, LevelAction
	case f.HasAlternative && f.CanRetry:
		return Switch, LevelStep
	case f.Planned == Clarify && first:
		return Clarify, LevelStep
	case !f.CanReplan:
		return Abort, ""
	case !f.Diagnosed && f.HasChain && !f.Try && f.Planned != Replan:
		return Diagnose, ""
	case f.Diagnosis == nil:
		return Replan, LevelGlobal
	}
	return decideByDiagnosis(f, first)
}

func decideByDiagnosis(f Failure, first bool) (strategy, level string) {
	cause := f.Diagnosis.Cause
	switch {
	case cause == Impossible:
		return Abort, ""
	case f.Root == AtUserFact && f.CanRetry:
		return Clarify, LevelTurn // Only the user can say that the user was wrong.
	case cause == MissingInfo && f.CanRetry:
		return Clarify, LevelStep
	case cause == Transient && first:
		return Retry, LevelAction
	case f.Root == AtEarlierTurn:
		return Replan, LevelTurn
	case f.Root == AtEarlierStage && cause == WrongResult && !f.RolledBack && f.CanRetry:
		return Rollback, LevelStage
	case f.Replans >= 2 || f.Root == AtModelFact:
		return Replan, LevelGlobal
	case f.Replans == 1 || f.Root == AtEarlierStage || f.Diagnosis.ReplanFrom != f.Diagnosis.Failure:
		return Replan, LevelStage
	}
	return Replan, LevelStep
}
