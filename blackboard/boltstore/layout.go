package boltstore

import (
	"bytes"
	"encoding/binary"
	"errors"

	"go.etcd.io/bbolt"

	"github.com/taskagent/task-agent/blackboard"
)

// All keys share one bucket, since each further bucket would add its own path of dirty pages to a commit.
var (
	bucketName = []byte("blackboard")
	formatKey  = []byte("format")
)

var errDamaged = errors.New("the store's file is damaged: restore it from a backup")

// The parts of a session, in key order. The journal grows up to the head and the frames grow down to the scores, so
// that what a usual commit changes lies in one leaf.
const (
	partJournal byte = iota + 1
	partHead
	partScores
	partFrames
	partHandoffs
	partIndex
)

var logParts = [blackboard.LogCount]byte{partJournal, partFrames, partHandoffs}

const numberBytes = 8

// namedKey leaves room for a number.
func namedKey(area byte, name string) []byte {
	key := append(make([]byte, 0, len(name)+3+numberBytes), area)
	return append(append(key, name...), 0)
}

func partKey(session string, part byte) []byte { return append(namedKey('s', session), part) }

func entryKey(session string, log blackboard.Log, number int64) []byte {
	if log == blackboard.Frames {
		number = ^number
	}
	return appendNumber(partKey(session, logParts[log]), number)
}

func indexKey(session, key string) []byte { return append(partKey(session, partIndex), key...) }

// snapshotKey lies apart from the session, or each commit would rewrite the snapshot along with its leaf.
func snapshotKey(session string) []byte { return namedKey('z', session) }

// scoreKey holds a queue entry's score, which finds its dueKey.
func scoreKey(due blackboard.Due) []byte {
	return append(partKey(due.Session, partScores), due.Queue+"\x00"+due.Item...)
}

// queueKey holds a queue's length, and is the prefix of its entries.
func queueKey(queue string) []byte { return namedKey('q', queue) }

func dueKey(due blackboard.Due) []byte {
	return append(appendNumber(queueKey(due.Queue), due.Score), due.Session+"\x00"+due.Item...)
}

func appendNumber(to []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(to, uint64(n)) //nolint:gosec // The bits are kept, not the value.
}

// number reads an absent value as 0.
func number(encoded []byte) int64 {
	if len(encoded) < numberBytes {
		return 0
	}
	return int64(binary.BigEndian.Uint64(encoded)) //nolint:gosec // The inverse of appendNumber.
}

// head is a session's position and the lengths of its logs.
type head struct {
	position blackboard.Position
	last     [blackboard.LogCount]int64
	// covered counts the journal entries that the snapshot covers.
	covered int64
}

const headNumberBytes = (int(blackboard.LogCount) + 1) * numberBytes

func (h head) encode() []byte {
	encoded := make([]byte, 0, headNumberBytes+len(h.position.Epoch)+1+len(h.position.Commit))
	encoded = appendNumber(encoded, h.covered)
	for _, last := range h.last {
		encoded = appendNumber(encoded, last)
	}
	return append(append(append(encoded, h.position.Epoch...), 0), h.position.Commit...)
}

func readHead(bucket *bbolt.Bucket, session string) (h head, err error) {
	encoded := bucket.Get(partKey(session, partHead))
	if encoded == nil {
		return h, nil
	}
	if len(encoded) <= headNumberBytes {
		return h, errDamaged
	}
	h.covered = number(encoded)
	for log := range h.last {
		h.last[log] = number(encoded[(log+1)*numberBytes:])
	}
	epoch, commit, _ := bytes.Cut(encoded[headNumberBytes:], []byte{0})
	h.position = blackboard.Position{Epoch: string(epoch), Commit: string(commit)}
	return h, nil
}
