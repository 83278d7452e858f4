package redisstore

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/blackboard/storetest"
	"github.com/taskagent/task-agent/internal/redistest"
)

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	servers := redistest.NewSentinel(t)
	for _, sentinel := range servers.Sentinels {
		do(t, sentinel, "acl", "setuser", "watcher", "on", ">secret", "allchannels",
			"+sentinel|get-master-addr-by-name", "+sentinel|sentinels", "+subscribe", "+ping")
	}
	addUser(t, servers.Master, "+info")
	addUser(t, servers.Replica, "+info")
	wantError(t, open(t, servers.URL(), "sentinel_username=watcher", "sentinel_password=wrong").Check(t.Context()), "WRONGPASS")
	store := open(t, asUser(servers.URL()), "sentinel_username=watcher", "sentinel_password=secret")
	inbox := storetest.Listen(t, store, "s")
	must(t, store.Commit(t.Context(), step("s", 1)))
	risks, err := store.Risks(t.Context())
	must(t, err)
	if !strings.Contains(fmt.Sprint(risks), "failover") {
		t.Errorf("the risks %q leave the failover out", risks)
	}
	replica := open(t, servers.Replica.URL())
	wantError(t, replica.Check(t.Context()), "READONLY")
	storetest.Eventually(t, func() error { return replica.Commit(t.Context(), step("s", 1)) }) // A repeat, once replicated.

	servers.Master.Kill()
	wantRecovery(t, store, inbox, "s")
	must(t, store.Commit(t.Context(), step("s", 2)))
	storetest.WantSteps(t, replica, "s", 2)
}

func TestClusterSpreadsSessionsAndFollowsChanges(t *testing.T) {
	t.Parallel()
	cluster := redistest.NewCluster(t, "--appendonly", "yes")
	store, other := open(t, cluster.URL()), open(t, cluster.URL())
	inboxes := map[string]*storetest.Inbox{}
	for i := range 100 {
		session := fmt.Sprint(i)
		must(t, store.Commit(t.Context(), step(session, 1)))
		inboxes[session] = storetest.Listen(t, store, session)
		must(t, storetest.Publish(t, other, session, "hello", 1))
		inboxes[session].Want("hello")
	}
	for _, master := range cluster.Masters {
		if do(t, master, "dbsize") == "0" {
			t.Errorf("%s holds no session", master.Addr)
		}
		if n := strings.Count(do(t, master, "client", "list"), "cmd=ssubscribe"); n != 1 {
			t.Errorf("%s has %d connections for subscriptions", master.Addr, n)
		}
	}
	wantError(t, open(t, cluster.Masters[0].URL()).Check(t.Context()), "redis+cluster")

	moved := sessionOnFirstMaster(store)
	moveSlot(t, cluster, store.partitions[0].prefix)
	wantRecovery(t, other, inboxes[moved], moved)
	must(t, store.Commit(t.Context(), step(moved, 2)))

	for _, master := range cluster.Masters {
		must(t, master.Restart())
	}
	for session, inbox := range inboxes {
		wantRecovery(t, other, inbox, session)
	}
	storetest.WantSteps(t, other, moved, 2)
}

// moveSlot reshards a key's slot from the first master to the second.
func moveSlot(t *testing.T, cluster *redistest.Cluster, key string) {
	t.Helper()
	from, to := cluster.Masters[0], cluster.Masters[1]
	slot, target := do(t, from, "cluster", "keyslot", key), do(t, to, "cluster", "myid")
	do(t, to, "cluster", "setslot", slot, "importing", do(t, from, "cluster", "myid"))
	do(t, from, "cluster", "setslot", slot, "migrating", target)
	keys, err := from.Do("cluster", "getkeysinslot", slot, 1000)
	must(t, err)
	host, port, _ := strings.Cut(to.Addr, ":")
	do(t, from, append([]any{"migrate", host, port, "", 0, 60_000, "keys"}, keys.([]any)...)...)
	do(t, to, "cluster", "setslot", slot, "node", target)
	do(t, from, "cluster", "setslot", slot, "node", target)
}

func sessionOnFirstMaster(store *Store) string {
	for i := 0; ; i++ {
		if session := fmt.Sprint(i); store.partitionOf(session) == store.partitions[0] {
			return session
		}
	}
}

func TestClusterFailover(t *testing.T) {
	t.Parallel()
	cluster := redistest.NewCluster(t, "--cluster-node-timeout", "2000", "--cluster-replica-validity-factor", "0")
	first := cluster.Masters[0]
	second, err := cluster.AddReplica(first)
	must(t, err)
	store := open(t, cluster.URL())
	session := sessionOnFirstMaster(store)
	inbox := storetest.Listen(t, store, session)
	must(t, store.Commit(t.Context(), step(session, 1)))

	// A planned failover breaks no connection: only the probe can tell.
	do(t, second, "cluster", "failover")
	wantRecovery(t, store, inbox, session)
	must(t, store.Commit(t.Context(), step(session, 2)))
	storetest.Eventually(t, func() error {
		if info := do(t, first, "info", "replication"); !strings.Contains(info, "master_link_status:up") {
			return fmt.Errorf("the old master has not caught up: %s", info)
		}
		return nil
	})

	second.Kill()
	wantRecovery(t, store, inbox, session)
	storetest.WantSteps(t, store, session, 2)
}
