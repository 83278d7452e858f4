package tracing

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// langfuseBatch keeps a request that is full of prompts to a few megabytes.
const langfuseBatch = 128

// Langfuse names a project on a Langfuse server.
type Langfuse struct {
	BaseURL, PublicKey, SecretKey string
}

// exporter overrides each OTEL_EXPORTER_OTLP_* variable that could send a collector's credentials to Langfuse.
func (l Langfuse) exporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	if !strings.HasPrefix(l.BaseURL, "http://") && !strings.HasPrefix(l.BaseURL, "https://") {
		return nil, errors.New("the URL of Langfuse must start with http:// or https://")
	}
	return otlptracehttp.New(ctx,
		otlptracehttp.WithEndpointURL(strings.TrimRight(l.BaseURL, "/")+"/api/public/otel/v1/traces"),
		otlptracehttp.WithHeaders(map[string]string{
			"Authorization":                "Basic " + base64.StdEncoding.EncodeToString([]byte(l.PublicKey+":"+l.SecretKey)),
			"X-Langfuse-Ingestion-Version": "4",
		}),
		otlptracehttp.WithTLSClientConfig(nil),
		otlptracehttp.WithEncoding(otlptracehttp.EncodingProtobuf),
		otlptracehttp.WithCompression(otlptracehttp.GzipCompression),
	)
}

// newQueues returns a queue for each destination.
func newQueues(ctx context.Context, options Options, log *slog.Logger) ([]sdktrace.SpanProcessor, error) {
	var langfuse, collector sdktrace.SpanExporter
	var err error
	if options.Langfuse.PublicKey != "" && options.Langfuse.SecretKey != "" {
		if langfuse, err = options.Langfuse.exporter(ctx); err != nil {
			return nil, err
		}
	}
	if options.Collector {
		if collector, err = otlptracehttp.New(ctx); err != nil {
			return nil, fmt.Errorf("the OTEL_EXPORTER_OTLP settings: %w", err)
		}
	}
	var queues []sdktrace.SpanProcessor
	add := func(name string, exporter sdktrace.SpanExporter, batching ...sdktrace.BatchSpanProcessorOption) {
		if exporter != nil {
			queues = append(queues, sdktrace.NewBatchSpanProcessor(&loggedExporter{SpanExporter: exporter, log: log.With("to", name)}, batching...))
		}
	}
	add("Langfuse", langfuse, sdktrace.WithMaxExportBatchSize(langfuseBatch))
	add("collector", collector)
	return queues, nil
}

// loggedExporter logs the start and end of an outage, where the SDK would log every batch.
type loggedExporter struct {
	sdktrace.SpanExporter
	log     *slog.Logger
	failing atomic.Bool
}

func (e *loggedExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	switch failed := err != nil; {
	case e.failing.Swap(failed) == failed:
	case failed:
		cause, _, _ := strings.Cut(err.Error(), "body:") // The reply may quote a span's text.
		e.log.Warn("traces are being dropped", "error", strings.TrimRight(cause, " (:"))
	default:
		e.log.Info("traces are taken again")
	}
	return nil
}
