package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/internal/servetest"
	"github.com/taskagent/task-agent/internal/testmodel"
)

const (
	notesRequest = "read these three notes and write a summary to report.md"
	notesSummary = "# Summary\n- Ship on Friday\n- 预算已批准\n- Hire a tester\n"
)

// notesJob is a work folder with three notes, and a model that plans and does notesRequest from what it is shown.
type notesJob struct {
	t        *testing.T
	model    *testmodel.Server
	workdir  string
	settings []string
}

func newNotesJob(t *testing.T) *notesJob {
	t.Helper()
	job := &notesJob{t: t, model: testmodel.Start(t), workdir: t.TempDir()}
	job.settings = []string{"TASK_AGENT_MODEL_BASE_URL=" + job.model.URL, "TASK_AGENT_DATA_DIR=" + t.TempDir(), "TASK_AGENT_WORKER_LEASE=3s"}
	var reads testmodel.Reply
	for i, note := range []string{"NOTE Ship on Friday", "\ufeffNOTE 预算已批准\r\n", "NOTE Hire a tester\n"} {
		job.put(fmt.Sprint(i, ".md"), note)
		reads.ToolCalls = append(reads.ToolCalls, testmodel.ToolCall{Name: "read_file", Arguments: fmt.Sprintf(`{"path":"%d.md"}`, i)})
	}
	job.model.On("acknowledge", testmodel.Say("NONE")).
		On("think", testmodel.Say(`<intent>{"relation":"new","summary":"Summarise the notes","deep":true}</intent>`)).
		On("deep", testmodel.Say(`<stage_task>{"goal":"Summarise the notes in report.md"}</stage_task><final_summary>I will.</final_summary>`)).
		On("verify", testmodel.Say("VERDICT: PASS")).
		On("report", testmodel.Say("The summary is in report.md.")).
		Handle("act", func(request *testmodel.Request) testmodel.Reply {
			switch last := request.Last(); {
			case strings.Contains(last, `"goal"`):
				return testmodel.Call("list_files", "{}")
			case strings.Contains(last, `"files"`):
				return reads
			case strings.Contains(last, "NOTE"):
				summary := "# Summary\n"
				for _, note := range regexp.MustCompile(`NOTE ([^"\\]+)`).FindAllStringSubmatch(request.Prompt(), -1) {
					summary += "- " + note[1] + "\n"
				}
				return testmodel.Call("write_file", fmt.Sprintf(`{"path":"report.md","content":%q}`, summary))
			}
			return testmodel.Say("Wrote report.md.")
		})
	return job
}

func (j *notesJob) put(name, content string) {
	j.t.Helper()
	if err := os.WriteFile(filepath.Join(j.workdir, name), []byte(content), 0o600); err != nil {
		j.t.Fatal(err)
	}
}

func (j *notesJob) expectReport(want string) {
	j.t.Helper()
	if got, _ := os.ReadFile(filepath.Join(j.workdir, "report.md")); string(got) != want {
		j.t.Fatalf("report.md holds %q, want %q", got, want)
	}
}

func (j *notesJob) run(args ...string) *exec.Cmd {
	return servetest.Command(j.t, j.settings, append([]string{"run"}, args...)...)
}

// expectRun checks a command's status, all of its result and a part of its progress, and returns the run's id.
func expectRun(t *testing.T, command *exec.Cmd, status int, result, progress string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	if command.ProcessState.ExitCode() != status || !regexp.MustCompile(`^(?s:`+result+`)$`).MatchString(stdout.String()) || !strings.Contains(stderr.String(), progress) {
		t.Fatalf("%v\n%s\n%s\nwant status %d, the result %q and %q", err, &stdout, &stderr, status, result, progress)
	}
	return runID(stderr.String())
}

func runID(progress string) string {
	return regexp.MustCompile(`\d{8}-\d{6}-\w{4}`).FindString(progress)
}

func TestRunWritesTheReport(t *testing.T) {
	job := newNotesJob(t)
	command := job.run("--workdir", job.workdir, "--allow", "write_file", "-")
	command.Stdin = strings.NewReader("\ufeff" + notesRequest + "\r\n")
	expectRun(t, command, 0, "The summary is in report.md.\n", `tool: read_file {"path":"2.md"}`)
	job.expectReport(notesSummary)
	assertHolds(t, job.model.Requests("think")[0].Prompt(), notesRequest)
}

func TestRunWithNobodyToAskWaitsForApproval(t *testing.T) {
	job := newNotesJob(t)
	id := expectRun(t, job.run("--workdir", job.workdir, notesRequest), exitWaiting, "", "--allow write_file")
	expectRun(t, job.run("--resume", id), exitWaiting, "", `call: write_file {"content":"# Summary`)
	job.expectReport("")
	expectRun(t, job.run("--resume", id, "--approve"), 0, ".*report.md.\n", "")
	job.expectReport(notesSummary)
}

func TestRunAsksOnATerminal(t *testing.T) {
	python, err := exec.LookPath("python3")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("python3 is needed to make a terminal")
	}
	for reply, want := range map[string]string{"maybe\ny\n": notesSummary, "n\n": ""} {
		job, screen := newNotesJob(t), &servetest.Output{}
		command := job.run("--workdir", job.workdir, notesRequest)
		command.Path, command.Args = python, append([]string{python, "-c", "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) > 0)"}, command.Args...)
		command.Stdout, command.Stderr = screen, screen
		keyboard, _ := command.StdinPipe()
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		screen.Wait(t, "Approve? [y/n]")
		_, _ = keyboard.Write([]byte(reply))
		if err := command.Wait(); (err == nil) != (want != "") {
			t.Errorf("after %q: %v\n%s", reply, err, screen)
		}
		job.expectReport(want)
	}
}

func TestRunTakesAnAnswer(t *testing.T) {
	job := newNotesJob(t)
	job.model.On("act", testmodel.Call("ask_user", `{"text":"Which notes?"}`), testmodel.Say("Done."))
	id := expectRun(t, job.run(notesRequest), exitWaiting, "", "Which notes?")
	expectRun(t, job.run("--resume", id, "--answer", "The blue ones"), 0, ".+", "")
	if told := job.model.Requests("act")[1].Last(); !strings.Contains(told, "The blue ones") {
		t.Errorf("the model was told %s", told)
	}
}

// killAfterTheWrite kills a process while its result is being verified, and edits the report as a person might.
func (j *notesJob) killAfterTheWrite(command *exec.Cmd) (output string) {
	j.t.Helper()
	gate, log := testmodel.NewGate(), &servetest.Output{}
	defer gate.Open()
	j.model.On("verify", testmodel.Say("VERDICT: PASS").HoldAfter("", gate))
	command.Stderr = log
	if err := command.Start(); err != nil {
		j.t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	select {
	case <-gate.Reached():
	case err := <-ended:
		j.t.Fatalf("%v\n%s", err, log)
	}
	_ = command.Process.Kill()
	if <-ended == nil {
		j.t.Fatalf("it ended before the kill\n%s", log)
	}
	j.expectReport(notesSummary)
	j.put("report.md", "edited")
	return log.String()
}

func TestKilledRunResumesWithoutWritingAgain(t *testing.T) {
	job := newNotesJob(t)
	id := runID(job.killAfterTheWrite(job.run("--workdir", job.workdir, "--allow", "write_file", notesRequest)))
	expectRun(t, job.run("--resume", id, "--allow", "write_file"), 0, ".*report.md.\n", "")
	job.expectReport("edited")
}

func TestRunSaysWhatItCannotDo(t *testing.T) {
	job := newNotesJob(t)
	job.model.On("think", testmodel.Fail(401, "wrong key"))
	expectRun(t, job.run(notesRequest), 1, "", "the request failed")
	job.settings = job.settings[1:]
	expectRun(t, job.run("calculate 17 * 23"), 0, ".*391.*", "No model is set")
	expectRun(t, job.run(notesRequest), 1, "", "cannot be done without a model")
	expectRun(t, job.run(), 1, "", "give a request")
	expectRun(t, job.run("--resume", "nothing"), 1, "", `no run "nothing"`)
}

func TestRunWithNoModelGivesUpAfterOneTry(t *testing.T) {
	for _, request := range []string{notesRequest, "Calculate 2 + 3, then read the notes"} {
		said := assertRun(t, servetest.Command(t, nil, "run", request), 1, "I can't finish this without a model", "the request failed")
		if strings.Count(said, "This step failed") != 1 {
			t.Errorf("a stage was tried again:\n%s", said)
		}
	}
}

func TestRunAsksOnceForAStageWithBoundArguments(t *testing.T) {
	job := newNotesJob(t)
	job.model.On("deep", testmodel.Say(`<stage_task>{"key":"read","goal":"Read","action":"read_file","args":{"path":"0.md"}}</stage_task>
		<stage_task>{"goal":"Copy","action":"write_file","args":{"path":"report.md","content":"${stages.read.output.content}"}}</stage_task>
		<final_summary>Two steps.</final_summary>`))
	id := expectRun(t, job.run("--workdir", job.workdir, "Copy the note"), exitWaiting, "", "--allow write_file")
	expectRun(t, job.run("--resume", id, "--approve"), 0, ".+", "NOTE Ship on Friday")
	job.expectReport("NOTE Ship on Friday")
}

func TestPlannerAndWorkerDrawOnKnowledge(t *testing.T) {
	job := newNotesJob(t)
	job.put("style.md", "# Summaries\nA summary of notes has <five> lines at most.")
	job.settings = append(job.settings, "TASK_AGENT_KNOWLEDGE_DIR="+job.workdir)
	job.model.On("act", testmodel.Call("search_knowledge", `{"query":"预算"}`), testmodel.Say("Done."))
	expectRun(t, job.run(notesRequest), 0, ".+", "tool: search_knowledge")
	assertHolds(t, job.model.Requests("deep")[0].Last(), `"style.md" under "Summaries"`, `has \u003cfive> lines`)
	assertHolds(t, job.model.Requests("act")[1].Last(), `"source":"1.md"`, "预算已批准")
}

func TestWhatThePlannerAskedReachesTheWorker(t *testing.T) {
	job := newNotesJob(t)
	job.model.On("deep", testmodel.Say(`<stage_task>{"key":"read","goal":"Read","action":"read_file","args":{"path":"none.md"}}</stage_task>
		<correction>{"strategy":"clarify","question":"Which note?"}</correction>
		<stage_task>{"goal":"Copy","action":"write_file","args":{"path":"report.md","content":"${stages.read.output.content}"}}</stage_task>
		<final_summary>Two steps.</final_summary>`))
	job.model.On("act", testmodel.Call("read_file", `{"path":"0.md"}`), testmodel.Say("Read it."))
	id := expectRun(t, job.run("--workdir", job.workdir, "Copy the note"), exitWaiting, "", "Which note?")
	expectRun(t, job.run("--resume", id, "--answer", "The first", "--allow", "write_file"), exitWaiting, "", "NOTE Ship on Friday")
	assertHolds(t, job.model.Requests("act")[0].Last(), `"question":"Which note?","answer":"The first"`, "no such file")
}

func TestRunInterruptedAtItsStartOffersNoResume(t *testing.T) {
	job, log := newNotesJob(t), &servetest.Output{}
	release := make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer slow.Close()
	defer close(release)
	job.put("mcp.json", fmt.Sprintf(`{"mcpServers":{"slow":{"url":%q}}}`, slow.URL))
	job.settings = append(job.settings, "TASK_AGENT_MCP_FILE="+filepath.Join(job.workdir, "mcp.json"))
	command := job.run(notesRequest)
	command.Stderr = log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	log.Wait(t, "Run ")
	_, _ = command.Process.Signal(os.Interrupt), command.Wait()
	if command.ProcessState.ExitCode() != exitInterrupted || !strings.Contains(log.String(), "nothing to resume") {
		t.Errorf("%v\n%s", command.ProcessState, log)
	}
}
