// Package contract holds the checks of blackboard.Store's arguments, so that every store refuses the same calls.
package contract

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
)

const maxNameBytes = 512

// The errors that all stores share.
var (
	ErrClosed     = errors.New("the store is closed")
	ErrSubscribed = errors.New("this node already subscribes to the channel")
)

// CheckNames refuses a name that a store could not keep apart from its neighbours.
func CheckNames(names ...string) error {
	for _, name := range names {
		if len(name) > maxNameBytes || strings.IndexByte(name, 0) >= 0 {
			return blackboard.Refuse(blackboard.CodeInvalid, "a stored name may hold at most %d bytes, and no NUL", maxNameBytes)
		}
	}
	return nil
}

// CheckRead refuses a read of a log that does not exist, or with a negative bound.
func CheckRead(session string, log blackboard.Log, after int64, limit int) error {
	if log >= blackboard.LogCount || after < 0 || limit < 0 {
		return fmt.Errorf("cannot read %d entries after entry %d of log %d", limit, after, log)
	}
	return CheckNames(session)
}

// CheckLookup refuses a lookup with a bad name.
func CheckLookup(session string, keys []string) error {
	return errors.Join(CheckNames(session), CheckNames(keys...))
}

// Normalize checks a commit, and returns it without the parts that do not apply.
func Normalize(c *blackboard.Commit) (*blackboard.Commit, error) {
	if c.Erase {
		c = &blackboard.Commit{Session: c.Session, From: c.From, Unschedule: c.Unschedule, Notice: c.Notice, Erase: true}
	}
	if err := CheckNames(c.Session, c.From.Epoch, c.From.Commit, c.To.Epoch, c.To.Commit); err != nil {
		return nil, err
	}
	appends := false
	for _, entries := range c.Append {
		appends = appends || len(entries) > 0
	}
	if appends && c.From == c.To {
		return nil, errors.New("a commit that appends must move the position, or a repeat would append twice")
	}
	if c.To == (blackboard.Position{}) && (appends || c.Snapshot != nil || len(c.Index) > 0) {
		return nil, errors.New("a session at the zero position can hold nothing")
	}
	if c.To == (blackboard.Position{}) && c.From != c.To && !c.Erase {
		return nil, errors.New("only an erase may move a session to the zero position")
	}
	for key, value := range c.Index {
		if err := CheckNames(key); err != nil {
			return nil, err
		}
		if value != nil && len(value) == 0 {
			return nil, errors.New("an index value may not be empty")
		}
	}
	for _, due := range c.Schedule {
		if due.Score < 0 || due.Score > blackboard.MaxScore {
			return nil, fmt.Errorf("score %d of queue %q is out of range", due.Score, due.Queue)
		}
	}
	for _, dues := range [][]blackboard.Due{c.Schedule, c.Unschedule} {
		for _, due := range dues {
			if err := CheckNames(due.Queue, due.Session, due.Item); err != nil {
				return nil, err
			}
			if due.Session != c.Session {
				return nil, fmt.Errorf("a commit may change only its own session's entries of queue %q", due.Queue)
			}
		}
	}
	return c, nil
}

// Admit says whether a normalized commit applies to a session at the given position. A repeat does not, and is no error.
func Admit(at blackboard.Position, c *blackboard.Commit) (bool, error) {
	switch at {
	case c.From:
		return true, nil
	case c.To:
		return false, nil
	}
	return false, blackboard.ErrConflict
}

// CheckFormat refuses data that this build cannot read.
func CheckFormat(version string) error {
	if version != strconv.Itoa(blackboard.FormatVersion) {
		return fmt.Errorf("the data has format %.8q and this build reads format %d: use the release that wrote it, or a later one",
			version, blackboard.FormatVersion)
	}
	return nil
}
