package main

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/servetest"
	"github.com/taskagent/task-agent/internal/testmodel"
)

func pipedChat(t *testing.T, server *servetest.Server, input string, flags ...string) *exec.Cmd {
	command := server.Command(t, append([]string{"chat", "--session", "demo"}, flags...)...)
	command.Stdin = strings.NewReader(input)
	return command
}

func TestPipedLinesAreAnsweredInTurn(t *testing.T) {
	server := servetest.Start(t, "TASK_AGENT_API_KEY="+secret)
	output := assertRun(t, pipedChat(t, server, "\ufeff"+chores+"\r\n\r\n/stop\r/plan"), 0,
		"\n> "+chores+"\n", "stage 1: ", "stage 2: ", "2. [cancelled]")
	if strings.Contains(output, "[active]") {
		t.Errorf("/stop left work:\n%s", output)
	}
	assertRun(t, pipedChat(t, server, "/aprove\n"), 1, "/aprove is no command")
	assertRun(t, pipedChat(t, server, "caf\xe9\n"), 1, "input line 1")
	assertRun(t, servetest.Command(t, []string{"TASK_AGENT_URL=" + server.URL}, "chat"), 1, "set TASK_AGENT_API_KEY")
	server.Stop()
	assertRun(t, pipedChat(t, server, "hello\n"), 1, "task-agent serve")
}

func TestChatShowsAModelsTextHarmlesslyAndFailsWithIt(t *testing.T) {
	provider := testmodel.Start(t).On("acknowledge", testmodel.Say("NONE")).On("think",
		testmodel.Say("<intent>{\"relation\":\"noop\"}</intent><reply>Hi \x1b]0;title\athere</reply>"),
		testmodel.Fail(http.StatusUnauthorized, "bad key"))
	server := servetest.Start(t, "TASK_AGENT_MODEL_BASE_URL="+provider.URL)
	if output := assertRun(t, pipedChat(t, server, "hello\n"), 0, "agent: Hi ", "there"); strings.ContainsAny(output, "\x1b\a") {
		t.Errorf("got %q", output)
	}
	assertRun(t, pipedChat(t, server, "again\n"), 1, "model fault: ")
}

func TestChatAnswersApprovesAndOutlastsACrash(t *testing.T) {
	server := servetest.Start(t)
	assertRun(t, pipedChat(t, server, chores), 0)
	work := func(report handoff.Report) *handoff.Claim {
		t.Helper()
		agent := server.Client("")
		claim, err := agent.Claim(t.Context(), handoff.ClaimRequest{Worker: "robot", WaitMS: 30_000})
		if claim == nil {
			t.Fatal("no task: ", err)
		}
		if err := agent.Report(t.Context(), claim.LeaseID, report); err != nil {
			t.Fatal(err)
		}
		return claim
	}
	work(handoff.Report{Outcome: handoff.OutcomeBlocked, FeedbackText: "Which desk?"})

	var screen servetest.Output
	command := server.Command(t, "chat", "--session", "demo", "--wait")
	command.Stdout, command.Stderr = &screen, &screen
	keyboard, err := command.StdinPipe()
	if err != nil || command.Start() != nil {
		t.Fatal("chat did not start: ", err)
	}
	screen.Wait(t, "/answer #1")
	server.Restart()
	screen.Wait(t, "Reconnecting")
	_, _ = fmt.Fprintln(keyboard, "/answer The blue one")
	call := &handoff.Call{Action: "discard", Args: []byte(`{"what":"papers"}`)}
	if claim := work(handoff.Report{Outcome: handoff.OutcomeBlocked, FeedbackText: "May I?", Approval: call}); claim.Answer != "The blue one" {
		t.Errorf("the answer was %q", claim.Answer)
	}
	screen.Wait(t, `call: discard {"what":"papers"}`)
	_, _ = io.WriteString(keyboard, "/approve #2\n")
	_ = keyboard.Close()
	done := handoff.Report{Outcome: handoff.OutcomeSuccess, FeedbackText: "Done"}
	if claim := work(done); claim.Approved == nil {
		t.Error("the call was not approved")
	}
	work(done)
	if err := command.Wait(); err != nil || strings.Count(screen.String(), "Which desk?") != 1 {
		t.Errorf("chat ended with %v:\n%s", err, &screen)
	}
	assertHolds(t, screen.String(), "stage 2 done")
}
