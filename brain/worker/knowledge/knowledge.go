// Package knowledge searches a folder of the operator's documents, for the worker and for the deep brain.
package knowledge

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/taskagent/task-agent/internal/retrieval"
	"github.com/taskagent/task-agent/internal/textfile"
)

const (
	passageBytes   = 1200
	headingRunes   = 120
	maxFolderBytes = 64 << 20
)

var extensions = []string{".md", ".markdown", ".txt", ".rst", ".csv", ".tsv", ".json", ".yaml", ".yml"}

// Passage is a piece of a document.
type Passage struct {
	// Source is the document's path in the folder, and Line where the passage starts in it.
	Source string `json:"source"`
	Line   int    `json:"line"`
	// Heading is the Markdown heading above the passage, or the first row of a table.
	Heading string `json:"heading,omitempty"`
	Text    string `json:"text"`
}

// Base holds the documents as they were when it was opened. It is safe for concurrent use.
type Base struct {
	index *retrieval.Index[Passage]
	// Skipped lists the files that are of no kind that it reads.
	Skipped []string
}

// Open reads the text documents in dir and below, apart from hidden ones.
func Open(dir string) (*Base, error) {
	var documents []retrieval.Document[Passage]
	base, folder, total := &Base{}, os.DirFS(dir), int64(0)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(path.Base(name), ".")
		switch {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir():
			return nil
		}
		info, err := fs.Stat(folder, name)
		if err != nil || !info.Mode().IsRegular() || !slices.Contains(extensions, strings.ToLower(path.Ext(name))) {
			base.Skipped = append(base.Skipped, name)
			return nil //nolint:nilerr // A broken link is skipped like any other entry that holds no text.
		}
		if total += info.Size(); total > maxFolderBytes {
			return fmt.Errorf("more than %d MiB of text", maxFolderBytes>>20)
		}
		text, err := textfile.Read(path.Join(dir, name))
		for _, p := range passages(name, text) {
			documents = append(documents, retrieval.Document[Passage]{Value: p, Text: p.Source + "\n" + p.Heading + "\n" + p.Text})
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("knowledge folder %s: %w", dir, err)
	}
	base.index = retrieval.New(documents)
	return base, nil
}

// Search returns at most limit passages, best first.
func (b *Base) Search(ctx context.Context, query string, limit int) ([]Passage, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return retrieval.Values(b.index.Search(retrieval.Query[Passage]{Text: query, Limit: limit})), nil
}

// passages cuts text at headings, and else at the last line that fits.
func passages(source, text string) []Passage {
	var found []Passage
	current := Passage{Source: source}
	flush := func() {
		if current.Text = strings.TrimSpace(current.Text); current.Text != "" {
			found = append(found, current)
		}
		current.Text = ""
	}
	table := strings.HasSuffix(strings.ToLower(path.Ext(source)), "sv")
	for i, line := range strings.Split(text, "\n") {
		blank := strings.TrimSpace(line) == ""
		if blank && current.Text == "" {
			continue
		}
		if table && current.Heading == "" || !table && strings.HasPrefix(line, "#") {
			flush()
			current.Heading = fmt.Sprintf("%.*s", headingRunes, strings.Trim(line, "# "))
		}
		for more := true; more; more = line != "" {
			size := min(len(line), passageBytes)
			for size < len(line) && !utf8.RuneStart(line[size]) {
				size--
			}
			if len(current.Text)+size > passageBytes {
				flush()
			}
			if current.Text == "" {
				current.Line = i + 1
			}
			current.Text, line = current.Text+line[:size]+"\n", line[size:]
		}
	}
	flush()
	return found
}
