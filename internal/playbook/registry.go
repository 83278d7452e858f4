package playbook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/internal/retrieval"
)

// Channel names the registry's record, and the channel that tells of a change to it. Its journal lists the names that
// each change touched and its index holds them, so that a change costs what it changes.
const Channel = "~playbooks"

const (
	maxPlaybooks = 50_000
	hotRequests  = 10_000
)

// Status is a version's place in its life. Only a person changes it.
type Status string

// The statuses, in order.
const (
	Draft      Status = "draft"
	Validating Status = "validating"
	Shadow     Status = "shadow"
	Canary     Status = "canary"
	Active     Status = "active"
	Retired    Status = "retired"
)

// PlaybookVersion describes one version. Its content never changes.
type PlaybookVersion struct {
	Version int    `json:"version"`
	Status  Status `json:"status"`
	// Share is the part of all sessions that a canary serves, from 0 to 1.
	Share float64 `json:"share,omitempty"`
	// Origin is "folder", "import" or "learned".
	Origin    string  `json:"origin"`
	CreatedAt float64 `json:"created_at"`
}

type version struct {
	PlaybookVersion
	Digest string `json:"digest"`
	// Asset is left out of an entry once it is retired, except for the newest. The version's file has it.
	Asset *Asset `json:"asset,omitempty"`
}

// entry holds all versions of one name, oldest first.
type entry struct {
	Name     string    `json:"name"`
	Versions []version `json:"versions"`
	// Folder is the digest of what the operator's folder last held under this name.
	Folder string `json:"folder,omitempty"`
}

type file struct {
	Text  string `json:"text"`
	Asset *Asset `json:"asset"`
}

func entryKey(name string) string            { return "p/" + name }
func fileKey(name string, number int) string { return fmt.Sprint("v/", name, "/", number) }

// newest returns the latest version with one of the statuses, tried in their order.
func (e *entry) newest(statuses ...Status) *version {
	for _, status := range statuses {
		for i := len(e.Versions) - 1; i >= 0; i-- {
			if e.Versions[i].Status == status {
				return &e.Versions[i]
			}
		}
	}
	return nil
}

func (e *entry) latest() *version { return &e.Versions[len(e.Versions)-1] }

// serving returns the version that stands for the entry in searches, or nil.
func (e *entry) serving() *version {
	if v := e.newest(Active, Canary, Shadow); v != nil && v.Asset.Kind == Workflow {
		return v
	}
	return nil
}

// Embedder turns texts into vectors. Those of two models are never compared.
type Embedder interface {
	Model() string
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

// Registry is one node's copy of the playbooks. Offer and Search take no lock and do not touch the store.
type Registry struct {
	store    blackboard.Store
	embedder Embedder
	shelf    atomic.Pointer[shelf]
	// hot maps the digest of a kind of request to the playbook that last served it well.
	hot *lru.Cache[[32]byte, string]
	// slowUntil is when, in Unix milliseconds, turns may wait for the embeddings model again.
	slowUntil atomic.Int64
	tally     tally

	mu       sync.Mutex
	position blackboard.Position
	changes  int64
	// entries are replaced, never edited. vectors are by a version's digest.
	entries map[string]*entry
	vectors map[string]*retrieval.Meaning
	// unshelved is true when the shelf lags behind them.
	unshelved bool
}

// NewRegistry returns a registry that is empty until Refresh. The embedder may be nil.
func NewRegistry(store blackboard.Store, embedder Embedder) *Registry {
	hot, _ := lru.New[[32]byte, string](hotRequests) // It fails only for a size below one.
	r := &Registry{store: store, embedder: embedder, hot: hot, entries: map[string]*entry{}, vectors: map[string]*retrieval.Meaning{}}
	r.shelf.Store(newShelf(nil, nil))
	return r
}

// Refresh reads what other nodes have changed.
func (r *Registry) Refresh(ctx context.Context) error {
	return r.current(ctx, func() error { return nil })
}

// current runs work alone, with the entries up to date.
func (r *Registry) current(ctx context.Context, work func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.reshelve()
	if err := r.catchUp(ctx); err != nil {
		return err
	}
	return work()
}

func (r *Registry) reshelve() {
	if r.unshelved {
		r.unshelved = false
		r.shelf.Store(newShelf(r.entries, r.vectors))
	}
}

// change is an entry of the registry's journal.
type change struct {
	// After is the commit before it, which shows whether a node's history is the store's.
	After blackboard.Position `json:"after"`
	Names []string            `json:"names"`
}

func (r *Registry) catchUp(ctx context.Context) error {
	read, anew, names := r.changes, false, map[string]bool{}
	var page blackboard.Page
	for more := true; more; more = read < page.Last {
		var err error
		if page, err = r.store.Read(ctx, Channel, blackboard.Journal, read, keysAtOnce); err != nil || page.Position == r.position {
			return err
		}
		changes := make([]change, len(page.Entries))
		for i, encoded := range page.Entries {
			if err := json.Unmarshal(encoded, &changes[i]); err != nil {
				return fmt.Errorf("read the playbooks' journal: %w", err)
			}
		}
		if !anew && read == r.changes && (len(changes) == 0 || changes[0].After != r.position) {
			read, anew = 0, true // The store was emptied, or lost writes in a failover.
			continue
		}
		for _, c := range changes {
			for _, name := range c.Names {
				names[name] = true
			}
		}
		read += int64(len(changes))
	}
	changed := slices.Collect(maps.Keys(names))
	entries, err := lookup[*entry](ctx, r.store, Channel, mapped(changed, entryKey))
	if err != nil {
		return err
	}
	for i, name := range changed {
		entries[i] = cmp.Or(entries[i], &entry{Name: name})
	}
	if anew {
		r.entries, r.unshelved = map[string]*entry{}, true
	}
	r.position, r.changes = page.Position, read
	r.adopt(entries)
	return nil
}

// adopt takes changed entries. One with no versions was deleted.
func (r *Registry) adopt(entries []*entry) {
	for _, e := range entries {
		old := r.entries[e.Name]
		r.unshelved = r.unshelved || e.serving() != nil || old != nil && old.serving() != nil
		r.entries[e.Name] = e
		if len(e.Versions) == 0 {
			delete(r.entries, e.Name)
		}
	}
}

// edit gathers one atomic change.
type edit struct {
	registry *Registry
	entries  map[string]*entry
	index    map[string][]byte
}

// entry returns a copy to change, which is then part of the edit.
func (ed *edit) entry(name string) *entry {
	if ed.entries[name] == nil {
		ed.entries[name] = &entry{Name: name}
		if old := ed.registry.entries[name]; old != nil {
			ed.entries[name] = &entry{Name: name, Folder: old.Folder, Versions: slices.Clone(old.Versions)}
		}
	}
	return ed.entries[name]
}

// write stores the edit that prepare makes, asking again if another node came first. The caller is within current.
func (r *Registry) write(ctx context.Context, prepare func(*edit) error) error {
	for {
		ed := &edit{registry: r, entries: map[string]*entry{}, index: map[string][]byte{}}
		if err := prepare(ed); err != nil || len(ed.entries) == 0 {
			return err
		}
		for name, e := range ed.entries {
			if len(e.Versions) == 0 {
				ed.index[entryKey(name)] = nil
				continue
			}
			for i := range e.Versions[:len(e.Versions)-1] {
				if e.Versions[i].Status == Retired {
					e.Versions[i].Asset = nil
				}
			}
			ed.index[entryKey(name)] = encode(e)
		}
		commit := blackboard.Commit{Session: Channel, Index: ed.index, Notice: []byte("changed")}
		commit.Append[blackboard.Journal] = [][]byte{encode(change{r.position, slices.Sorted(maps.Keys(ed.entries))})}
		next, err := commitAt(ctx, r.store, r.position, commit)
		if err == nil {
			r.position, r.changes = next, r.changes+1
			r.adopt(slices.Collect(maps.Values(ed.entries)))
		}
		if !errors.Is(err, blackboard.ErrConflict) {
			return err
		}
		if err := r.catchUp(ctx); err != nil {
			return err
		}
	}
}

// find returns a version by its number, or the latest for 0.
func (r *Registry) find(name string, number int) (*version, error) {
	e := r.entries[name]
	switch {
	case e == nil:
		return nil, blackboard.Refuse(blackboard.CodeNotFound, "name: there is no playbook %.80q", name)
	case number == 0:
		return e.latest(), nil
	case number < 0 || number > len(e.Versions):
		return nil, blackboard.Refuse(blackboard.CodeNotFound, "version: %s has versions 1 to %d", name, len(e.Versions))
	}
	return &e.Versions[number-1], nil
}

func (r *Registry) file(ctx context.Context, name string, number int) (*file, error) {
	v, err := r.find(name, number)
	if err != nil {
		return nil, err
	}
	files, err := lookup[*file](ctx, r.store, Channel, []string{fileKey(name, v.Version)})
	if err != nil {
		return nil, err
	}
	if files[0] == nil {
		return nil, blackboard.Refuse(blackboard.CodeNotFound, "version: the store no longer has it")
	}
	return files[0], nil
}
