// Package eval measures conversations from their journals: how windows were ruled, how well plans were made and
// corrected, and whether the service kept its promises. docs/evaluation.md defines each measure.
package eval

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/brain/replay"
	"github.com/taskagent/task-agent/internal/textfile"
)

const (
	// JournalExtension ends the name of a saved journal, which has one record a line.
	JournalExtension = ".jsonl"
	// labelsFile is read from any folder of conversations.
	labelsFile = "labels.csv"
)

//go:embed suite
var suite embed.FS

// Conversation is a file to play, or the journal that came of it.
type Conversation struct {
	Name     string
	Scenario *replay.Scenario
	Journal  []json.RawMessage
}

// Set is the conversations to measure, in order of name, and what is known to be right in them.
type Set struct {
	Conversations []*Conversation
	Labels        Labels
}

// AddSuite adds a part of the bundled suite: "tuning", "held-out" or "all".
func (s *Set) AddSuite(part string) error {
	switch part {
	case "all":
		return s.addFolder(suite, "suite", "")
	case "tuning", "held-out":
		return s.addFolder(suite, "suite/"+part, "")
	}
	return fmt.Errorf("the suite has no part %q; write tuning, held-out or all", part)
}

// AddPath adds a replay file, a saved journal, or all of them below a folder with its labels.
func (s *Set) AddPath(name string) error {
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return s.addFolder(os.DirFS(name), ".", name)
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	return s.addFile(name, filepath.Base(name), content)
}

func (s *Set) addFolder(files fs.FS, root, shownRoot string) error {
	return fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		isLabels := strings.EqualFold(entry.Name(), labelsFile)
		if extension := strings.ToLower(path.Ext(name)); !isLabels && extension != replay.Extension && extension != JournalExtension {
			return nil
		}
		content, err := fs.ReadFile(files, name)
		shown := filepath.Join(shownRoot, name)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", shown, err)
		case isLabels:
			return s.Labels.Import(shown, content)
		}
		return s.addFile(shown, entry.Name(), content)
	})
}

func (s *Set) addFile(shown, base string, content []byte) (err error) {
	c := &Conversation{Name: strings.TrimSuffix(base, path.Ext(base))}
	if strings.EqualFold(path.Ext(base), JournalExtension) {
		c.Journal, err = parseJournal(shown, content)
	} else {
		c.Scenario, err = replay.Parse(shown, content)
	}
	if err != nil {
		return err
	}
	return s.Add(c)
}

// AddSession adds a stored session, whose journal comes in pages. To be played again, it is made a replay file.
func (s *Set) AddSession(id string, pages func(after int64) ([]json.RawMessage, error), again bool) error {
	c := &Conversation{Name: id}
	if again {
		var file bytes.Buffer
		if err := replay.Export(&file, pages); err != nil {
			return err
		}
		return s.addFile(id, id+replay.Extension, file.Bytes())
	}
	for {
		page, err := pages(int64(len(c.Journal)))
		switch {
		case err != nil:
			return err
		case len(page) > 0:
			c.Journal = append(c.Journal, page...)
		case len(c.Journal) == 0:
			return errors.New("it has no journal; `task-agent sessions` lists the sessions")
		default:
			return s.Add(c)
		}
	}
}

// Add refuses a second conversation of one name, since labels and saved journals go by it.
func (s *Set) Add(c *Conversation) error {
	at, found := slices.BinarySearchFunc(s.Conversations, c.Name, func(other *Conversation, name string) int { return cmp.Compare(other.Name, name) })
	if found {
		return fmt.Errorf("two conversations are named %q; rename one, or evaluate them apart", c.Name)
	}
	s.Conversations = slices.Insert(s.Conversations, at, c)
	return nil
}

func parseJournal(name string, content []byte) (journal []json.RawMessage, err error) {
	text, err := textfile.Decode(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		var record struct {
			Type string `json:"event_type"`
		}
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Type == "" {
			return nil, fmt.Errorf("%s:%d: the line is no journal record", name, i+1)
		}
		journal = append(journal, json.RawMessage(line))
	}
	if len(journal) == 0 {
		return nil, fmt.Errorf("%s: the journal is empty", name)
	}
	return journal, nil
}
