package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/internal/servetest"
	"github.com/taskagent/task-agent/internal/testmodel"
	"github.com/taskagent/task-agent/web/client"
)

func expectCompleted(t *testing.T, session *client.Session) {
	t.Helper()
	for frame, err := range session.Chat(t.Context(), client.Cursor{}) {
		if err != nil {
			t.Fatal(err)
		}
		if frame.Message != nil && frame.Message.Kind == chat.Blocker {
			t.Fatal(frame.Message.Text)
		}
		if frame.Message != nil && frame.Message.Payload.Outcome == chat.Completed {
			return
		}
	}
}

func TestKilledWorkersSuccessorDoesNotWriteAgain(t *testing.T) {
	job := newNotesJob(t)
	server := servetest.Start(t, append(job.settings, "TASK_AGENT_WORKDIR="+job.workdir, "TASK_AGENT_WORKER_ALLOW=write_file",
		"TASK_AGENT_API_KEY=operator-key-of-the-test", "TASK_AGENT_WORKER_KEY=worker-key-of-the-test")...)
	session := server.Client("operator-key-of-the-test").Session("notes")
	if _, err := session.Say(t.Context(), notesRequest); err != nil {
		t.Fatal(err)
	}
	job.killAfterTheWrite(server.Command(t, "worker"))
	successor := server.Command(t, "worker")
	if err := successor.Start(); err != nil {
		t.Fatal(err)
	}
	expectCompleted(t, session)
	job.expectReport("edited")
	if rounds := job.model.Requests("act"); !strings.Contains(rounds[len(rounds)-1].Last(), `"bytes"`) || len(rounds) != 5 {
		t.Errorf("the model was asked %d times, so the successor did not go on from the write", len(rounds))
	}
	_ = successor.Process.Kill()
	_ = successor.Wait()
}

func TestServeWithAWorkerBindsOutputsWithNoModelCall(t *testing.T) {
	job, log := newNotesJob(t), &servetest.Output{}
	job.model.On("deep", testmodel.Say(`<stage_task>{"key":"sum","goal":"Add","action":"calculate","args":{"expression":"0.1 + 0.2"}}</stage_task>
		<stage_task>{"goal":"Save","action":"write_file","args":{"path":"report.md","content":"Total ${stages.sum.output.value}"}}</stage_task>
		<final_summary>Two steps.</final_summary>`))
	settings := append(job.settings, "TASK_AGENT_ADDR=127.0.0.1:0", "TASK_AGENT_WORKDIR="+job.workdir, "TASK_AGENT_WORKER_ALLOW=write_file")
	assertRun(t, servetest.Command(t, append(settings, "TASK_AGENT_DISPATCH=push"), "serve", "--worker"), 1, "TASK_AGENT_DISPATCH=claim")
	server := servetest.Command(t, settings, "serve", "--worker")
	server.Stderr = log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	log.Wait(t, "dispatch=claim")
	session := client.New(regexp.MustCompile(`http://[\d.:]+`).FindString(log.String()), "").Session("sum")
	if _, err := session.Say(t.Context(), "Add them up"); err != nil {
		t.Fatal(err)
	}
	expectCompleted(t, session)
	job.expectReport("Total 0.3")
	if err := errors.Join(server.Process.Signal(os.Interrupt), server.Wait()); err != nil || len(job.model.Requests("act")) > 0 {
		t.Errorf("%v\n%s", err, log)
	}
}

func TestOperatorsCatalogueBindsARemoteWorker(t *testing.T) {
	job := newNotesJob(t)
	job.put("actions.yaml", "actions: [{name: write_file, risk: high}]")
	server := servetest.Start(t, append(job.settings, "TASK_AGENT_ACTIONS="+filepath.Join(job.workdir, "actions.yaml"))...)
	remote := server.Command(t, "worker", "--workdir", job.workdir, "--allow", "write_file")
	remote.Env = append(remote.Env, "TASK_AGENT_ACTIONS=")
	if err := remote.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = remote.Process.Kill(), remote.Wait() }()
	session := server.Client("").Session("notes")
	if _, err := session.Say(t.Context(), notesRequest); err != nil {
		t.Fatal(err)
	}
	for frame, err := range session.Chat(t.Context(), client.Cursor{}) {
		if err != nil {
			t.Fatal(err)
		}
		if message := frame.Message; message != nil && (message.Payload.Reason == chat.ReasonApproval || message.Payload.Outcome == chat.Completed) {
			break
		}
	}
	job.expectReport("")
}
