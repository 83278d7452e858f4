package bench

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

// userCommand prepares a program that talks to the target, and reads none of the user's settings.
func (r *rig) userCommand(ctx context.Context, on *target, name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, name, args...)
	command.Dir, command.Env = on.dir, []string{"TASK_AGENT_URL=" + on.url}
	return command
}

func (r *rig) overCLI(ctx context.Context, on *target, t *turn) error {
	command := r.userCommand(ctx, on, r.Binary, "chat", "--session", t.session)
	command.Stdin = strings.NewReader(t.text)
	output, err := command.CombinedOutput()
	if err != nil || !strings.Contains(string(output), t.final) {
		return errors.Join(err, fmt.Errorf("chat wrote: %s", output))
	}
	return nil
}

// timeClients runs the clients in other languages. Each reads a line of session and text, and writes the summary.
func (r *rig) timeClients(ctx context.Context, on *target) error {
	for _, language := range []string{"TypeScript", "Python"} {
		if program := strings.ToLower(language); r.has(program) {
			if err := r.timeClient(ctx, on, language+" client", r.peer(program)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rig) timeClient(ctx context.Context, on *target, name, program string) error {
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	command := r.userCommand(ctx, on, program)
	command.Stderr = r.Progress
	requests, inErr := command.StdinPipe()
	output, outErr := command.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	defer func() { stop(); _ = command.Wait() }() // It reports the signal.
	summaries := bufio.NewScanner(output)
	return r.timeRoutes(ctx, on, route{name, func(_ context.Context, _ *target, t *turn) error {
		if _, err := fmt.Fprintln(requests, t.session, t.text); err != nil {
			return err
		}
		if !summaries.Scan() {
			return cmp.Or(summaries.Err(), io.ErrUnexpectedEOF)
		}
		return t.check(summaries.Text())
	}})
}
