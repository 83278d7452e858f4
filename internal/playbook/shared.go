package playbook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/taskagent/task-agent/blackboard"
)

// keysAtOnce keeps one lookup or commit from holding up a store that sessions share.
const keysAtOnce = 250

// commitAt moves a shared record on from a position, and returns the new one.
func commitAt(ctx context.Context, store blackboard.Store, from blackboard.Position, commit blackboard.Commit) (blackboard.Position, error) {
	commit.From, commit.To = from, blackboard.Position{Epoch: cmp.Or(from.Epoch, uuid.NewString()), Commit: uuid.NewString()}
	return commit.To, store.Commit(ctx, &commit)
}

// update sets the index keys of a shared record that write returns, and asks again if another node came first.
func update(ctx context.Context, store blackboard.Store, record string, write func() (map[string][]byte, error)) error {
	for {
		head, err := store.Read(ctx, record, blackboard.Journal, 0, 0)
		if err != nil {
			return err
		}
		index, err := write()
		if err == nil {
			_, err = commitAt(ctx, store, head.Position, blackboard.Commit{Session: record, Index: index})
		}
		if !errors.Is(err, blackboard.ErrConflict) {
			return err
		}
	}
}

// lookup decodes the values of index keys. One that is not stored is the zero value.
func lookup[T any](ctx context.Context, store blackboard.Store, record string, keys []string) ([]T, error) {
	var all []T
	for some := range slices.Chunk(keys, keysAtOnce) {
		values, err := store.Lookup(ctx, record, some)
		if err != nil {
			return nil, err
		}
		for i, value := range values {
			var item T
			if value != nil {
				if err := json.Unmarshal(value, &item); err != nil {
					return nil, fmt.Errorf("read %s of %s: %w", some[i], record, err)
				}
			}
			all = append(all, item)
		}
	}
	return all, nil
}

func mapped[T, U any](list []T, change func(T) U) []U {
	changed := make([]U, len(list))
	for i, item := range list {
		changed[i] = change(item)
	}
	return changed
}
