package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/boltstore"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/config"
	"github.com/taskagent/task-agent/internal/textfile"
)

const runHelp = `Plan one request and do it, with no service running. With no REQUEST, or -, it is read from standard input.
Progress goes to standard error and the result to standard output.

Exit status: 0 done, 1 failed or declined, 2 waiting for an approval or an answer, 130 interrupted.`

// The exit statuses from which a run can be resumed.
const (
	exitWaiting     = 2
	exitInterrupted = 130
)

type runFlags struct {
	workerFlags
	resume, answer string
	approve        bool
}

func init() {
	var flags runFlags
	command := &cobra.Command{
		Use:     "run [REQUEST]",
		Short:   "Plan and do one request, and print the result",
		Long:    runHelp,
		Example: `  task-agent run --workdir notes --allow write_file "read the notes and write a summary to report.md"`,
		RunE: func(command *cobra.Command, words []string) error {
			status, err := runRequest(command.Context(), flags, words)
			if status != 0 {
				os.Exit(status)
			}
			return err
		},
	}
	flags.addTo(command)
	command.Flags().StringVar(&flags.resume, "resume", "", "go on with the run of this `id`")
	command.Flags().BoolVar(&flags.approve, "approve", false, "with --resume, approve what the run is waiting for")
	command.Flags().StringVar(&flags.answer, "answer", "", "with --resume, answer the first question that the run is waiting on")
	register(command)
}

func runRequest(ctx context.Context, flags runFlags, words []string) (status int, err error) {
	cfg, err := flags.loadConfig()
	if err != nil {
		return 0, err
	}
	request, err := flags.request(ctx, words)
	if ctx.Err() != nil {
		return exitInterrupted, nil
	} else if err != nil {
		return 0, err
	}
	id, store, err := openRun(cfg, flags)
	if err != nil {
		return 0, err
	}
	defer store.Close()
	fmt.Fprintf(os.Stderr, "Run %s in %s\n", id, printable(cfg.Workdir))
	if !cfg.Act.Configured() {
		fmt.Fprintln(os.Stderr, "No model is set, so only arithmetic and playbooks can be done. Set TASK_AGENT_MODEL_API_KEY or TASK_AGENT_MODEL_BASE_URL.")
	}
	watch := &runWatch{id: id, approve: flags.approve, answer: flags.answer, terminal: terminal(), screen: newTranscript(os.Stderr, false)}
	err = planAndDo(ctx, cfg, store, request, watch)
	switch {
	case errors.Is(err, errWaiting):
		return exitWaiting, nil
	case err != nil && ctx.Err() != nil && request != "" && !watch.submitted:
		fmt.Fprintln(os.Stderr, "Interrupted before the request was taken, so there is nothing to resume.")
		return exitInterrupted, nil
	case err != nil && ctx.Err() != nil:
		fmt.Fprintf(os.Stderr, "Interrupted. To go on: task-agent run --resume %s\n", id)
		return exitInterrupted, nil
	}
	return 0, err
}

// request returns "" for a run that is being resumed.
func (f runFlags) request(ctx context.Context, words []string) (string, error) {
	switch {
	case f.resume == "" && (f.approve || f.answer != ""):
		return "", errors.New("--approve and --answer need --resume; to allow a tool beforehand, use --allow")
	case f.resume != "" && len(words) > 0:
		return "", errors.New("--resume takes no new request")
	case f.resume != "":
		return "", nil
	}
	request := strings.Join(words, " ")
	if request == "-" || len(words) == 0 && !isatty.IsTerminal(os.Stdin.Fd()) {
		read := pump(ctx, func(yield func([]byte, error) bool) {
			yield(io.ReadAll(io.LimitReader(textfile.NewReader(os.Stdin), blackboard.MaxTextBytes+1)))
		})
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case input := <-read:
			text, err := textfile.Decode(input.value)
			if request = text; len(input.value) > blackboard.MaxTextBytes {
				return "", fmt.Errorf("the request is longer than %d bytes; put long material in the work folder", blackboard.MaxTextBytes)
			}
			if err = errors.Join(input.err, err); err != nil {
				return "", fmt.Errorf("standard input: %w", err)
			}
		}
	}
	if request = strings.TrimSpace(request); request == "" {
		return "", errors.New("give a request, as an argument or on standard input")
	}
	return request, nil
}

// openRun opens a run's own store. The work folder is noted beside it, so that a run resumes there from any folder.
func openRun(cfg *config.Config, flags runFlags) (id string, store *boltstore.Store, err error) {
	if cfg.DataDir == "" {
		return "", nil, errors.New("there is no home folder to keep the run in: set TASK_AGENT_DATA_DIR")
	}
	if id = flags.resume; id == "" {
		id = time.Now().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
	}
	path := filepath.Join(cfg.DataDir, "runs", filepath.Base(id))
	if flags.resume != "" {
		earlier, err := os.ReadFile(path + ".workdir")
		if err != nil {
			return "", nil, fmt.Errorf("there is no run %q in %s", id, filepath.Dir(path))
		}
		if flags.workdir == "" {
			cfg.Workdir = string(earlier)
		}
	}
	if cfg.Workdir, err = filepath.Abs(cfg.Workdir); err != nil {
		return "", nil, err
	}
	if store, err = boltstore.OpenFile(path + ".db"); errors.Is(err, boltstore.ErrInUse) {
		return "", nil, fmt.Errorf("run %s is still going on in another process", id)
	} else if err != nil {
		return "", nil, err
	}
	if err = os.WriteFile(path+".workdir", []byte(cfg.Workdir), 0o600); err != nil {
		return "", nil, errors.Join(err, store.Close())
	}
	return id, store, nil
}

// planAndDo runs a service and a worker that are the request's alone, until watch has seen enough.
func planAndDo(ctx context.Context, cfg *config.Config, store blackboard.Store, request string, watch *runWatch) error {
	documents, err := openKnowledge(cfg)
	if err != nil {
		return err
	}
	bundled, err := newBundledWorker(ctx, cfg, documents)
	if err != nil {
		return err
	}
	defer bundled.close()
	options, err := serviceOptions(cfg, documents)
	if err != nil {
		return err
	}
	// A service's webhooks would hand the run's tasks to other agents too.
	options.Chat, options.Handoffs, options.Dispatch = nil, nil, handoff.ModeClaim
	options.Store, options.Limits.SessionTTL = store, 0
	service, err := session.New(options)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		_ = service.Close(ctx) // What it fails to hand over, a resumed run takes when the lease ends.
	}()
	if watch.session, err = service.Session("run"); err != nil {
		return err
	}
	loop := bundled.loop(reportingLeases{service, watch}, "run")
	// The plan is checked against the catalogue, so that must be there first.
	operator, err := service.Announce(ctx, loop.Name, handoff.Announcement{Actions: loop.Announce})
	if err != nil {
		return err
	}
	// Where the operator's entry asks for approval, --allow does not help.
	watch.catalogue = slices.DeleteFunc(slices.Clone(loop.Announce), func(tool handoff.Action) bool {
		return slices.ContainsFunc(operator.Actions, func(entry handoff.Action) bool { return entry.Name == tool.Name })
	})
	if request != "" {
		if _, err := watch.session.SubmitWindow(ctx, blackboard.Window{Events: []blackboard.Event{blackboard.Say(request)}}); err != nil {
			return err
		}
		watch.submitted = true
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return loop.Run(ctx) })
	group.Go(func() error {
		defer stop()
		return watch.follow(ctx)
	})
	return group.Wait()
}
