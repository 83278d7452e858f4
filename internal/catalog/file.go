package catalog

import (
	"errors"
	"fmt"

	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/textfile"
)

// ReadFile reads the operator's catalogue, in YAML or JSON.
func ReadFile(path string) ([]handoff.Action, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	var file handoff.OperatorActions
	if err = textfile.DecodeYAML(text, &file); err == nil {
		err = Check(file.Actions)
	}
	if err == nil && len(file.Actions) == 0 {
		// An empty catalogue would allow every action, which is the opposite of what such a file suggests.
		err = errors.New("lists no actions")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file.Actions, nil
}
