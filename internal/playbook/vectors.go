package playbook

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/taskagent/task-agent/internal/retrieval"
)

const (
	vectorsRecord = "~playbook-vectors"
	// embedPatience is the longest that a turn waits for its vector. After a miss, turns go without for embedRest.
	embedPatience = 300 * time.Millisecond
	embedRest     = 30 * time.Second
	embedAtOnce   = 32
)

// embedQuery returns nil if there is no vector to be had quickly; words alone then rank.
func (r *Registry) embedQuery(ctx context.Context, text string) []float32 {
	if !r.shelf.Load().dense || time.Now().UnixMilli() < r.slowUntil.Load() {
		return nil
	}
	brief, cancel := context.WithTimeout(ctx, embedPatience)
	defer cancel()
	vectors, err := r.embedder.Embed(brief, []string{text[:min(len(text), maxQueryBytes)]})
	if err == nil && len(vectors) == 1 {
		return vectors[0]
	}
	if ctx.Err() == nil {
		r.slowUntil.Store(time.Now().Add(embedRest).UnixMilli())
	}
	return nil
}

// Embed gives each playbook in use its vectors. They are kept on the store, so that each is paid for once.
func (r *Registry) Embed(ctx context.Context) error {
	if r.embedder == nil {
		return nil
	}
	var lacking []*version
	r.mu.Lock()
	for _, e := range r.entries {
		if v := e.serving(); v != nil && r.vectors[v.Digest] == nil {
			lacking = append(lacking, v)
		}
	}
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.reshelve()
	}()
	for versions := range slices.Chunk(lacking, embedAtOnce) {
		vectors, err := r.vectorsOf(ctx, versions)
		if err != nil {
			return err
		}
		r.mu.Lock()
		for i, v := range versions {
			r.vectors[v.Digest], r.unshelved = vectors[i], true
		}
		r.mu.Unlock()
	}
	return nil
}

func (r *Registry) vectorsOf(ctx context.Context, versions []*version) ([]*retrieval.Meaning, error) {
	keys := mapped(versions, func(v *version) string {
		return fmt.Sprintf("%.8x/%s", sha256.Sum256([]byte(r.embedder.Model())), v.Digest)
	})
	vectors, err := lookup[*retrieval.Meaning](ctx, r.store, vectorsRecord, keys)
	if err != nil {
		return nil, err
	}
	fresh := map[string][]byte{}
	for i, v := range versions {
		if vectors[i] != nil {
			continue
		}
		parts, err := r.embedder.Embed(ctx, textsOf(&v.Asset.Playbook))
		if err != nil {
			return nil, err
		}
		vectors[i] = retrieval.MeaningOf(parts...)
		fresh[keys[i]] = encode(vectors[i])
	}
	if len(fresh) == 0 {
		return vectors, nil
	}
	return vectors, update(ctx, r.store, vectorsRecord, func() (map[string][]byte, error) { return fresh, nil })
}
