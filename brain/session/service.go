// Package session is the embeddable service. It stores each input's step, as package rules decides it, and carries
// out the effects: brain runs, deliveries and timers. Any node that shares the store serves any session.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/memstore"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/offline"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/catalog"
	"github.com/taskagent/task-agent/internal/hub"
	"github.com/taskagent/task-agent/internal/offers"
	"github.com/taskagent/task-agent/internal/playbook"
)

// Service is one node. It is safe for concurrent use.
type Service struct {
	node       string
	store      blackboard.Store
	fast, deep brain.Brain
	offline    bool
	outlets    [blackboard.LogCount]chat.Adapter
	settings   blackboard.Settings
	ttl        time.Duration
	log        *slog.Logger
	observers  observers

	slots   *slots
	hub     *hub.Hub
	market  *offers.Market
	catalog *catalog.Catalog
	calls   *callQueue
	senders [blackboard.LogCount]chan struct{}
	// news holds the offers that other nodes have not been told of.
	news chan []blackboard.Due

	playbooks *playbook.Registry
	learns    bool

	// ctx ends when Close begins; every goroutine of the service ends with it.
	ctx    context.Context
	cancel context.CancelFunc
	// closing keeps spawn from adding to work once Close waits for it.
	closing sync.RWMutex
	work    sync.WaitGroup
	// away is true from a failure of the store until its next success.
	away atomic.Bool
}

// Info describes how a service is set up.
type Info struct {
	Offline  bool         `json:"offline"`
	Dispatch handoff.Mode `json:"dispatch"`
}

// New starts a service, which takes up whatever work its store has due. Call Close when done.
func New(options Options) (*Service, error) {
	s := &Service{
		node: randomID(), store: options.Store, fast: options.Fast, deep: options.Deep, settings: options.Settings(),
		ttl: options.Limits.SessionTTL, log: cmp.Or(options.Logger, slog.Default()), observers: options.observers(),
		slots: newSlots(), calls: newCallQueue(cmp.Or(options.Limits.ModelCalls, 2048)), news: make(chan []blackboard.Due, 1024),
	}
	if mode := s.settings.Dispatch; mode != handoff.ModeClaim && mode != handoff.ModePush {
		return nil, fmt.Errorf("dispatch: %q is neither claim nor push", mode)
	}
	if s.store == nil {
		s.store = memstore.New()
	}
	if s.offline = s.fast == nil && s.deep == nil; s.offline {
		s.fast = offline.New()
	}
	if s.fast == nil {
		s.fast = s.deep
	} else if s.deep == nil {
		s.deep = s.fast
	}
	s.outlets[blackboard.Frames], s.outlets[blackboard.Handoffs] = options.Chat, options.Handoffs
	for log := range s.senders {
		s.senders[log] = make(chan struct{}, maxSenders)
	}
	var err error
	if s.catalog, err = catalog.New(s.store, options.Actions); err != nil {
		return nil, err
	}
	folder, err := readPlaybooks(options.Playbooks.Folder)
	if err != nil {
		return nil, fmt.Errorf("playbooks: %w", err)
	}
	s.playbooks, s.learns = playbook.NewRegistry(s.store, options.Playbooks.Embedder), options.Playbooks.Learn
	s.hub, s.market = hub.New(s.store, s.node, s.recap), offers.New(s.store)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.startDuties()
	s.keepPlaybooks(folder)
	return s, nil
}

// Info says how the service is set up.
func (s *Service) Info() Info { return Info{Offline: s.offline, Dispatch: s.settings.Dispatch} }

// Ready returns an error unless the service can take writes now.
func (s *Service) Ready(ctx context.Context) error {
	if s.ctx.Err() != nil {
		return errClosing
	}
	return s.refusal(s.store.Check(ctx))
}

// Close stops this node's work and hands it over: another node, or the next start, takes it up at once. It ends
// subscriptions with ErrClosed, and waiting claims with no task. Writes that still come are stored for the next node.
func (s *Service) Close(ctx context.Context) error {
	s.closing.Lock()
	s.cancel()
	s.closing.Unlock()
	defer s.hub.Close()
	stopped := make(chan struct{})
	go func() {
		s.work.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
		return s.handOver(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// spawn runs work in a goroutine that Close waits for. Once the service is closing it does nothing.
func (s *Service) spawn(work func()) {
	s.closing.RLock()
	defer s.closing.RUnlock()
	if s.ctx.Err() == nil {
		s.work.Go(work)
	}
}

func unavailable(message string) error {
	return &blackboard.Error{Code: blackboard.CodeUnavailable, Message: message, RetryAfter: time.Second}
}

// errClosing is both a refusal and ErrClosed, which tells a subscriber to go to another node.
var errClosing = fmt.Errorf("%w: %w", unavailable("the service is closing"), ErrClosed)

// refusal turns a store's error into one that a caller may see, and logs the first of an outage.
func (s *Service) refusal(err error) error {
	if err == nil {
		if s.away.Load() && s.away.CompareAndSwap(true, false) {
			s.log.Info("the store is back")
		}
		return nil
	}
	if _, ok := errors.AsType[*blackboard.Error](err); ok || errors.Is(err, context.Canceled) {
		return err
	}
	if errors.Is(err, hub.ErrClosed) {
		return errClosing
	}
	if !s.away.Swap(true) {
		s.log.Error("the store is not answering", "error", err)
	}
	return unavailable("the store is not answering; try again")
}

func hasCode(err error, code blackboard.Code) bool {
	refusal, ok := errors.AsType[*blackboard.Error](err)
	return ok && refusal.Code == code
}

// randomID returns the 48 random bits that end a UUID and the 32 that begin it.
func randomID() string {
	id := uuid.NewString()
	return id[:8] + id[24:]
}
