package main

import (
	"cmp"
	"context"
	"iter"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/llm"
	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/brain/offline"
	"github.com/taskagent/task-agent/brain/worker/knowledge"
	"github.com/taskagent/task-agent/internal/config"
)

// newModel returns the client of one purpose, such as cfg.Act, or nil if that has no model.
func newModel(cfg *config.Config, purpose config.Purpose) (*model.Client, error) {
	if !purpose.Configured() {
		return nil, nil
	}
	describe := func(endpoint config.Endpoint) *model.Config {
		return &model.Config{BaseURL: endpoint.BaseURL, APIKey: endpoint.APIKey, Model: endpoint.Model, StallTimeout: cfg.StallTimeout, Grammar: cfg.Grammar}
	}
	first := describe(purpose.Endpoint)
	if purpose.Fallback.Configured() {
		first.Fallback = describe(purpose.Fallback)
	}
	return model.New(*first)
}

// newBrain returns nil, which stands for the offline planner, if the purpose has no model.
func newBrain(cfg *config.Config, purpose config.Purpose, sources ...llm.Knowledge) (brain.Brain, error) {
	client, err := newModel(cfg, purpose)
	if client == nil {
		return nil, err
	}
	return llm.New(client, cfg.RolePrompt, sources...), nil
}

// newBrains returns a session's two brains, or nil for one that has no model. documents may be nil.
func newBrains(cfg *config.Config, documents *knowledge.Base) (fast, deep brain.Brain, err error) {
	var sources []llm.Knowledge
	if documents != nil {
		sources = append(sources, documents)
	}
	fast, fastErr := newBrain(cfg, cfg.Fast)
	deep, deepErr := newBrain(cfg, cfg.Deep, sources...)
	verifier, verifyErr := newBrain(cfg, cfg.Verify)
	if verifier != nil {
		deep = withVerifier{cmp.Or(deep, fast, offline.New()), verifier}
	}
	return fast, deep, cmp.Or(fastErr, deepErr, verifyErr)
}

// withVerifier is a deep brain that leaves verify calls to another.
type withVerifier struct{ deep, verifier brain.Brain }

func (b withVerifier) Stream(ctx context.Context, request *brain.Request) iter.Seq2[brain.Piece, error] {
	if request.Purpose == brain.Verify {
		return b.verifier.Stream(ctx, request)
	}
	return b.deep.Stream(ctx, request)
}
