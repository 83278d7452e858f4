package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/taskagent/task-agent/brain/worker"
	"github.com/taskagent/task-agent/brain/worker/builtin"
	"github.com/taskagent/task-agent/brain/worker/knowledge"
	"github.com/taskagent/task-agent/brain/worker/mcptools"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/config"
	"github.com/taskagent/task-agent/web/client"
)

var errPushMode = errors.New("the worker claims its tasks, but the service pushes them: set TASK_AGENT_DISPATCH=claim for the service")

func init() {
	var flags workerFlags
	command := &cobra.Command{
		Use:   "worker",
		Short: "Do the stages of a running service with tools and a model",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			cfg, err := flags.loadConfig()
			if err != nil {
				return err
			}
			return runWorker(command.Context(), cfg)
		},
	}
	flags.addTo(command)
	register(command)
}

// workerFlags are the settings that change from one use to the next.
type workerFlags struct {
	allow   []string
	workdir string
}

func (f *workerFlags) addTo(command *cobra.Command) {
	command.Flags().StringSliceVar(&f.allow, "allow", nil, "tools whose side effects need no approval, such as write_file; adds to TASK_AGENT_WORKER_ALLOW")
	command.Flags().StringVar(&f.workdir, "workdir", "", "the only folder that the file tools touch (default: TASK_AGENT_WORKDIR, or ./workspace)")
}

func (f *workerFlags) loadConfig() (*config.Config, error) {
	cfg, err := loadConfig()
	if err == nil {
		cfg.Worker.Allow, cfg.Workdir = append(cfg.Worker.Allow, f.allow...), cmp.Or(f.workdir, cfg.Workdir)
	}
	return cfg, err
}

func runWorker(ctx context.Context, cfg *config.Config) error {
	cfg.APIKey = cmp.Or(cfg.WorkerKey, cfg.APIKey)
	service, info, err := connect(ctx, cfg)
	if err != nil {
		return err
	}
	if info.Dispatch == handoff.ModePush {
		return errPushMode
	}
	documents, err := openKnowledge(cfg)
	if err != nil {
		return err
	}
	bundled, err := newBundledWorker(ctx, cfg, documents)
	if err != nil {
		return err
	}
	defer bundled.close()
	// Workers with the same tools share an entry of the catalogue.
	return bundled.serve(ctx, service, fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Append(nil, bundled.Catalogue()))))
}

// startWorker runs a worker in the node's own process. Its error goes to failed; stop waits for it to end.
func (n *node) startWorker(ctx context.Context, cfg *config.Config, failed chan<- error) (stop func(), err error) {
	if n.service.Info().Dispatch == handoff.ModePush {
		return nil, errPushMode
	}
	bundled, err := newBundledWorker(ctx, cfg, n.documents)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var working sync.WaitGroup
	working.Go(func() {
		defer bundled.close()
		// Only one node has this address, so after a restart its tools replace those that it had.
		if err := bundled.serve(ctx, n.service, cfg.Addr); err != nil {
			failed <- err
		}
	})
	return func() {
		cancel()
		working.Wait()
	}, nil
}

// openKnowledge returns nil if no folder is set.
func openKnowledge(cfg *config.Config) (*knowledge.Base, error) {
	if cfg.Worker.KnowledgeDir == "" {
		return nil, nil
	}
	base, err := knowledge.Open(cfg.Worker.KnowledgeDir)
	if err == nil && len(base.Skipped) > 0 {
		slog.Warn("the knowledge folder has files that are not text, which are left out", "count", len(base.Skipped), "first", base.Skipped[0])
	}
	return base, err
}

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
