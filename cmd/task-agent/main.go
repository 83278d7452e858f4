// Command task-agent runs the service and the tools around it. Each subcommand has a file, which registers it.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/taskagent/task-agent/internal/config"
)

var root = &cobra.Command{
	Use:           "task-agent",
	Short:         "Answer a person at once, plan in stages, and hand each stage to an action agent",
	Long:          "task-agent answers a person at once, plans in stages, and hands each stage to an action agent.\nSettings come from the environment, then from .env in the current folder; .env.example lists them.",
	SilenceUsage:  true,
	SilenceErrors: true,
}

// register adds a subcommand; call it from init. Its context ends on the first SIGINT or SIGTERM.
func register(command *cobra.Command) { root.AddCommand(command) }

// newGroup makes a command that only holds others. Without a RunE, cobra takes a mistyped one for a success.
func newGroup(use, short string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "task-agent:", printable(err.Error()))
		os.Exit(1)
	}
}

// loadConfig reads the settings, and makes the log that they ask for the default one.
func loadConfig() (*config.Config, error) {
	cfg, err := config.Load()
	if err != nil {
		return nil, err
	}
	options := &slog.HandlerOptions{Level: cfg.LogLevel}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if cfg.LogFormat == "json" {
		handler = slog.NewJSONHandler(os.Stderr, options)
	}
	slog.SetDefault(slog.New(handler))
	for _, warning := range cfg.Warnings {
		slog.Warn(warning)
	}
	return cfg, nil
}
