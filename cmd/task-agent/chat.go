package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/taskagent/task-agent/internal/textfile"
)

const chatHelp = `Type a message, or:
/stop               stop all work in this session
/plan               list the stages and their status
/answer [#N] TEXT   answer a question
/approve [#N]       allow a call
/deny [#N]          refuse a call
/quit               leave; the work goes on
//TEXT              send a message that starts with a slash`

func init() {
	var sessionID string
	var untilDone bool
	command := &cobra.Command{
		Use:   "chat",
		Short: "Talk to a running service from the terminal",
		Long:  chatHelp + "\n\nPiped input is sent a line at a time, each once the last has been answered.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if sessionID == "" {
				sessionID = "chat-" + strings.ToLower(rand.Text()[:10])
			}
			return runChat(command.Context(), sessionID, untilDone)
		},
	}
	command.Flags().StringVarP(&sessionID, "session", "s", "", "the session to join (default: a new one)")
	command.Flags().BoolVar(&untilDone, "wait", false, "with piped input, wait after each line until its stages are done or need you")
	register(command)
}

func runChat(ctx context.Context, sessionID string, untilDone bool) error {
	cfg, err := loadConfig()
	if err != nil {
		return err
	}
	service, _, err := connect(ctx, cfg)
	if err != nil {
		return err
	}
	talk := &conversation{
		session:   service.Session(sessionID),
		screen:    newTranscript(os.Stdout, isatty.IsTerminal(os.Stdout.Fd())),
		piped:     !isatty.IsTerminal(os.Stdin.Fd()),
		untilDone: untilDone,
	}
	service.OnRetry = talk.noteRetry
	fmt.Fprintf(os.Stderr, "Session %s at %s. /help lists the commands.\n", printable(sessionID), origin(cfg.URL))
	var input io.Reader = os.Stdin
	if talk.piped {
		input = textfile.NewReader(input)
	}
	if err := talk.run(ctx, inputLines(input)); ctx.Err() == nil {
		return err
	}
	return nil
}

func inputLines(input io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		lines := bufio.NewReader(input)
		for number := 1; ; number++ {
			line, err := lines.ReadString('\n')
			if err != nil && err != io.EOF {
				yield("", fmt.Errorf("input line %d: %w", number, err))
				return
			}
			for text := range strings.SplitSeq(line, "\r") {
				if text = strings.TrimSpace(text); text != "" && !yield(text, nil) {
					return
				}
			}
			if err != nil {
				return
			}
		}
	}
}
