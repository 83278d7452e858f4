package redisstore

import (
	"context"
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

//go:embed lua/check.lua
var checkSource string

// Check implements blackboard.Store. It writes nothing.
func (s *Store) Check(ctx context.Context) error {
	_, err := s.doOnEach(ctx, s.partitions, func(p *partition) []any {
		return []any{"eval", checkSource, 2, p.sessionKey("any"), p.queueKey("any"), s.channelKey(p, "any")}
	})
	return err
}

// Risks implements blackboard.Store. A setting that the server will not show counts as a risk.
func (s *Store) Risks(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	var (
		mu    sync.Mutex
		risks []string
	)
	inspect := func(ctx context.Context, master redis.Cmdable) error {
		settings, err := readSettings(ctx, master)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		risks = append(risks, risksOf(settings)...)
		return nil
	}
	var err error
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		err = cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return inspect(ctx, master) })
	} else {
		err = inspect(ctx, s.client)
	}
	if err != nil {
		return nil, describe(err)
	}
	slices.Sort(risks)
	return slices.Compact(risks), nil
}

// readSettings merges INFO with CONFIG, which hosted services and ACLs often deny.
func readSettings(ctx context.Context, master redis.Cmdable) (map[string]string, error) {
	// PING tells a user who may not log in from one who may not look.
	if err := master.Ping(ctx).Err(); err != nil && !redis.HasErrorPrefix(err, "NOPERM") {
		return nil, err
	}
	info, err := master.Info(ctx).Result()
	if err != nil && !refused(err) {
		return nil, err
	}
	settings := map[string]string{}
	for line := range strings.Lines(info) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		settings[name] = value
	}
	settings["appendonly"] = map[string]string{"0": "no", "1": "yes"}[settings["aof_enabled"]]
	settings["maxmemory-policy"] = settings["maxmemory_policy"]
	for _, name := range []string{"appendonly", "appendfsync", "no-appendfsync-on-rewrite", "maxmemory-policy"} {
		config, err := master.ConfigGet(ctx, name).Result()
		if err != nil && !refused(err) {
			return nil, err
		}
		if value, ok := config[name]; ok {
			settings[name] = value
		}
	}
	return settings, nil
}

func risksOf(settings map[string]string) (risks []string) {
	const unknown = "Redis does not show this user "
	switch {
	case settings["appendonly"] == "":
		risks = append(risks, unknown+"whether it keeps its data: make sure of appendonly yes and appendfsync always")
	case settings["appendonly"] == "no":
		risks = append(risks, "Redis has appendonly no, so a crash loses all writes since its last snapshot: "+
			"set appendonly yes and appendfsync always")
	case settings["appendfsync"] == "":
		risks = append(risks, unknown+"when it syncs its disk: make sure of appendfsync always")
	case settings["appendfsync"] == "everysec":
		risks = append(risks, "Redis has appendfsync everysec, so a crash can lose the last two seconds of writes: "+
			"set appendfsync always")
	case settings["appendfsync"] == "no":
		risks = append(risks, "Redis has appendfsync no, so a power cut can lose about 30 seconds of writes: set appendfsync always")
	}
	if settings["appendonly"] == "yes" && settings["no-appendfsync-on-rewrite"] == "yes" {
		risks = append(risks, "Redis has no-appendfsync-on-rewrite yes, so a power cut while it saves can lose about "+
			"30 seconds of writes: set it to no")
	}
	// The volatile policies are safe, since no key of the store expires.
	switch policy := settings["maxmemory-policy"]; {
	case policy == "":
		risks = append(risks, unknown+"whether it evicts keys: make sure of maxmemory-policy noeviction")
	case strings.HasPrefix(policy, "allkeys"):
		risks = append(risks, "Redis has maxmemory-policy "+policy+", so it drops whole sessions and queues when it is full: "+
			"set maxmemory-policy noeviction")
	}
	if replicas := settings["connected_slaves"]; replicas != "" && replicas != "0" {
		risks = append(risks, "Redis replicates after it replies, so a failover loses the writes that the replica had not received: "+
			"min-replicas-to-write and min-replicas-max-lag bound that loss")
	}
	return risks
}
