package memstore_test

import (
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/memstore"
	"github.com/taskagent/task-agent/blackboard/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) blackboard.Store { return memstore.New() })
}
