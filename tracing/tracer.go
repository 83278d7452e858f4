// Package tracing shows operators what a service does: a Tracer sends OpenTelemetry spans to Langfuse or a collector,
// and Metrics serves Prometheus. Both are observers of a session.Service.
package tracing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

const serviceName = "task-agent"

// Options say where spans go, and what they hold. The OTEL_* variables of the process set sampling, batching and
// the resource.
type Options struct {
	// Langfuse gets the spans if its keys are set.
	Langfuse Langfuse
	// Collector sends them where the process's OTEL_EXPORTER_OTLP_* variables say.
	Collector bool
	// OmitText leaves out all that users, models and agents wrote, and the user's name.
	OmitText bool
	Version  string
	Logger   *slog.Logger
}

// Tracer turns a node's steps and calls into spans. Set it as the service's Options.Tracer. Spans wait in bounded
// queues, which drop what does not fit, so no turn waits for a collector.
type Tracer struct {
	tracer   trace.Tracer
	queues   []sdktrace.SpanProcessor
	omitText bool
	windows  openWindows

	stopSweeping context.CancelFunc
	sweeping     sync.WaitGroup
}

// NewTracer returns nil if the options name no destination. It makes no request. Call Close after the service's.
func NewTracer(ctx context.Context, options Options) (*Tracer, error) {
	queues, err := newQueues(ctx, options, cmp.Or(options.Logger, slog.Default()))
	if len(queues) == 0 {
		return nil, err
	}
	t := &Tracer{queues: queues, omitText: options.OmitText, windows: openWindows{bySession: map[string][]*window{}}}
	origin, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", serviceName), attribute.String("service.version", options.Version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, errors.Join(fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err), t.flush(ctx))
	}
	settings := []sdktrace.TracerProviderOption{sdktrace.WithResource(origin), sdktrace.WithIDGenerator(givenIDs{})}
	for _, queue := range queues {
		settings = append(settings, sdktrace.WithSpanProcessor(queue))
	}
	t.tracer = sdktrace.NewTracerProvider(settings...).Tracer(serviceName)
	ctx, t.stopSweeping = context.WithCancel(context.WithoutCancel(ctx))
	t.sweeping.Go(func() { t.sweep(ctx) })
	return t, nil
}

// sweep ends the spans of windows whose last step was stored by another node.
func (t *Tracer) sweep(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			t.endWindows(t.windows.takeAll(func(w *window) bool { return w.giveUp.Before(now) }))
		case <-ctx.Done():
			return
		}
	}
}

// Close sends the spans that wait, and gives up on them when ctx ends.
func (t *Tracer) Close(ctx context.Context) error {
	t.stopSweeping()
	t.sweeping.Wait()
	t.endWindows(t.windows.takeAll(func(*window) bool { return true }))
	return t.flush(ctx)
}

// flush empties the queues side by side, so that a dead destination does not use up the time of a live one.
func (t *Tracer) flush(ctx context.Context) error {
	failures := make([]error, len(t.queues))
	var group sync.WaitGroup
	for i, queue := range t.queues {
		group.Go(func() { failures[i] = queue.Shutdown(ctx) })
	}
	group.Wait()
	return errors.Join(failures...)
}
