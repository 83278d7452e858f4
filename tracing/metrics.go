package tracing

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

const (
	prefix = "task_agent_"
	// maxNames bounds the values of a label that a provider or a custom brain chooses.
	maxNames = 32
	// maxUnanswered is how many sessions can be timed to their first text at once.
	maxUnanswered = 1 << 14
)

var (
	quickSeconds = []float64{.005, .01, .025, .05, .1, .2, .3, .5, .75, 1, 1.5, 2, 3, 5, 10, 30, 60}
	slowSeconds  = []float64{.1, .25, .5, 1, 2, 3, 5, 7.5, 10, 15, 30, 60, 120, 300, 900, 3600}
)

// Metrics counts what one node does. Add it to the service's Options.Observers, and serve its Handler.
type Metrics struct {
	registry *prometheus.Registry

	windows, refusedStages, userCorrections, leasesStarted         prometheus.Counter
	rulings, intents, corrections, messages, handoffs, leasesEnded *prometheus.CounterVec
	calls, faults, tokens, wastedTokens, webhooks                  *prometheus.CounterVec
	firstText, firstHandoff, claimWait                             prometheus.Observer
	final, firstToken, callTime, webhookTime                       *prometheus.HistogramVec

	models, causes names
	// unanswered holds each session's latest spoken window, until the user has had text for it.
	unanswered *lru.Cache[string, blackboard.Origin]
}

// NewMetrics reads the queues from the store at each scrape.
func NewMetrics(store blackboard.Store) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), queueCollector{store})
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: prefix + name + "_total", Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name + "_seconds", Help: help, Buckets: buckets}, labels)
	}
	unanswered, _ := lru.New[string, blackboard.Origin](maxUnanswered) // Only a size below 1 is refused.
	return &Metrics{
		registry: registry, unanswered: unanswered,

		firstText:    histogram("first_text", "From a user's window to the first text for it.", quickSeconds).WithLabelValues(),
		firstHandoff: histogram("first_handoff", "From a window to its first handoff.", slowSeconds).WithLabelValues(),
		final:        histogram("final", "From a window to each message with an outcome.", slowSeconds, "outcome"),
		windows:      counter("windows", "Windows taken.").WithLabelValues(),
		messages:     counter("messages", "Chat messages stored.", "kind"),
		handoffs:     counter("handoffs", "Stages handed off.", "source"),

		calls:        counter("model_calls", "Brain calls that ended.", "call", "result"),
		faults:       counter("model_faults", "Brain calls that failed.", "call", "cause"),
		tokens:       counter("model_tokens", "Tokens used. Cached ones are a part of the input.", "call", "model", "type"),
		wastedTokens: counter("model_cancelled_tokens", "Tokens, in and out, of calls that were cancelled.", "call"),
		firstToken:   histogram("model_first_token", "From a brain call's start to its first token.", quickSeconds, "call"),
		callTime:     histogram("model_call", "Length of the brain calls that ended well.", slowSeconds, "call"),

		leasesStarted: counter("leases_started", "Leases granted to action agents.").WithLabelValues(),
		leasesEnded:   counter("leases_ended", "Leases that ended.", "result"),
		claimWait:     histogram("claim_wait", "From a task being ready to its first claim.", slowSeconds).WithLabelValues(),
		webhooks:      counter("webhook_requests", "Tries to deliver a webhook.", "target", "result"),
		webhookTime:   histogram("webhook_request", "Length of the tries to deliver a webhook.", quickSeconds, "target"),

		rulings:         counter("rulings", "Rulings of the fast brain.", "relation"),
		refusedStages:   counter("refused_stages", "Stages that code refused.").WithLabelValues(),
		corrections:     counter("corrections", "Corrections of a plan after a failed stage.", "strategy"),
		userCorrections: counter("user_corrections", "Rulings that amend or replace an intent, or invalidate a fact.").WithLabelValues(),
		intents:         counter("intents_ended", "Users' intents that ended.", "status"),
	}
}

// Handler serves the metrics in Prometheus's formats.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Connections reports the open connections by kind, as count gives them at each scrape. Call it once.
func (m *Metrics) Connections(count func() map[string]int64) {
	open := prometheus.NewDesc(prefix+"connections", "Open connections.", []string{"kind"}, nil)
	m.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for kind, number := range count() {
			out <- prometheus.MustNewConstMetric(open, prometheus.GaugeValue, float64(number), kind)
		}
	}))
}

// Webhook returns an adapter that counts and times each Send of another. Nil stays nil.
func (m *Metrics) Webhook(target string, adapter chat.Adapter) chat.Adapter {
	if adapter == nil {
		return nil
	}
	delivered, failed := m.webhooks.WithLabelValues(target, resultOK), m.webhooks.WithLabelValues(target, "failed")
	length := m.webhookTime.WithLabelValues(target)
	return chat.AdapterFunc(func(ctx context.Context, frame *chat.Frame) error {
		began := time.Now()
		err := adapter.Send(ctx, frame)
		length.Observe(time.Since(began).Seconds())
		if err == nil {
			delivered.Inc()
		} else {
			failed.Inc()
		}
		return err
	})
}

// names lets a label take the first maxNames values that come.
type names struct {
	seen  sync.Map
	count atomic.Int64
}

func (n *names) label(name string) string {
	if label, known := n.seen.Load(name); known {
		return label.(string)
	}
	if len(name) > 128 || n.count.Add(1) > maxNames {
		return "other"
	}
	label, raced := n.seen.LoadOrStore(name, clip(name))
	if raced {
		n.count.Add(-1)
	}
	return label.(string)
}
