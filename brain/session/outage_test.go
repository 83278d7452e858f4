package session_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/redistest"
)

// outlast has two nodes stand in the middle of several plans while a fault comes and goes.
func outlast(t *testing.T, url string, fault func(node)) {
	const sessions = 12 // Enough to lie on every master of a cluster.
	f := onRedis(t, url)
	a, b := f.start(session.Options{}), f.start(session.Options{})
	var users []*reader
	var runs []*call
	for i := range sessions {
		users = append(users, b.listen(fmt.Sprint(i)))
		a.say(fmt.Sprint(i), byHandDeep)
		runs = append(runs, f.call(brain.Deep))
		runs[i].write(stage("one"))
		users[i].wantMessage("Handed off")
	}
	fault(a)
	const rest = "<final_summary>Planned.</final_summary>"
	for _, run := range runs {
		run.end(stage("two") + rest)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		for ctx.Err() == nil {
			select {
			case continued := <-f.brain.calls: // An outage longer than a lease gives the run to another node.
				continued.end(stage("one") + stage("two") + rest)
			default:
			}
			if claim, _ := b.Claim(ctx, handoff.ClaimRequest{Worker: "worker", WaitMS: 100, LeaseMS: 3000}); claim != nil {
				_ = a.Report(ctx, claim.LeaseID, handoff.Report{Outcome: handoff.OutcomeSuccess}) // Or it is offered again.
			}
		}
	}()
	for i, user := range users {
		user.wantOutcome(chat.Completed)
		wantList(t, "the stages handed off", b.createdKeys(fmt.Sprint(i)), "one", "two")
	}
}

func TestWorkResumesWhenRedisIsBack(t *testing.T) {
	t.Parallel()
	server := redistest.New(t, "--appendonly", "yes", "--appendfsync", "always")
	outlast(t, server.URL(), func(a node) {
		server.Kill()
		_, err := a.session("new").SubmitWindow(t.Context(), window("", "hello"))
		if wantCode(t, err, blackboard.CodeUnavailable).RetryAfter == 0 {
			t.Error("the refusal does not say when to try again")
		}
		wantCode(t, a.Ready(t.Context()), blackboard.CodeUnavailable)
		must(t, server.Restart())
	})
}

// killOnceReplicated spares the test the commits that a failover may lose.
func killOnceReplicated(t *testing.T, master *redistest.Server) {
	eventually(t, "the replica has caught up", func() bool {
		info, _ := master.Do("info", "replication")
		_, offset, _ := strings.Cut(fmt.Sprint(info), "master_repl_offset:")
		offset, _, _ = strings.Cut(offset, "\r")
		return strings.Contains(fmt.Sprint(info), ",offset="+offset+",")
	})
	master.Kill()
}

func TestWorkOutlastsASentinelFailover(t *testing.T) {
	t.Parallel()
	servers := redistest.NewSentinel(t)
	outlast(t, servers.URL(), func(node) { killOnceReplicated(t, servers.Master) })
}

func TestWorkOutlastsAClusterFailover(t *testing.T) {
	t.Parallel()
	cluster := redistest.NewCluster(t, "--cluster-node-timeout", "2000", "--cluster-replica-validity-factor", "0")
	_, err := cluster.AddReplica(cluster.Masters[0])
	must(t, err)
	outlast(t, cluster.URL(), func(node) { killOnceReplicated(t, cluster.Masters[0]) })
}

func TestANodeDoesNotBuildOnCommitsThatRedisLost(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	f := onRedis(t, server.URL())
	a, b := f.start(session.Options{}), f.start(session.Options{})
	a.turn("s", "kept")
	eventually(t, "the session is idle", func() bool { return a.board("s").Processing.Phase == blackboard.PhaseIdle })
	_, err := server.Do("save")
	must(t, err)
	a.turn("s", "lost")
	server.Kill()
	must(t, server.Restart())
	eventually(t, "the nodes are ready", func() bool { return errors.Join(a.Ready(t.Context()), b.Ready(t.Context())) == nil })
	b.turn("s", "instead")
	if reply := a.turn("s", "next"); reply.Generation != 3 || reply.Text != "re: next" {
		t.Errorf("got %+v", reply)
	}
	b.listen("s").wantMessage("re: next")
}

// lossy stores every commit, and loses the replies to the given number out of each five.
type lossy struct {
	blackboard.Store
	lose    int64
	commits atomic.Int64
}

func (l *lossy) Commit(ctx context.Context, commit *blackboard.Commit) error {
	err := l.Store.Commit(ctx, commit)
	if l.commits.Add(1)%5 < l.lose {
		return errors.New("connection reset")
	}
	return err
}

func TestLostCommitRepliesRepeatNothing(t *testing.T) {
	t.Parallel()
	for lose := range int64(3) {
		t.Run(fmt.Sprint(lose+1, " in a row"), func(t *testing.T) {
			t.Parallel()
			f := onRedis(t, redistest.New(t).URL())
			a := f.start(session.Options{Store: &lossy{Store: f.open(), lose: lose + 1}})
			user := a.listen("s")
			eventually(t, "the window is accepted", func() bool {
				receipt, err := a.session("s").SubmitWindow(t.Context(), window("w", plan(stage("one"), stage("two"), stage("three"))))
				return err == nil && receipt.Generation == 1
			})
			eventually(t, "the plan is done", func() bool {
				if claim, _ := a.Claim(t.Context(), handoff.ClaimRequest{Worker: "worker", LeaseMS: 1000}); claim != nil {
					eventually(t, "the report is taken", func() bool {
						return a.Report(t.Context(), claim.LeaseID, handoff.Report{Outcome: handoff.OutcomeSuccess}) == nil
					})
				}
				intents := a.board("s").Intents
				return len(intents) == 1 && intents[0].Status == blackboard.IntentCompleted
			})
			user.wantOutcome(chat.Completed)
			wantList(t, "the stages handed off", a.createdKeys("s"), "one", "two", "three")
		})
	}
}
