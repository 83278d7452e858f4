package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskagent/task-agent/brain/replay"
)

// shownDifferences keeps the first difference, which is nearly always the cause of the others, on the screen.
const shownDifferences = 5

func init() {
	var update, live bool
	command := &cobra.Command{
		Use:   "replay FILE...",
		Short: "Run replay files through the rules, and compare the chat and handoffs with what they expect",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(replay.GCPercent)
			}
			r := replayer{out: printableWriter{command.OutOrStdout()}, notes: printableWriter{command.ErrOrStderr()}}
			play := r.check
			if update {
				play = r.update
			} else if live {
				play = r.live
			}
			var failures []error
			for _, path := range paths {
				if len(paths) > 1 && !update {
					_, _ = fmt.Fprintf(r.out, "# %s\n", path)
				}
				scenario, err := replay.Load(path)
				if err == nil {
					err = play(command.Context(), path, scenario)
				}
				failures = append(failures, err)
			}
			return errors.Join(failures...)
		},
	}
	command.Flags().BoolVar(&update, "update", false, "rewrite the expectations that no longer hold")
	command.Flags().BoolVar(&live, "live", false, "keep the inputs from outside, and ask the configured models")
	command.MarkFlagsMutuallyExclusive("update", "live")
	register(command)
}

// printableWriter keeps a file's text from steering the terminal. Each write must hold whole characters.
type printableWriter struct{ io.Writer }

func (w printableWriter) Write(text []byte) (int, error) {
	lines := strings.Split(string(text), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	_, err := io.WriteString(w.Writer, strings.Join(lines, "\n"))
	return len(text), err
}

type replayer struct{ out, notes printableWriter }

func (r replayer) check(ctx context.Context, path string, scenario *replay.Scenario) error {
	buffered := bufio.NewWriter(r.out.Writer)
	outcome, err := scenario.Run(ctx, replay.Options{Transcript: printableWriter{buffered}})
	err = cmp.Or(err, buffered.Flush())
	r.showDifferences(outcome)
	if count := len(outcome.Differences); err == nil && count > 0 {
		return fmt.Errorf("%s: differs after %d of its steps; if that is right, run with --update", path, count)
	}
	return err
}

func (r replayer) showDifferences(outcome *replay.Outcome) {
	for _, difference := range outcome.Differences[:min(len(outcome.Differences), shownDifferences)] {
		_, _ = fmt.Fprint(r.notes, "\n", difference)
	}
}

func (r replayer) update(ctx context.Context, path string, scenario *replay.Scenario) error {
	outcome, err := scenario.Run(ctx, replay.Options{})
	if err != nil {
		r.showDifferences(outcome)
		return fmt.Errorf("%w; the file is unchanged", err)
	}
	if len(outcome.Differences) == 0 {
		return nil
	}
	if err := replaceFile(path, outcome.Updated()); err != nil {
		return err
	}
	_, err = fmt.Fprintf(r.out, "%s: updated %d of its steps\n", path, len(outcome.Differences))
	return err
}

// replaceFile never leaves a file half written: a recording may be the only copy of its session.
func replaceFile(path string, content []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	next, err := os.CreateTemp(filepath.Dir(path), ".replay-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(next.Name()) }()
	_, err = next.Write(content)
	if err = errors.Join(err, next.Chmod(info.Mode()), next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}

func (r replayer) live(ctx context.Context, _ string, scenario *replay.Scenario) error {
	cfg, err := loadConfig()
	if err != nil {
		return err
	}
	documents, err := openKnowledge(cfg)
	if err != nil {
		return err
	}
	fast, deep, err := newBrains(cfg, documents)
	if err != nil {
		return err
	}
	if fast == nil && deep == nil {
		return errors.New("--live needs a model; set TASK_AGENT_MODEL_API_KEY or TASK_AGENT_MODEL_BASE_URL")
	}
	outcome, err := scenario.Live(ctx, cmp.Or(fast, deep), cmp.Or(deep, fast), replay.Options{Transcript: r.out})
	for _, skipped := range outcome.Skipped {
		_, _ = fmt.Fprintln(r.notes, "skipped", skipped)
	}
	return err
}
