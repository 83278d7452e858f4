// Package redisstore is the blackboard.Store that several nodes share: Redis 7 or later, alone, under Sentinel or as
// a cluster. docs/storage.md gives its URLs and its layout.
package redisstore

import (
	"context"
	"fmt"
	"hash/crc32"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/internal/contract"
	"github.com/taskagent/task-agent/blackboard/internal/group"
)

// clusterTags are the hash tags of a cluster's partitions. Each falls in its own sixteenth of the slots, so masters
// with equal slot ranges get equal shares. They are part of the stored format.
var clusterTags = []string{"18", "3", "65", "157", "19", "2", "64", "141", "111", "23", "70", "49", "107", "0", "66", "48"}

// singleTags is the one partition of a server that is no cluster. More would only make each Peek dearer.
var singleTags = []string{"0"}

// Store implements blackboard.Store.
type Store struct {
	client     redis.UniversalClient
	timeout    time.Duration
	partitions []*partition
	// channelSuffix keeps apart the databases of one server, which share their channels.
	channelSuffix string
	bus           *bus
}

// partition is a set of sessions and their part of each queue, all in one hash slot.
type partition struct {
	prefix string
	calls  group.Runner[*call]
}

// Open returns a store for the Redis at url. It connects on first use, so it fails only on a bad URL.
func Open(url string) (*Store, error) {
	settings, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("the Redis URL is not valid: %w", err)
	}
	s := &Store{client: redis.NewUniversalClient(&settings.UniversalOptions), timeout: settings.timeout}
	s.channelSuffix = "c" + strconv.Itoa(settings.DB) + ":"
	tags := singleTags
	if settings.IsClusterMode {
		tags = clusterTags
	}
	for _, tag := range tags {
		p := &partition{prefix: settings.prefix + ":{" + tag + "}:"}
		p.calls.Run, p.calls.Width, p.calls.Limit = s.send, tripsInFlight, callsPerTrip
		s.partitions = append(s.partitions, p)
	}
	s.bus = newBus(s)
	return s, nil
}

// Close implements blackboard.Store.
func (s *Store) Close() error {
	if !s.bus.close() {
		return nil
	}
	return s.client.Close()
}

// LogTo sends the messages of go-redis, which otherwise go to standard error, to logger at debug level.
// It affects the whole process. The faults that they describe also reach callers as errors.
func LogTo(logger *slog.Logger) { redis.SetLogger(clientLog{logger}) }

type clientLog struct{ logger *slog.Logger }

func (l clientLog) Printf(ctx context.Context, format string, args ...any) {
	l.logger.DebugContext(ctx, "redis client", "detail", fmt.Sprintf(format, args...))
}

func (s *Store) partitionOf(name string) *partition {
	if len(s.partitions) == 1 {
		return s.partitions[0]
	}
	return s.partitions[int64(crc32.ChecksumIEEE([]byte(name)))%int64(len(s.partitions))]
}

func (p *partition) sessionKey(session string) string { return p.prefix + "s:" + session }
func (p *partition) queueKey(queue string) string     { return p.prefix + "q:" + queue }

func (s *Store) channelKey(p *partition, channel string) string {
	return p.prefix + s.channelSuffix + channel
}

func indexField(key string) string          { return "i:" + key }
func queueMember(due blackboard.Due) string { return due.Session + "\x00" + due.Item }

var formatMark = strconv.Itoa(blackboard.FormatVersion) + "\x00"

// encodePosition leads with the format's version, so that every call on a session checks it at no cost.
func encodePosition(position blackboard.Position) string {
	if position == (blackboard.Position{}) {
		return ""
	}
	return formatMark + position.Epoch + "\x00" + position.Commit
}

func decodePosition(reply any) (blackboard.Position, error) {
	encoded, _ := reply.(string)
	if encoded == "" {
		return blackboard.Position{}, nil
	}
	version, rest, _ := strings.Cut(encoded, "\x00")
	epoch, commit, _ := strings.Cut(rest, "\x00")
	return blackboard.Position{Epoch: epoch, Commit: commit}, contract.CheckFormat(version)
}
