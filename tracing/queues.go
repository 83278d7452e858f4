package tracing

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
)

// storeTimeout lets a scrape finish while the store hangs.
const storeTimeout = 3 * time.Second

var (
	queueDepth = prometheus.NewDesc(prefix+"queue_depth", "Entries of a queue that all nodes share.", []string{"queue"}, nil)
	queueAge   = prometheus.NewDesc(prefix+"queue_age_seconds", "How long the oldest entry of a queue has been due.", []string{"queue"}, nil)
	sessions   = prometheus.NewDesc(prefix+"sessions", "Sessions in the store.", nil, nil)
	storeUp    = prometheus.NewDesc(prefix+"store_up", "1 if the store answered this scrape.", nil, nil)
)

// queueStarts holds, for each queue, the lowest score of each run of entries that is ordered by time.
var queueStarts = map[string][]int64{
	blackboard.QueueWake: {0},
	blackboard.QueueDead: {0},
	blackboard.QueueOffers: {
		blackboard.OfferScore(handoff.PriorityHigh, 0), blackboard.OfferScore(handoff.PriorityNormal, 0), blackboard.OfferScore(handoff.PriorityLow, 0),
	},
}

// queueCollector reads the store at each scrape, at a cost that does not depend on the queues' lengths.
type queueCollector struct{ store blackboard.Store }

func (queueCollector) Describe(out chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{queueDepth, queueAge, sessions, storeUp} {
		out <- description
	}
}

func (c queueCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	gauge := func(description *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
	}
	for queue := range queueStarts {
		depth, age, err := c.measure(ctx, queue)
		if err != nil {
			gauge(storeUp, 0)
			return
		}
		gauge(queueDepth, float64(depth), queue)
		gauge(queueAge, age, queue)
	}
	stored, err := c.store.Count(ctx, blackboard.QueueSessions)
	if err != nil {
		gauge(storeUp, 0)
		return
	}
	gauge(sessions, float64(stored))
	gauge(storeUp, 1)
}

func (c queueCollector) measure(ctx context.Context, queue string) (depth int64, age float64, err error) {
	for _, start := range queueStarts[queue] {
		first, err := c.store.Peek(ctx, blackboard.Range{Queue: queue, Min: start, Max: blackboard.MaxScore, Limit: 1})
		if err != nil {
			return 0, 0, err
		}
		if len(first) > 0 {
			age = max(age, elapsed(blackboard.OfferTime(first[0].Score), blackboard.TimeOf(time.Now())))
		}
	}
	depth, err = c.store.Count(ctx, queue)
	return depth, age, err
}
