package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/taskagent/task-agent/brain/worker"
	"github.com/taskagent/task-agent/brain/worker/builtin"
	"github.com/taskagent/task-agent/brain/worker/knowledge"
	"github.com/taskagent/task-agent/brain/worker/mcptools"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/config"
	"github.com/taskagent/task-agent/web/client"
)

// bundledWorker is the agent that the settings describe, with the MCP servers that it has started.
type bundledWorker struct {
	*worker.Agent
	cfg   *config.Config
	close func()
}

func newBundledWorker(ctx context.Context, cfg *config.Config, documents *knowledge.Base) (*bundledWorker, error) {
	settings := cfg.Worker
	options := worker.Options{Allow: settings.Allow, Deny: settings.Deny, Budget: worker.Budget{
		Rounds: settings.Rounds, ModelCalls: settings.ModelCalls, ToolCalls: settings.ToolCalls, Tokens: settings.Tokens, Time: settings.Time,
	}}
	for field, purpose := range map[*worker.Model]config.Purpose{&options.Model: cfg.Act, &options.Verifier: cfg.Verify, &options.Supervisor: settings.Supervise} {
		model, err := newModel(cfg, purpose)
		if err != nil {
			return nil, err
		}
		if model != nil {
			*field = model
		}
	}
	tools, err := builtinTools(cfg, documents)
	if err != nil {
		return nil, err
	}
	var servers map[string]mcptools.Server
	if settings.MCPFile != "" {
		if servers, err = mcptools.ReadFile(settings.MCPFile, os.Getenv); err != nil {
			return nil, err
		}
	}
	sources, err := mcptools.Connect(ctx, servers)
	if err != nil {
		return nil, err
	}
	options.Tools = slices.Concat(tools, sources.Tools)
	agent, err := worker.New(options)
	if err != nil {
		sources.Close()
		return nil, err
	}
	return &bundledWorker{Agent: agent, cfg: cfg, close: sources.Close}, nil
}

func builtinTools(cfg *config.Config, documents *knowledge.Base) ([]worker.Tool, error) {
	tools := append(builtin.Files(cfg.Workdir), builtin.Calculate(), builtin.WebExtract())
	if cfg.Worker.TavilyKey != "" {
		tools = append(tools, builtin.WebSearch(cfg.Worker.TavilyKey, cfg.Worker.TavilyURL))
	}
	if documents != nil {
		tools = append(tools, builtin.SearchKnowledge(documents))
	}
	if cfg.Worker.Python == "" {
		return tools, nil
	}
	python, err := builtin.Python{Program: cfg.Worker.Python, Dir: cfg.Workdir}.Tool()
	return append(tools, python), err
}

func (b *bundledWorker) loop(service client.Leases, name string) client.Worker {
	return client.Worker{
		Leases: service, Name: name, Announce: b.Catalogue(),
		Lease: b.cfg.Worker.Lease, Concurrency: b.cfg.Worker.Concurrency,
		Handle: func(ctx context.Context, job *client.Job) (handoff.Report, error) {
			return b.Handle(ctx, job.Claim, job)
		},
	}
}

// serve works for a service until ctx ends. It leaves the stages that name other actions to other workers.
func (b *bundledWorker) serve(ctx context.Context, service client.Leases, suffix string) error {
	host, _ := os.Hostname()
	loop := b.loop(service, fmt.Sprintf("worker-%.64s-%.48s", host, suffix))
	loop.Actions = b.Actions()
	slog.Info("the worker is ready", "worker", loop.Name, "tools", len(loop.Announce), "workdir", b.cfg.Workdir)
	if !b.cfg.Act.Configured() {
		slog.Warn("the worker has no model, so it can do only stages that name a tool and its arguments")
	}
	return loop.Run(ctx)
}
