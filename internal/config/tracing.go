package config

import (
	"net/url"
	"strings"
)

// Tracing says what spans hold, and whether a collector gets them.
type Tracing struct {
	// Text is "include" or "omit".
	Text string
	// Environment holds every OTEL_* setting. The OpenTelemetry SDK reads them only from the process's environment.
	Environment map[string]string
}

const otelPrefix = "OTEL_"

func (t *Tracing) settings() []setting {
	var checked string
	return []setting{
		{"OTEL_EXPORTER_OTLP_ENDPOINT", "", httpURL(&checked), "An OTLP/HTTP collector, such as `http://localhost:4318`. The other standard `OTEL_*` settings apply too"},
		{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "", httpURL(&checked), "The whole URL for spans, in place of that one and `/v1/traces`"},
		{"OTEL_EXPORTER_OTLP_HEADERS", "", headers, "Headers for the collector: `name=value,name=value`"},
		{"OTEL_EXPORTER_OTLP_TRACES_HEADERS", "", headers, "Headers for spans, in place of those"},
		{"TASK_AGENT_TRACE_TEXT", "include", oneOf(&t.Text, "include", "omit"), "`omit` keeps messages, prompts, answers and the user's name out of traces"},
	}
}

// headers refuses what the SDK would skip and print, secret and all.
func headers(text string) error {
	for pair := range strings.SplitSeq(text, ",") {
		name, value, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if _, err := url.PathUnescape(value); err != nil || !found || name == "" || strings.ContainsAny(name, " :\"") {
			return expect(false, "name=value pairs with commas between; write a comma in a value as %2C and a % as %25")
		}
	}
	return nil
}

func (t *Tracing) collect(given map[string]value) {
	for name, found := range given {
		if text := strings.TrimSpace(found.text); text != "" && strings.HasPrefix(name, otelPrefix) {
			if t.Environment == nil {
				t.Environment = map[string]string{}
			}
			t.Environment[name] = text
		}
	}
}

// exporter returns an OTLP setting, whose form for traces wins over the general one.
func (t *Tracing) exporter(name string) string {
	if text := t.Environment["OTEL_EXPORTER_OTLP_TRACES_"+name]; text != "" {
		return text
	}
	return t.Environment["OTEL_EXPORTER_OTLP_"+name]
}

// Disabled reports whether all tracing is switched off, Langfuse's too.
func (t *Tracing) Disabled() bool {
	return strings.EqualFold(t.Environment["OTEL_SDK_DISABLED"], "true")
}

// Collector reports whether spans go to a collector.
func (t *Tracing) Collector() bool { return t.wanted() && !t.overGRPC() }

func (t *Tracing) wanted() bool {
	exporters := strings.ToLower(t.Environment["OTEL_TRACES_EXPORTER"])
	return t.exporter("ENDPOINT") != "" && !t.Disabled() && (exporters == "" || strings.Contains(exporters, "otlp"))
}

func (t *Tracing) overGRPC() bool { return strings.EqualFold(t.exporter("PROTOCOL"), "grpc") }

func (t *Tracing) warnings() []string {
	if t.wanted() && t.overGRPC() {
		return []string{"the collector gets no traces: set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to http/protobuf, and name its HTTP port, usually 4318"}
	}
	return nil
}
