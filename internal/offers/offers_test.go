package offers

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/memstore"
)

// shop is a market and its store, which counts its reads.
type shop struct {
	blackboard.Store
	*Market
	t     *testing.T
	peeks atomic.Int64
	// afterPeek, if set, runs between a read of the store and its reply.
	afterPeek func()
}

func newShop(t *testing.T) *shop {
	s := &shop{Store: memstore.New(), t: t}
	s.Market = New(s)
	return s
}

func (s *shop) Peek(ctx context.Context, r blackboard.Range) ([]blackboard.Due, error) {
	s.peeks.Add(1)
	if s.afterPeek != nil {
		defer s.afterPeek()
	}
	return s.Store.Peek(ctx, r)
}

func entry(queue string, score int64) blackboard.Due {
	return blackboard.Due{Queue: queue, Session: "s", Item: fmt.Sprint(score), Score: score}
}

// save changes the queues, as a node does whose news never arrive.
func (s *shop) save(made, withdrawn []blackboard.Due) {
	stored, _ := s.Load(s.t.Context(), "s")
	commit := &blackboard.Commit{
		Session: "s", From: stored.Position, To: blackboard.Position{Epoch: "e", Commit: fmt.Sprint(rand.Uint64())},
		Schedule: made, Unschedule: withdrawn,
	}
	if err := s.Commit(s.t.Context(), commit); err != nil {
		s.t.Error(err)
	}
}

func (s *shop) offer(entries ...blackboard.Due) {
	s.save(entries, nil)
	s.Update(entries, nil)
}

func (s *shop) withdraw(entries ...blackboard.Due) {
	s.save(nil, entries)
	s.Update(nil, entries)
}

func (s *shop) take(wait time.Duration, queues ...string) blackboard.Due {
	waiting, cancel := context.WithTimeout(s.t.Context(), wait)
	defer cancel()
	taken, _, err := s.Take(s.t.Context(), waiting, queues)
	if err != nil {
		s.t.Error(err)
	}
	return taken
}

func TestTakesFollowTheStoresOrderAndSeldomReadIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, random, open, takes := newShop(t), rand.New(rand.NewPCG(1, 2)), map[int64]blackboard.Due{}, int64(0)
		for step := range int64(4000) {
			// The queues grow far past a front, and then run dry.
			if score := random.Int64N(1000)*4000 + step + 1; step < 2000 && (len(open) == 0 || random.IntN(4) > 0) {
				open[score] = entry([]string{"a", "b"}[random.IntN(2)], score)
				s.offer(open[score])
				continue
			}
			var want blackboard.Due
			for _, candidate := range open {
				if want.Score == 0 || candidate.Score < want.Score {
					want = candidate
				}
			}
			if got := s.take(0, "a", "b"); got != want {
				t.Fatalf("step %d took %v, want %v", step, got, want)
			}
			if delete(open, want.Score); want.Score == 0 {
				break
			}
			s.withdraw(want)
			s.Done(want, true)
			takes++
		}
		if peeks := s.peeks.Load(); takes < 1000 || peeks > takes/20 {
			t.Errorf("%d takes read the store %d times", takes, peeks)
		}
	})
}

func TestAnOfferGoesToTheLongestWaitingClaimAndOnIfUntried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		var got [2]blackboard.Due
		for i := range got {
			go func() { got[i] = s.take(time.Minute, "a") }()
			synctest.Wait()
		}
		s.offer(entry("a", 1), entry("b", 2))
		s.Sweep(t.Context())
		if synctest.Wait(); got != [2]blackboard.Due{entry("a", 1), {}} {
			t.Fatalf("the claims got %v", got)
		}
		s.Done(got[0], false)
		if synctest.Wait(); got[1] != entry("a", 1) {
			t.Errorf("the second claim got %v", got[1])
		}
	})
}

func TestASweepCoversALostWakeUpAndForgetsUnusedQueues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		var got blackboard.Due
		go func() { got = s.take(time.Minute, "a", "b") }()
		synctest.Wait()
		s.save([]blackboard.Due{entry("b", 1)}, nil)
		s.Sweep(t.Context())
		if synctest.Wait(); got != entry("b", 1) {
			t.Fatalf("the claim got %v", got)
		}
		s.Done(got, true)
		time.Sleep(2 * SweepEvery)
		if s.Sweep(t.Context()); len(s.fronts)+len(s.waiters)+len(s.taken) > 0 {
			t.Errorf("an idle market holds %v, %v and %v", s.fronts, s.waiters, s.taken)
		}
	})
}

func TestAnOfferMadeDuringAReadIsKept(t *testing.T) {
	s := newShop(t)
	s.afterPeek = func() { s.offer(entry("a", 1)) }
	if got := s.take(0, "a"); got != entry("a", 1) {
		t.Errorf("took %v", got)
	}
}
