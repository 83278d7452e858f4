package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/taskagent/task-agent/brain/offline"
	"github.com/taskagent/task-agent/internal/config"
	"github.com/taskagent/task-agent/internal/eval"
)

type evaluation struct {
	suite, only, save, html, export, against string
	sessions, labels                         []string
	live, judge, asJSON                      bool
	parallel, cutAfter                       int
	least, most                              map[string]string

	cfg        *config.Config
	out, notes io.Writer
}

func init() {
	var e evaluation
	command := &cobra.Command{
		Use:   "eval [PATH...]",
		Short: "Measure rulings, plans and corrections in replay files, saved journals or stored sessions",
		Example: `  task-agent eval --suite tuning --live --save runs/new --html report.html
  task-agent eval runs/new --against runs/old --min success_rate=0.8
  task-agent eval --session demo --export to-label.csv`,
		RunE: func(command *cobra.Command, paths []string) error {
			e.out, e.notes = command.OutOrStdout(), printableWriter{command.ErrOrStderr()}
			return e.run(command.Context(), paths)
		},
	}
	flags := command.Flags()
	flags.StringVar(&e.suite, "suite", "", "add a `PART` of the bundled suite: tuning, held-out or all")
	flags.StringSliceVar(&e.sessions, "session", nil, "add the running service's session of this `ID`")
	flags.StringVar(&e.only, "only", "", "keep the conversations whose names match this `REGEXP`")
	flags.StringArrayVar(&e.labels, "labels", nil, "import labels from a CSV `FILE`")
	flags.BoolVar(&e.live, "live", false, "keep the inputs from outside, and ask the configured models")
	flags.IntVar(&e.parallel, "parallel", 1, "run `N` conversations at once")
	flags.IntVar(&e.cutAfter, "cut-after", 0, "cut any live answer after `N` streamed tokens, for a model that loops")
	flags.StringVar(&e.save, "save", "", "keep each journal in this `FOLDER`; a run resumes from those already there")
	flags.BoolVar(&e.judge, "judge", false, "have the verify model score each conversation by the rubric")
	flags.StringVar(&e.against, "against", "", "compare with an earlier run: the `PATH` of its --json output or --save folder")
	flags.StringToStringVar(&e.least, "min", nil, "fail if a measure is lower, as in success_rate=0.8")
	flags.StringToStringVar(&e.most, "max", nil, "fail if a measure is higher, as in chat_leaks=0")
	flags.BoolVar(&e.asJSON, "json", false, "print JSON instead of the table")
	flags.StringVar(&e.html, "html", "", "write a report with charts to this `FILE`")
	flags.StringVar(&e.export, "export", "", "write a test set to label to this new CSV `FILE`")
	register(command)
}

// run checks all that it can before it spends any model's time.
func (e *evaluation) run(ctx context.Context, paths []string) (err error) {
	if e.cfg, err = loadConfig(); err != nil {
		return err
	}
	thresholds, thresholdsErr := eval.ParseThresholds(e.least, e.most)
	judging, judgeErr := e.judging()
	player, playerErr := e.player()
	if err := cmp.Or(thresholdsErr, judgeErr, playerErr, e.checkOutputs()); err != nil {
		return err
	}
	set, setErr := e.gather(ctx, paths)
	baseline, baselineErr := e.baseline(ctx)
	if err := cmp.Or(setErr, baselineErr); err != nil {
		return err
	}
	if err := player.CheckFolder(set); err != nil {
		return err
	}
	if err := player.Play(ctx, set); err != nil {
		if e.save != "" && e.live {
			return fmt.Errorf("%w; the finished conversations are in %s, and the same command goes on from there", err, e.save)
		}
		return err
	}
	report, err := set.Measure(ctx, judging)
	if err != nil {
		return err
	}
	if baseline != nil {
		report.Compare(baseline)
	}
	return errors.Join(e.print(report), writeWhole(e.html, report.WriteHTML), writeWhole(e.export, set.Export), report.Check(thresholds))
}

func (e *evaluation) checkOutputs() error {
	if _, err := os.Stat(e.export); err == nil {
		return fmt.Errorf("%s exists and may hold labels; give --export a new name", e.export)
	}
	for _, path := range []string{e.html, e.export} {
		folder := filepath.Dir(path)
		if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) && folder != filepath.Clean(e.save) {
			return fmt.Errorf("there is no folder %s to write %s in", folder, filepath.Base(path))
		}
	}
	return nil
}

func (e *evaluation) progress(done, of int, name, note string) {
	_, _ = fmt.Fprintf(e.notes, "[%d/%d] %s: %s\n", done, of, name, note)
}

func (e *evaluation) judging() (eval.Judging, error) {
	if !e.judge {
		return eval.Judging{}, nil
	}
	client, err := newModel(e.cfg, e.cfg.Verify)
	if client == nil && err == nil {
		err = errors.New("--judge needs a model; set TASK_AGENT_MODEL_API_KEY or TASK_AGENT_MODEL_BASE_URL")
	}
	return eval.Judging{Client: client, Progress: e.progress}, err
}

func (e *evaluation) player() (eval.Player, error) {
	player := eval.Player{Folder: e.save, Parallel: e.parallel, CutAfter: e.cutAfter}
	if e.parallel < 1 || e.cutAfter < 0 {
		return player, errors.New("--parallel must be 1 or more, and --cut-after must not be negative")
	}
	if !e.live && e.suite != "" {
		return player, errors.New("the suite holds no model text, so --suite needs --live")
	}
	if !e.live {
		return player, nil
	}
	documents, err := openKnowledge(e.cfg)
	if err != nil {
		return player, err
	}
	fast, deep, err := newBrains(e.cfg, documents)
	if err == nil && fast == nil && deep == nil {
		_, _ = fmt.Fprintln(e.notes, "No model is set, so this measures the offline planner.")
		fast = offline.New()
	}
	player.Fast, player.Deep, player.Progress = cmp.Or(fast, deep), cmp.Or(deep, fast), e.progress
	return player, err
}

func (e *evaluation) gather(ctx context.Context, paths []string) (*eval.Set, error) {
	only, err := regexp.Compile(e.only)
	if err != nil {
		return nil, fmt.Errorf("--only: %w", err)
	}
	set := &eval.Set{}
	if e.suite != "" {
		err = set.AddSuite(e.suite)
	}
	for _, path := range paths {
		err = cmp.Or(err, set.AddPath(path))
	}
	if err = cmp.Or(err, e.addSessions(ctx, set), e.importLabels(set)); err != nil {
		return nil, err
	}
	set.Conversations = slices.DeleteFunc(set.Conversations, func(c *eval.Conversation) bool { return !only.MatchString(c.Name) })
	if len(set.Conversations) == 0 {
		return nil, errors.New("there is nothing to measure; name .replay or .jsonl files or their folder, a --session, or a --suite")
	}
	return set, nil
}

func (e *evaluation) importLabels(set *eval.Set) error {
	for _, path := range e.labels {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := set.Labels.Import(path, content); err != nil {
			return err
		}
	}
	return nil
}

func (e *evaluation) addSessions(ctx context.Context, set *eval.Set) error {
	if len(e.sessions) == 0 {
		return nil
	}
	service, _, err := connect(ctx, e.cfg)
	if err != nil {
		return err
	}
	for _, id := range e.sessions {
		if err := set.AddSession(id, service.Session(id).JournalPages(ctx), e.live); err != nil {
			return fmt.Errorf("session %s: %w", id, err)
		}
	}
	return nil
}

func (e *evaluation) baseline(ctx context.Context) (*eval.Report, error) {
	if e.against == "" {
		return nil, nil
	}
	if info, err := os.Stat(e.against); err != nil || !info.IsDir() {
		return eval.ReadReport(e.against)
	}
	set, err := (&evaluation{only: e.only, labels: e.labels}).gather(ctx, []string{e.against})
	if err == nil {
		err = eval.Player{}.Play(ctx, set)
	}
	if err != nil {
		return nil, fmt.Errorf("--against: %w", err)
	}
	return set.Measure(ctx, eval.Judging{})
}

func (e *evaluation) print(report *eval.Report) error {
	if e.asJSON {
		encoder := json.NewEncoder(e.out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(report)
	}
	_, err := io.WriteString(printableWriter{e.out}, report.Table())
	return err
}

// writeWhole writes nothing if there is no path. The file is private, since it holds what users said.
func writeWhole(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o600)
}
