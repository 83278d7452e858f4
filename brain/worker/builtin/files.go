// Package builtin holds the tools that come with the worker.
package builtin

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/taskagent/task-agent/brain/worker"
	"github.com/taskagent/task-agent/internal/textfile"
)

const maxFileBytes = 16 << 20

// guarded matches where keys are kept, and where a write would later run as a command. The work folder may be a
// checkout, or the one that the service's own keys are read from.
var guarded = regexp.MustCompile(`(?i)(^|/)\.(env(rc|\.[^/]*)?$|(git|ssh)(/|$))`)

// Files returns list_files, read_file and write_file, which cannot leave dir, by links either.
// The first write creates dir.
func Files(dir string) []worker.Tool {
	folder := workFolder(dir)
	write := worker.Command("write_file", "Create or replace a text file in the work folder.", folder.write)
	write.Check = worker.Typed(folder.checkWrite)
	return []worker.Tool{
		worker.Query("list_files", "List the files in the work folder. Gives {files}.", folder.list),
		worker.Query("read_file", "Read a text file in the work folder. Gives {content}.", folder.read),
		write,
	}
}

type workFolder string

type listArgs struct {
	Path string `json:"path,omitempty" jsonschema:"a subfolder"`
}

type listing struct {
	Files     []string `json:"files"`
	Truncated bool     `json:"truncated,omitempty"`
}

type readArgs struct {
	Path   string `json:"path"`
	Offset uint   `json:"offset,omitempty" jsonschema:"leave out, unless an earlier read gave a next_offset"`
}

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

type written struct {
	Path  string `json:"path"`
	Bytes int    `json:"bytes"`
}

func (w written) String() string { return fmt.Sprintf("Wrote %s (%d bytes).", w.Path, w.Bytes) }

// open returns the folder, and path as a name inside it.
func (w workFolder) open(path string) (*os.Root, string, error) {
	name := filepath.Clean(path)
	if dir, err := filepath.Abs(string(w)); err == nil && filepath.IsAbs(name) {
		name, _ = filepath.Rel(dir, name)
	}
	if !filepath.IsLocal(name) {
		return nil, "", worker.Errorf(worker.Denied, "%s is outside the work folder; give a path relative to it", path)
	}
	if guarded.MatchString(filepath.ToSlash(name)) || guarded.MatchString(filepath.ToSlash(w.behindLinks(name))) {
		return nil, "", worker.Errorf(worker.Denied, "%s may hold settings and keys", path)
	}
	root, err := os.OpenRoot(string(w))
	if err != nil {
		return nil, "", fmt.Errorf("the work folder: %w", err)
	}
	return root, name, nil
}

// behindLinks returns the name in the folder that a name leads to, as far as it exists.
func (w workFolder) behindLinks(name string) string {
	dir, _ := filepath.EvalSymlinks(string(w)) // Without the folder there are no links.
	for ; name != "."; name = filepath.Dir(name) {
		if target, err := filepath.EvalSymlinks(filepath.Join(dir, name)); err == nil {
			target, _ = filepath.Rel(dir, target)
			return target
		}
	}
	return name
}

// list goes breadth first, so that one deep folder cannot crowd out the files at the top.
func (w workFolder) list(ctx context.Context, args listArgs) (listing, error) {
	result := listing{Files: []string{}}
	root, name, err := w.open(args.Path)
	if err != nil {
		return result, err
	}
	defer root.Close()
	room := worker.InvocationOf(ctx).OutputBytes / 2
	for queue := []string{name}; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		entries, err := fs.ReadDir(root.FS(), filepath.ToSlash(queue[0]))
		if err != nil && queue[0] == name {
			return result, err
		}
		for _, entry := range entries {
			path := filepath.Join(queue[0], entry.Name())
			if strings.HasPrefix(entry.Name(), ".") {
				continue
			}
			if entry.IsDir() {
				queue = append(queue, path)
				path += "/"
			}
			if room -= len(path) + len(`"",`); room < 0 {
				result.Truncated = true
				return result, nil
			}
			result.Files = append(result.Files, filepath.ToSlash(path))
		}
	}
	return result, ctx.Err()
}

func (w workFolder) bytesOf(path string) ([]byte, error) {
	root, name, err := w.open(path)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(name)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s in the work folder: %w", path, errors.Unwrap(err))
	case !info.Mode().IsRegular():
		return nil, worker.Errorf(worker.BadArguments, "%s is not a file", path)
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	return root.ReadFile(name)
}

func (w workFolder) read(ctx context.Context, args readArgs) (page, error) {
	data, err := w.bytesOf(args.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return page{}, fmt.Errorf("%s: no such file in the work folder; call list_files for the right name", args.Path)
	} else if err != nil {
		return page{}, err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return page{}, fmt.Errorf("%s: %w", args.Path, err)
	}
	return pageOf(ctx, text, args.Offset)
}

// write replaces the file in one step, so that a crash leaves the old content or the new, never a part.
func (w workFolder) write(_ context.Context, args writeArgs) (written, error) {
	if err := os.MkdirAll(string(w), 0o750); err != nil {
		return written{}, err
	}
	root, name, err := w.open(args.Path)
	if err != nil {
		return written{}, err
	}
	defer root.Close()
	mode := fs.FileMode(0o644)
	if info, err := root.Lstat(name); err == nil {
		if mode = info.Mode(); !mode.IsRegular() || mode&0o200 == 0 {
			return written{}, worker.Errorf(worker.Denied, "%s is a folder, a link or read-only", args.Path)
		}
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o750); err != nil {
		return written{}, err
	}
	draft := filepath.Join(filepath.Dir(name), "."+rand.Text()+".tmp")
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return written{}, err
	}
	_, err = io.WriteString(file, args.Content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		return written{}, errors.Join(err, root.Remove(draft))
	}
	return written{args.Path, len(args.Content)}, nil
}

func (w workFolder) checkWrite(_ context.Context, args writeArgs) (any, error) {
	data, err := w.bytesOf(args.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case string(data) != args.Content:
		return nil, errors.New("the file holds something else, which may be a later edit")
	}
	return written{args.Path, len(data)}, nil
}

// page is as much of a long text as the caller can take.
type page struct {
	Content string
	// NextOffset is set when there is more.
	NextOffset uint
}

// MarshalJSON names a text that goes on a part, so that a stage which binds the content fails instead of losing the rest.
func (p page) MarshalJSON() ([]byte, error) {
	if p.NextOffset > 0 {
		return worker.Marshal(map[string]any{"part": p.Content, "next_offset": p.NextOffset})
	}
	return worker.Marshal(map[string]string{"content": p.Content})
}

func (p page) String() string {
	if p.NextOffset > 0 {
		return fmt.Sprintf("Only a part was read; the rest starts at offset %d.\n\n%s", p.NextOffset, p.Content)
	}
	return p.Content
}

func pageOf(ctx context.Context, text string, offset uint) (page, error) {
	// An empty page would pass for an empty text.
	if offset > 0 && offset >= uint(len(text)) {
		return page{}, worker.Errorf(worker.BadArguments, "there is nothing at offset %d; leave offset out to read from the start", offset)
	}
	rest, room := text[offset:], worker.InvocationOf(ctx).OutputBytes
	for size := min(len(rest), room); ; size = size * 9 / 10 {
		part := page{Content: strings.ToValidUTF8(rest[:size], "")}
		if size < len(rest) {
			part.NextOffset = offset + uint(len(part.Content))
		}
		if encoded, err := json.Marshal(part); err != nil || len(encoded) <= room || size == 0 {
			return part, err
		}
	}
}
