package eval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/replay"
)

// Player turns replay files into journals.
type Player struct {
	// Fast and Deep, if set, are asked instead of the model text in the files.
	Fast, Deep brain.Brain
	// CutAfter, if set, ends an answer after so many streamed pieces, as a token limit would. A small model can loop
	// for thousands of tokens.
	CutAfter int
	// Folder, if set, gets each journal as soon as it is whole. A conversation that has one there is not played again.
	Folder string
	// Parallel is how many conversations run at once, at least one.
	Parallel int
	// Progress is told of each conversation that ends, one at a time.
	Progress func(done, of int, name, note string)
}

// Play gives each conversation its journal. After an error or the end of ctx, those that finished keep theirs.
func (p Player) Play(ctx context.Context, set *Set) error {
	if err := p.prepareFolder(set.Labels); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(p.Parallel, 1))
	var telling sync.Mutex
	done := 0
	for _, c := range set.Conversations {
		group.Go(func() error {
			note, err := p.playOne(ctx, c)
			if err != nil || p.Progress == nil {
				return err
			}
			telling.Lock()
			defer telling.Unlock()
			done++
			p.Progress(done, len(set.Conversations), c.Name, note)
			return nil
		})
	}
	return group.Wait()
}

// CheckFolder refuses a folder whose labels, which are never overwritten, leave out a conversation that has some.
// Measured by itself, the folder would pass that conversation for merely not failing.
func (p Player) CheckFolder(set *Set) error {
	if p.Folder == "" {
		return nil
	}
	path := filepath.Join(p.Folder, labelsFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var kept Labels
	if err := kept.Import(path, content); err != nil {
		return err
	}
	for _, c := range set.Conversations {
		if set.Labels[c.Name] != nil && kept[c.Name] == nil {
			return fmt.Errorf("%s lacks the labels of %q; add them to it, or give --save a new folder", path, c.Name)
		}
	}
	return nil
}

// prepareFolder adds the labels, so that the folder can be measured by itself. Labels already there may be edited ones.
func (p Player) prepareFolder(labels Labels) error {
	if p.Folder == "" {
		return nil
	}
	if err := os.MkdirAll(p.Folder, 0o700); err != nil || len(labels) == 0 {
		return err
	}
	file, err := os.OpenFile(filepath.Join(p.Folder, labelsFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(labels.Write(file), file.Close())
}

func (p Player) playOne(ctx context.Context, c *Conversation) (note string, err error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if c.Scenario == nil {
		return "read", p.save(c)
	}
	if p.Folder != "" {
		content, err := os.ReadFile(p.path(c))
		if err == nil {
			c.Journal, err = parseJournal(p.path(c), content)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return "kept from an earlier run", err
		}
	}
	began, options := time.Now(), replay.Options{KeepJournal: true}
	var outcome *replay.Outcome
	if p.Fast != nil {
		outcome, err = c.Scenario.Live(ctx, cutter{p.Fast, p.CutAfter}, cutter{p.Deep, p.CutAfter}, options)
	} else {
		outcome, err = c.Scenario.Run(ctx, options)
	}
	if err != nil {
		return "", err
	}
	if p.Fast != nil {
		// A model that cannot be reached says nothing about its plans, and a saved journal would never be tried again.
		if fault := unreachable(outcome.Journal); fault != "" {
			return "", fmt.Errorf("%s: the model cannot be used (%s); `task-agent doctor` tries the settings", c.Name, fault)
		}
	}
	c.Journal, note = outcome.Journal, time.Since(began).Round(time.Second/10).String()
	if skipped := len(outcome.Skipped); skipped > 0 {
		note += fmt.Sprintf(", %d steps skipped for want of a stage", skipped)
	}
	return note, p.save(c)
}

func (p Player) path(c *Conversation) string {
	return filepath.Join(p.Folder, c.Name+JournalExtension)
}

// save renames a whole file into place, so that a killed run leaves no half of a journal to resume from.
func (p Player) save(c *Conversation) error {
	if p.Folder == "" {
		return nil
	}
	var content []byte
	for _, record := range c.Journal {
		content = append(append(content, record...), '\n')
	}
	partial := p.path(c) + ".partial"
	if err := os.WriteFile(partial, content, 0o600); err != nil {
		return err
	}
	return os.Rename(partial, p.path(c))
}

type cutter struct {
	brain.Brain
	most int
}

func (c cutter) Stream(ctx context.Context, request *brain.Request) iter.Seq2[brain.Piece, error] {
	return func(yield func(brain.Piece, error) bool) {
		count := 0
		for piece, err := range c.Brain.Stream(ctx, request) {
			if count++; c.most > 0 && count > c.most && piece.Text != "" && err == nil {
				yield(brain.Piece{Call: &brain.Call{OutputTokens: c.most}}, &brain.Fault{Cause: brain.CauseCut, Detail: "the answer passed the evaluation's limit"})
				return
			}
			if !yield(piece, err) {
				return
			}
		}
	}
}

// unreachable returns the first fault that comes of the settings or the network, and not of the model's words.
func unreachable(journal []json.RawMessage) brain.Cause {
	for _, record := range journal {
		if blackboard.RecordType(record) != blackboard.RecordCallEnded {
			continue
		}
		cause := brain.Cause(gjson.GetBytes(record, "payload.result").Str)
		if slices.Contains([]brain.Cause{brain.CauseKey, brain.CauseQuota, brain.CauseModel, brain.CauseUnavailable}, cause) {
			return cause
		}
	}
	return ""
}
