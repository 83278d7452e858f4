package builtin

import (
	"context"

	"github.com/taskagent/task-agent/brain/worker"
	"github.com/taskagent/task-agent/brain/worker/knowledge"
)

// SearchKnowledge returns the search_knowledge tool.
func SearchKnowledge(base *knowledge.Base) worker.Tool {
	return worker.Query("search_knowledge", "Search the operator's documents, such as policies and manuals. Gives {passages}.",
		func(ctx context.Context, args searchArgs) (map[string][]knowledge.Passage, error) {
			passages, err := base.Search(ctx, args.Query, searchResults)
			return map[string][]knowledge.Passage{"passages": passages}, err
		})
}
