package main

import (
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/llm"
	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/internal/config"
)

// newModel returns the client of one purpose, such as cfg.Act, or nil if that has no model.
func newModel(cfg *config.Config, purpose config.Purpose) (*model.Client, error) {
	if !purpose.Configured() {
		return nil, nil
	}
	describe := func(endpoint config.Endpoint) *model.Config {
		return &model.Config{BaseURL: endpoint.BaseURL, APIKey: endpoint.APIKey, Model: endpoint.Model, StallTimeout: cfg.StallTimeout}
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
