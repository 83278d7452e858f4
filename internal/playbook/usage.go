package playbook

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
)

const (
	usageRecord = "~playbook-usage"
	// total is the key of the counts over all playbooks. No name begins with ~.
	total = "~total"
)

// PlaybookUsage counts the routes of the rulings that named a playbook, and how its intents ended.
type PlaybookUsage struct {
	Reuse   int64 `json:"reuse"`
	Hybrid  int64 `json:"hybrid"`
	New     int64 `json:"new"`
	Clarify int64 `json:"clarify"`
	Reject  int64 `json:"reject"`
	// Served counts the hits that completed with no revision.
	Served int64 `json:"served"`
	// Shadowed counts the comparisons of a shadow with a completed intent, and Agreed those with the same actions.
	Shadowed int64 `json:"shadowed"`
	Agreed   int64 `json:"agreed"`
	// TokensSaved is an estimate: Reuse times the mean tokens of a first plan by the deep brain.
	TokensSaved int64 `json:"tokens_saved"`
}

// PlaybookStats is the usage of all playbooks, counted while any was in use.
type PlaybookStats struct {
	PlaybookUsage
	// Requests counts the rulings that opened an intent, and HitRate is the share of them with reuse or hybrid.
	Requests int64   `json:"requests"`
	HitRate  float64 `json:"hit_rate"`
	// Plans and PlanTokens count the deep brain's first plans.
	Plans      int64 `json:"plans"`
	PlanTokens int64 `json:"plan_tokens"`
}

// counts are by route, or by one of the other names that Observe uses.
type counts map[string]int64

// tally holds what this node has counted and not yet stored.
type tally struct {
	mu     sync.Mutex
	byName map[string]counts
	// flushing keeps a reader from missing counts that another has taken and not yet stored.
	flushing sync.Mutex
}

func (t *tally) add(what string, amount int64, names ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName == nil {
		t.byName = map[string]counts{}
	}
	for _, name := range names {
		if t.byName[name] == nil {
			t.byName[name] = counts{}
		}
		t.byName[name][what] += amount
	}
}

// Hit reports whether a route runs the playbook's stages.
func Hit(route blackboard.Route) bool {
	return route == blackboard.RouteReuse || route == blackboard.RouteHybrid
}

// Observe counts a journal record that this node has stored.
func (r *Registry) Observe(record blackboard.Record[any]) {
	switch payload := record.Payload.(type) {
	case blackboard.RulingRecord:
		if payload.IntentID != "" && (payload.Relation == brain.New || payload.Relation == brain.Replace) {
			r.tally.add("requests", 1, total)
		}
	case blackboard.CallRecord:
		if payload.Mode == brain.Plan && payload.Result == "ok" {
			r.tally.add("plans", 1, total)
			r.tally.add("plan_tokens", int64(payload.InputTokens+payload.OutputTokens), total)
		}
	case blackboard.PlaybookRecord:
		count := func(what string, happened bool) {
			if happened {
				r.tally.add(what, 1, total, payload.Name)
			}
		}
		count(string(payload.Route), record.Type == blackboard.RecordPlaybookRouted && payload.Version != 0)
		count("served", payload.Served && Hit(payload.Route))
		count("shadowed", payload.ShadowVersion != 0)
		count("agreed", payload.Agreed)
	}
}

// Flush adds this node's counts to the store's. If that fails they are kept for the next.
func (r *Registry) Flush(ctx context.Context) error {
	r.tally.flushing.Lock()
	defer r.tally.flushing.Unlock()
	r.tally.mu.Lock()
	fresh := r.tally.byName
	r.tally.byName = nil
	r.tally.mu.Unlock()
	if len(fresh) == 0 {
		return nil
	}
	names := slices.Collect(maps.Keys(fresh))
	err := update(ctx, r.store, usageRecord, func() (map[string][]byte, error) {
		stored, err := lookup[counts](ctx, r.store, usageRecord, names)
		index := map[string][]byte{}
		for i := range stored {
			sum := maps.Clone(fresh[names[i]])
			for what, amount := range stored[i] {
				sum[what] += amount
			}
			index[names[i]] = encode(sum)
		}
		return index, err
	})
	if err != nil {
		for name, unstored := range fresh {
			for what, amount := range unstored {
				r.tally.add(what, amount, name)
			}
		}
	}
	return err
}

// Stats returns the counts of all nodes, as far as they have flushed them.
func (r *Registry) Stats(ctx context.Context) (PlaybookStats, error) {
	stored, err := r.counted(ctx, nil)
	if err != nil {
		return PlaybookStats{}, err
	}
	all := stored[0]
	stats := PlaybookStats{PlaybookUsage: all.usage(all), Requests: all["requests"], Plans: all["plans"], PlanTokens: all["plan_tokens"]}
	stats.HitRate = float64(stats.Reuse+stats.Hybrid) / float64(max(stats.Requests, 1))
	return stats, nil
}

// counted returns the total, and then the counts of each name.
func (r *Registry) counted(ctx context.Context, names []string) ([]counts, error) {
	if err := r.Flush(ctx); err != nil {
		return nil, err
	}
	return lookup[counts](ctx, r.store, usageRecord, append([]string{total}, names...))
}

func (r *Registry) usageOf(ctx context.Context, names []string) ([]PlaybookUsage, error) {
	stored, err := r.counted(ctx, names)
	if err != nil {
		return nil, err
	}
	return mapped(stored[1:], func(c counts) PlaybookUsage { return c.usage(stored[0]) }), nil
}

func (c counts) usage(all counts) PlaybookUsage {
	return PlaybookUsage{
		Reuse: c["reuse"], Hybrid: c["hybrid"], New: c["new"], Clarify: c["clarify"], Reject: c["reject"],
		Served: c["served"], Shadowed: c["shadowed"], Agreed: c["agreed"],
		TokensSaved: c["reuse"] * (all["plan_tokens"] / max(all["plans"], 1)),
	}
}
