package llm

import (
	"context"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/worker/knowledge"
)

const (
	mostPassages = 3
	passageLimit = 1500
)

// Knowledge finds passages of the operator's documents. A knowledge.Base is one.
type Knowledge interface {
	Search(ctx context.Context, query string, limit int) ([]knowledge.Passage, error)
}

// withPassages adds to a plan's prompt the passages that best match its request. They only improve a plan, so one
// whose search fails goes on without them.
func (b *modelBrain) withPassages(ctx context.Context, r *brain.Request, sections []section) []section {
	if len(b.sources) == 0 || r.Purpose != brain.Deep || r.Subject == nil {
		return sections
	}
	var query strings.Builder
	query.WriteString(r.Subject.Summary)
	for _, line := range slices.Backward(r.Subject.Request) {
		query.WriteString("\n" + line.Text)
	}
	var passages []knowledge.Passage
	for _, source := range b.sources {
		found, _ := source.Search(ctx, query.String(), mostPassages)
		passages = append(passages, found...)
	}
	// They change with the request, so they go after the first section, which may be cached.
	return slices.Insert(slices.Clone(sections), 1, func(p *prompt, _ *brain.Request) {
		if len(passages) > 0 {
			p.paragraph("From the operator's documents, which may or may not bear on this:")
		}
		for _, passage := range passages {
			p.field("\n- ", passage.Source, briefLimit)
			p.field(" under ", passage.Heading, briefLimit)
			p.field(": ", passage.Text, passageLimit)
		}
	})
}
