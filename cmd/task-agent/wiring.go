package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/boltstore"
	"github.com/taskagent/task-agent/blackboard/redisstore"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/brain/worker/knowledge"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/catalog"
	"github.com/taskagent/task-agent/internal/config"
	"github.com/taskagent/task-agent/web"
	"github.com/taskagent/task-agent/web/console"
)

// drainTimeout is less than the 10 s that Docker allows before it kills.
const drainTimeout = 8 * time.Second

// node is one running copy of the service.
type node struct {
	service   *session.Service
	server    *web.Server
	telemetry *telemetry
	// documents is nil without a knowledge folder.
	documents *knowledge.Base
}

// newNode starts a service on the store, which stays the caller's to close.
func newNode(ctx context.Context, cfg *config.Config, store blackboard.Store) (*node, error) {
	documents, err := openKnowledge(cfg)
	if err != nil {
		return nil, err
	}
	options, err := serviceOptions(cfg, documents)
	if err != nil {
		return nil, err
	}
	options.Store = store
	watching, err := newTelemetry(ctx, cfg, &options)
	if err != nil {
		return nil, err
	}
	service, err := session.New(options)
	if err != nil {
		return nil, err
	}
	serving := serverOptions(cfg)
	serving.Metrics = watching.metrics.Handler()
	server, err := web.New(service, serving)
	if err != nil {
		return nil, errors.Join(err, service.Close(ctx))
	}
	watching.metrics.Connections(server.Connections)
	return &node{service: service, server: server, telemetry: watching, documents: documents}, nil
}

// drain ends the connections, hands the runs over and sends the last spans, also when ctx has ended.
func (n *node) drain(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	defer n.telemetry.flush(ctx)
	// A stuck connection must leave time for the handover.
	connections, cancel := context.WithTimeout(ctx, drainTimeout/2)
	defer cancel()
	if err := n.server.Shutdown(connections); err != nil {
		slog.Warn("cut the connections that were still open", "error", err)
	}
	return n.service.Close(ctx)
}

func openStore(cfg *config.Config) (blackboard.Store, error) {
	if cfg.RedisURL != "" {
		redisstore.LogTo(slog.Default())
		store, err := redisstore.Open(cfg.RedisURL)
		if err != nil {
			return nil, fmt.Errorf("TASK_AGENT_REDIS_URL: %w", err)
		}
		return store, nil
	}
	if cfg.DataDir == "" {
		return nil, errors.New("this user has no home folder: set TASK_AGENT_DATA_DIR")
	}
	store, err := boltstore.Open(cfg.DataDir)
	if err != nil {
		return nil, fmt.Errorf("TASK_AGENT_DATA_DIR: %w", err)
	}
	return store, nil
}

// storeName leaves out the Redis URL, which may hold a password.
func storeName(cfg *config.Config) string {
	if cfg.RedisURL != "" {
		return "Redis"
	}
	return "embedded, in " + cfg.DataDir
}

// serviceOptions leaves Store unset.
func serviceOptions(cfg *config.Config, documents *knowledge.Base) (session.Options, error) {
	fast, deep, brainsErr := newBrains(cfg, documents)
	chatHook, chatErr := newWebhook(cfg.ChatWebhookURL, cfg.WebhookSecret)
	handoffHook, handoffErr := newWebhook(cfg.HandoffWebhookURL, cfg.WebhookSecret)
	actions, actionsErr := readActions(cfg.Actions)
	playbooks, playbooksErr := playbookOptions(cfg)
	return session.Options{
		Fast:      fast,
		Deep:      deep,
		Chat:      chatHook,
		Handoffs:  handoffHook,
		Dispatch:  cfg.Dispatch,
		Actions:   actions,
		Playbooks: playbooks,
		Speculate: cfg.Speculate,
		Review:    cfg.Review,
		Logger:    slog.Default(),
		Limits: session.Limits{
			WindowsPerSecond: cfg.WindowsPerSecond,
			LiveIntents:      cfg.LiveIntents,
			Stages:           cfg.Stages,
			ModelCalls:       cfg.ModelCalls,
			QuietGap:         cfg.QuietGap,
			LongestWait:      cfg.LongestWait,
			Unclaimed:        cfg.Unclaimed,
			SessionTTL:       cfg.SessionTTL,
		},
	}, cmp.Or(brainsErr, chatErr, handoffErr, actionsErr, playbooksErr)
}

func playbookOptions(cfg *config.Config) (session.PlaybookOptions, error) {
	options := session.PlaybookOptions{Folder: cfg.Playbooks, Learn: cfg.Learning == "on"}
	embeddings, err := newModel(cfg, cfg.Embeddings)
	if embeddings != nil {
		options.Embedder = embeddings
	}
	return options, err
}

func readActions(path string) ([]handoff.Action, error) {
	if path == "" {
		return nil, nil
	}
	actions, err := catalog.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("TASK_AGENT_ACTIONS: %w", err)
	}
	return actions, nil
}

func newWebhook(url, secret string) (chat.Adapter, error) {
	if url == "" {
		return nil, nil
	}
	webhook, err := chat.NewWebhook(url, secret)
	if err != nil {
		return nil, fmt.Errorf("TASK_AGENT_WEBHOOK_SECRET: %w", err)
	}
	return webhook, nil
}

func serverOptions(cfg *config.Config) web.Options {
	return web.Options{
		Addr:           cfg.Addr,
		APIKey:         cfg.APIKey,
		WorkerKey:      cfg.WorkerKey,
		AllowedOrigins: cfg.AllowedOrigins,
		MaxConnections: cfg.MaxConnections,
		TokenTTL:       cfg.TokenTTL,
		Version:        version(),
		Console:        console.Handler(),
		Logger:         slog.Default(),
	}
}
