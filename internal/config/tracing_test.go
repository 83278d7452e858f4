package config

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestWhenACollectorGetsSpans(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318 "
	for settings, want := range map[string]struct{ collector, warned bool }{
		"OTEL_SERVICE_NAME=butler": {},
		endpoint:                   {collector: true},
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://localhost:4318/spans":                               {collector: true},
		endpoint + "OTEL_SDK_DISABLED=TRUE":                                                            {},
		endpoint + "OTEL_TRACES_EXPORTER=none":                                                         {},
		endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc":                                                  {warned: true},
		endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf": {collector: true},
	} {
		cfg, err := Read(strings.Fields(settings), filepath.Join(t.TempDir(), ".env"))
		if err != nil {
			t.Fatal(err)
		}
		if cfg.Tracing.Collector() != want.collector || len(cfg.Warnings) > 0 != want.warned {
			t.Errorf("%s: got %v and %q", settings, cfg.Tracing.Collector(), cfg.Warnings)
		}
	}
}

func TestBadCollectorHeadersAreRefusedUnquoted(t *testing.T) {
	for _, text := range []string{"Authorization: Basic hunter2==", "hunter2", "key=hunter2%"} {
		_, err := Read([]string{"OTEL_EXPORTER_OTLP_HEADERS=" + text}, filepath.Join(t.TempDir(), ".env"))
		if err == nil || !strings.Contains(err.Error(), "OTEL_EXPORTER_OTLP_HEADERS") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
