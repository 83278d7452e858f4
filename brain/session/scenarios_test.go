package session_test

import (
	"testing"

	"github.com/taskagent/task-agent/brain/replay/replaytest"
)

func TestScenarios(t *testing.T) { replaytest.Run(t, "testdata/scenarios") }
