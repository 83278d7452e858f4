package session

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/taskagent/task-agent/blackboard"
)

// idleBytes is about how much stored state a node keeps of the sessions that nothing is using.
const idleBytes = 128 << 20

// view is a session as this node last saw it. It is only a guess until a commit from it succeeds.
type view struct {
	state    *blackboard.State
	position blackboard.Position
	// commitSeq is the journal seq at which the last commit begins, or 0 if that is not known.
	commitSeq                int64
	snapshotBytes, tailBytes int
}

// slot is a node's memory of one session.
type slot struct {
	id string
	// turn is held by whoever is changing view, so that a node does not race itself to the store.
	turn chan struct{}
	view atomic.Pointer[view]
	// replying is the latest generation whose reply has begun to stream.
	replying atomic.Int64

	// These are guarded by slots.mu.
	jobs   map[string]*job
	users  int
	idle   *list.Element
	weight int
}

// slots holds the sessions in use, and the most recently used of the others.
type slots struct {
	mu     sync.Mutex
	byID   map[string]*slot
	busy   map[*slot]struct{}
	idle   list.List
	weight int
}

func newSlots() *slots { return &slots{byID: map[string]*slot{}, busy: map[*slot]struct{}{}} }

func (c *slots) acquire(id string) *slot {
	c.mu.Lock()
	defer c.mu.Unlock()
	slot := c.byID[id]
	if slot == nil {
		slot = newSlot(id)
		c.byID[id] = slot
	}
	if slot.idle != nil {
		c.wake(slot)
	}
	slot.users++
	return slot
}

func newSlot(id string) *slot { return &slot{id: id, turn: make(chan struct{}, 1)} }

func (c *slots) wake(slot *slot) {
	c.idle.Remove(slot.idle)
	slot.idle, c.weight = nil, c.weight-slot.weight
}

func (c *slots) release(used *slot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if used.users--; used.users > 0 || len(used.jobs) > 0 {
		return
	}
	known := used.view.Load()
	if known == nil || known.state.Seq == 0 {
		delete(c.byID, used.id)
		return
	}
	used.weight = 2048 + known.snapshotBytes + known.tailBytes
	used.idle, c.weight = c.idle.PushBack(used), c.weight+used.weight
	for c.weight > idleBytes {
		oldest, _ := c.idle.Front().Value.(*slot)
		c.wake(oldest)
		delete(c.byID, oldest.id)
	}
}

// withJobs lists the sessions for which this node holds a lease.
func (c *slots) withJobs() []*slot {
	c.mu.Lock()
	defer c.mu.Unlock()
	busy := make([]*slot, 0, len(c.busy))
	for slot := range c.busy {
		busy = append(busy, slot)
	}
	return busy
}
