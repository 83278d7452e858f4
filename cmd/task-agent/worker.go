package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"sync"

	"github.com/spf13/cobra"

	"github.com/taskagent/task-agent/brain/worker/knowledge"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/config"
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
