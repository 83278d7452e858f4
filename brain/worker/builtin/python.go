package builtin

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/taskagent/task-agent/brain/worker"
)

//go:embed confine.py
var confineScript string

// Python describes the run_python tool.
type Python struct {
	// Program is the interpreter, such as python3.
	Program string
	// Dir is where the code runs.
	Dir string
	// Timeout is 30 s by default, and MemoryBytes 1 GiB.
	Timeout     time.Duration
	MemoryBytes int
}

type pythonArgs struct {
	Code string `json:"code" jsonschema:"a whole program that prints its result"`
}

type printed struct {
	// Only one is set, so that a stage which binds the output never gets a part of it.
	Output *string `json:"output,omitempty"`
	End    string  `json:"end_of_output,omitempty"`
}

func (p printed) String() string {
	if p.Output == nil {
		return "The output was too long. Its end:\n\n" + p.End
	}
	return *p.Output
}

// Tool returns run_python, or an error if the interpreter is missing.
func (p Python) Tool() (worker.Tool, error) {
	program, err := exec.LookPath(p.Program)
	if err == nil {
		p.Program, err = filepath.Abs(program)
	}
	if err != nil {
		return worker.Tool{}, fmt.Errorf("run_python: %w", err)
	}
	p.Timeout, p.MemoryBytes = cmp.Or(p.Timeout, 30*time.Second), cmp.Or(p.MemoryBytes, 1<<30)
	tool := worker.Command("run_python", "Run Python code in the work folder, without network. Gives {output}.", p.run)
	// The tool's own limit comes first: a program that was killed has plainly failed, and its outcome is no mystery.
	tool.Timeout = 2 * p.Timeout
	return tool, nil
}

func (p Python) run(ctx context.Context, args pythonArgs) (printed, error) {
	if err := os.MkdirAll(p.Dir, 0o750); err != nil {
		return printed{}, err
	}
	if holdsSettings(p.Dir) {
		return printed{}, worker.Errorf(worker.Denied, "the work folder holds a .env file, whose keys the code could read")
	}
	limited, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	command := exec.CommandContext(limited, p.Program, "-I", "-u", "-X", "utf8", "-c", confineScript,
		strconv.Itoa(p.MemoryBytes), strconv.Itoa(int(p.Timeout.Seconds())+2))
	room := worker.InvocationOf(ctx).OutputBytes / 2
	stdout, stderr := &tail{limit: room}, &tail{limit: 1000}
	command.Dir, command.Env = p.Dir, []string{"PATH=" + os.Getenv("PATH"), "OPENBLAS_NUM_THREADS=1"}
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(args.Code), stdout, stderr
	command.WaitDelay = time.Second
	err := runGroup(command)
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		if stdout.cut {
			return printed{End: stdout.String()}, nil
		}
		return printed{Output: new(stdout.String())}, nil
	case ctx.Err() != nil:
		return printed{}, ctx.Err()
	case limited.Err() != nil:
		return printed{}, worker.Errorf(worker.Timeout, "the code was stopped after %s; what it had written stays", p.Timeout)
	}
	return printed{}, fmt.Errorf("%w\n%s", err, stderr)
}

// holdsSettings reports whether dir has a .env file at its top, or the service's own at any depth.
func holdsSettings(dir string) bool {
	if _, err := os.Lstat(filepath.Join(dir, ".env")); err == nil {
		return true
	}
	resolved := func(path string) (string, error) {
		path, _ = filepath.Abs(path)
		return filepath.EvalSymlinks(path)
	}
	settings, missing := resolved(".env")
	dir, _ = resolved(dir)
	name, _ := filepath.Rel(dir, settings)
	return missing == nil && filepath.IsLocal(name)
}

// tail keeps the end of what is written to it, which is where a result or a traceback is.
type tail struct {
	limit int
	kept  []byte
	cut   bool
}

func (t *tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	if excess := len(t.kept) - t.limit; excess > 0 {
		t.kept, t.cut = t.kept[excess:], true
	}
	return len(data), nil
}

func (t *tail) String() string { return strings.ToValidUTF8(string(t.kept), "") }
