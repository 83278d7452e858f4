package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/internal/config"
	"github.com/taskagent/task-agent/tracing"
)

// flushTimeout is the longest that a dead collector can delay an exit.
const flushTimeout = 3 * time.Second

// telemetry is a node's metrics and, if traces have somewhere to go, its tracer.
type telemetry struct {
	metrics *tracing.Metrics
	tracer  *tracing.Tracer
}

// newTelemetry adds its observers to options, whose store and webhooks must be set.
func newTelemetry(ctx context.Context, cfg *config.Config, options *session.Options) (*telemetry, error) {
	metrics := tracing.NewMetrics(options.Store)
	options.Observers = append(options.Observers, metrics)
	options.Chat, options.Handoffs = metrics.Webhook("chat", options.Chat), metrics.Webhook("handoff", options.Handoffs)
	if cfg.Tracing.Disabled() {
		return &telemetry{metrics: metrics}, nil
	}
	for name, value := range cfg.Tracing.Environment {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	tracer, err := tracing.NewTracer(ctx, tracing.Options{
		Langfuse:  tracing.Langfuse{BaseURL: cfg.Langfuse.BaseURL, PublicKey: cfg.Langfuse.PublicKey, SecretKey: cfg.Langfuse.SecretKey},
		Collector: cfg.Tracing.Collector(), OmitText: cfg.Tracing.Text == "omit", Version: version(),
	})
	if tracer != nil {
		options.Tracer = tracer
		slog.Info("tracing", "langfuse", cfg.Langfuse.PublicKey != "", "collector", cfg.Tracing.Collector(), "text", cfg.Tracing.Text)
	}
	return &telemetry{metrics: metrics, tracer: tracer}, err
}

// flush only warns, since lost spans are no reason for a node to exit with a failure.
func (t *telemetry) flush(ctx context.Context) {
	if t.tracer == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	if err := t.tracer.Close(ctx); err != nil {
		slog.Warn("gave up on the last spans", "error", err)
	}
}
