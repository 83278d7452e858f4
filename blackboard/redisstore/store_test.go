package redisstore

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/storetest"
	"github.com/taskagent/task-agent/internal/redistest"
)

var must = storetest.Must

func TestMain(m *testing.M) {
	LogTo(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// open allows a busy machine far more time than the default does.
func open(tb testing.TB, url string, options ...string) *Store {
	tb.Helper()
	separator := "?"
	if strings.Contains(url, "?") {
		separator = "&"
	}
	store, err := Open(url + separator + strings.Join(append(options, "timeout=20s"), "&"))
	must(tb, err)
	tb.Cleanup(func() { must(tb, store.Close()) })
	return store
}

func do(tb testing.TB, server *redistest.Server, args ...any) string {
	tb.Helper()
	reply, err := server.Do(args...)
	must(tb, err)
	return fmt.Sprint(reply)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
}

func runContract(t *testing.T, url string) {
	t.Helper()
	storetest.Run(t, func(t *testing.T) blackboard.Store { return open(t, url, "prefix=task-agent:"+rand.Text()) })
}

// addUser gives a server the user that docs/storage.md describes, and no more.
func addUser(t *testing.T, server *redistest.Server, extra ...any) {
	t.Helper()
	args := []any{"acl", "setuser", "agent", "on", ">p@ss/word"}
	for rule := range strings.FieldsSeq(`~task-agent:* &task-agent:* +eval +evalsha +hset +hget +hmget +hdel +unlink
		+zadd +zrem +zcard +zrange +spublish +ssubscribe +sunsubscribe +ping +select`) {
		args = append(args, rule)
	}
	do(t, server, append(args, extra...)...)
}

func asUser(url string) string { return strings.Replace(url, "://", "://agent:p%40ss%2Fword@", 1) }

func TestContract(t *testing.T) {
	server := redistest.New(t)
	addUser(t, server)
	runContract(t, asUser(server.URL())+"/3")
}

func TestContractOnCluster(t *testing.T) {
	cluster := redistest.NewCluster(t)
	for _, master := range cluster.Masters {
		addUser(t, master, "+cluster|slots", "+command", "+asking")
	}
	runContract(t, asUser(cluster.URL()))
}
