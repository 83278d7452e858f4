package plan

import (
	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
)

const (
	goodEnough = 0.7
	leastGain  = 0.05
)

// Mean returns the mean of a review's five scores, and false unless it has all five, each from 0 to 1.
func Mean(scores brain.Scores) (float64, bool) {
	parts, sum := []*float64{scores.Goal, scores.Context, scores.Choice, scores.Checkpoint, scores.Correction}, 0.0
	for _, score := range parts {
		if score == nil || *score < 0 || *score > 1 {
			return 0, false
		}
		sum += *score
	}
	return sum / float64(len(parts)), true
}

// WorthRevising reports whether the last of a plan's successive reviews calls for another revision. The model only
// scores; it cannot declare itself done, or keep going.
func WorthRevising(reviews []blackboard.Review) bool {
	const slack = 1e-9
	latest := reviews[len(reviews)-1]
	if latest.Mean >= goodEnough-slack || len(latest.Issues) == 0 {
		return false
	}
	if len(reviews) == 1 {
		return true
	}
	previous := reviews[len(reviews)-2]
	return previous.Version != latest.Version-1 || latest.Mean-previous.Mean >= leastGain-slack
}
