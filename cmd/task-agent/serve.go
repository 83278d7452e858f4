package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/internal/config"
)

const offlineNotice = "no model is configured, so the offline planner stands in: set TASK_AGENT_MODEL_API_KEY or TASK_AGENT_MODEL_BASE_URL"

func init() {
	var withWorker bool
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the service and its console",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return serve(command.Context(), withWorker) },
	}
	command.Flags().BoolVar(&withWorker, "worker", false, "also run the bundled action agent")
	register(command)
}

func serve(ctx context.Context, withWorker bool) (err error) {
	cfg, err := loadConfig()
	if err != nil {
		return err
	}
	store, err := openStore(cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	node, err := newNode(ctx, cfg, store)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.drain(ctx)) }()
	failed := make(chan error, 2)
	if withWorker {
		stop, err := node.startWorker(ctx, cfg, failed)
		if err != nil {
			return err
		}
		defer stop()
	}
	listener, err := net.Listen("tcp", cfg.Addr)
	if err != nil {
		return fmt.Errorf("%w; stop what uses that address, or set TASK_AGENT_ADDR", err)
	}

	if cfg.Offline() {
		slog.Warn(offlineNotice)
	} else {
		slog.Info("models", "fast", cfg.Fast.Model, "deep", cfg.Deep.Model)
	}
	go func() { failed <- node.server.Serve(listener) }()
	slog.Info("listening", "url", config.LocalURL(listener.Addr().String()), "address", listener.Addr().String(),
		"store", storeName(cfg), "dispatch", node.service.Info().Dispatch, "version", version())
	logRisks(ctx, store)

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		slog.Info("draining")
		return nil
	}
}

// logRisks does not fail on a store that is away: the node waits for it, and is not ready meanwhile.
func logRisks(ctx context.Context, store blackboard.Store) {
	risks, err := store.Risks(ctx)
	if err != nil && ctx.Err() == nil {
		slog.Warn("the store does not answer; writes get 503 until it does", "error", err)
	}
	for _, risk := range risks {
		slog.Warn("the store can lose accepted writes", "risk", risk)
	}
}
