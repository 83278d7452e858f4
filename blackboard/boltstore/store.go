// Package boltstore is the embedded blackboard.Store: one bbolt file, held by one process, synced before each reply.
package boltstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/internal/contract"
	"github.com/taskagent/task-agent/blackboard/internal/group"
	"github.com/taskagent/task-agent/blackboard/internal/localbus"
)

// FileName is the file that Open keeps in its folder.
const FileName = "blackboard.db"

const groupLimit = 512

// ErrInUse means that another process holds the file.
var ErrInUse = errors.New("another process holds it: stop that process, use another data folder, or share a Redis")

// Store implements blackboard.Store.
type Store struct {
	localbus.Bus

	db      *bbolt.DB
	writes  group.Runner[*write]
	failing atomic.Bool
}

// Open opens the store in dir, and creates both if need be.
func Open(dir string) (*Store, error) { return OpenFile(filepath.Join(dir, FileName)) }

// OpenFile opens the store in the given file. What it creates only its owner can read.
func OpenFile(path string) (*Store, error) {
	db, err := openDB(path)
	if err != nil {
		return nil, fmt.Errorf("open the store %s: %w", path, err)
	}
	s := &Store{db: db}
	s.writes.Run, s.writes.Width, s.writes.Limit = s.writeGroup, 1, groupLimit
	return s, nil
}

func openDB(path string) (*bbolt.DB, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// The list of free pages would cost every commit a page or more. Close writes it; after a crash bbolt rebuilds it.
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout: time.Millisecond, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType,
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrInUse
	}
	if err != nil {
		return nil, err
	}
	if err := errors.Join(db.Update(checkFormat), syncFolder(filepath.Dir(path))); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// checkFormat also marks an empty file as ours.
func checkFormat(tx *bbolt.Tx) error {
	if bucket := tx.Bucket(bucketName); bucket != nil {
		return contract.CheckFormat(string(bucket.Get(formatKey)))
	}
	if other, _ := tx.Cursor().First(); other != nil {
		return errors.New("the file holds another program's data")
	}
	bucket, err := tx.CreateBucket(bucketName)
	if err != nil {
		return err
	}
	return bucket.Put(formatKey, []byte(strconv.Itoa(blackboard.FormatVersion)))
}

// syncFolder makes a new file's name survive a power cut.
func syncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(filepath.Clean(dir))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Check implements blackboard.Store. It touches the disk only after a write has failed.
func (s *Store) Check(ctx context.Context) error {
	if s.failing.Load() {
		if err := s.db.Update(checkFormat); err != nil {
			return err
		}
		s.failing.Store(false)
	}
	return s.view(ctx, nil, func(*bbolt.Bucket) error { return nil })
}

// Risks implements blackboard.Store. This store has no setting that trades durability.
func (s *Store) Risks(context.Context) ([]string, error) { return nil, nil }

// Close implements blackboard.Store.
func (s *Store) Close() error {
	err := s.db.Update(func(*bbolt.Tx) error {
		s.db.NoFreelistSync = false
		return nil
	})
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return nil
	}
	return errors.Join(err, s.db.Close())
}
