package worker

import (
	"context"
	"encoding/json"
	"errors"
)

type delegation struct {
	instructions string
	tools        []string
}

type delegateArgs struct {
	Goal string `json:"goal" jsonschema:"what to do, with all that is needed to do it"`
}

// SubAgent makes a tool that hands a goal to an agent with instructions and a conversation of its own. It may use those
// of the worker's tools that match the patterns, apart from sub-agents. The task's budget, approvals and saved progress
// cover it too.
func SubAgent(name, description, instructions string, tools ...string) Tool {
	return Tool{
		Name: name, Description: description, Args: schemaOf[delegateArgs](),
		delegate: &delegation{instructions: instructions, tools: tools},
	}
}

func (t *task) delegate(ctx context.Context, tool *entry, s *step) (any, error) {
	var args delegateArgs
	if err := json.Unmarshal([]byte(s.Args), &args); err != nil {
		return nil, Errorf(BadArguments, "%v", err)
	}
	if t.options.Model == nil {
		return nil, Errorf(Failed, "a sub-agent needs a model, and the worker has none")
	}
	result, err := t.loop(ctx, &thread{turns: &s.Turns, delegation: tool.delegate, goal: args.Goal})
	if reason, ok := errors.AsType[failure](err); ok {
		return nil, Errorf(Failed, "%s", reason)
	}
	return map[string]string{"result": result}, err
}
