package tracing_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/internal/servetest"
	"github.com/taskagent/task-agent/internal/testmodel"
	"github.com/taskagent/task-agent/web/client"
)

func awaitPlan(t *testing.T, session *client.Session) {
	t.Helper()
	for frame, err := range session.Chat(t.Context(), client.Cursor{}) {
		if check(t, err); frame.Message != nil && frame.Message.Payload.Outcome == chat.Planned {
			break
		}
	}
	// A run outlasts its summary, and a stop before its end would leave its span to the next node.
	for deadline := time.Now().Add(patience); must(session.Board(t.Context())).Processing.Phase != blackboard.PhaseIdle; {
		if time.Now().After(deadline) {
			t.Fatal("the session stayed busy")
		}
	}
}

func TestServeReadsDotenvAndFlushesBothDestinationsAtExit(t *testing.T) {
	langfuse, collector := newReceiver(t), newReceiver(t)
	spare := servetest.Start(t)
	spare.Stop()
	serve := servetest.Command(t, []string{"TASK_AGENT_ADDR=" + strings.TrimPrefix(spare.URL, "http://")}, "serve")
	check(t, os.WriteFile(filepath.Join(serve.Dir, ".env"), []byte(strings.Join([]string{
		"LANGFUSE_PUBLIC_KEY=pk", "LANGFUSE_SECRET_KEY=sk", "LANGFUSE_HOST=" + langfuse.URL,
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "OTEL_EXPORTER_OTLP_HEADERS=x-team=blue%20sky",
		"OTEL_SERVICE_NAME=butler", "OTEL_BSP_SCHEDULE_DELAY=3600000",
	}, "\r\n")), 0o600))
	check(t, serve.Start())
	defer time.AfterFunc(patience, func() { _ = serve.Process.Kill() }).Stop()
	session := client.New(spare.URL, "").Session("demo")
	must(session.Say(t.Context(), request))
	awaitPlan(t, session)
	check(t, serve.Process.Signal(syscall.SIGTERM))
	check(t, serve.Wait())

	for _, r := range []*receiver{langfuse, collector} {
		r.assertTrees(t, 1)
		if name := r.one(t, root).attributes["service.name"]; name != "butler" {
			t.Errorf("the service is named %q", name)
		}
	}
	toCollector, toLangfuse := collector.requests[0], langfuse.requests[0]
	if toCollector.URL.Path != "/v1/traces" || toCollector.Header.Get("X-Team") != "blue sky" ||
		toCollector.Header.Get("Authorization") != "" || toLangfuse.Header.Get("X-Team") != "" {
		t.Errorf("the collector got %v, and Langfuse %v", toCollector.Header, toLangfuse.Header)
	}
}

func TestATraceKeepsItsRootThroughACrash(t *testing.T) {
	r, gate := newReceiver(t), testmodel.NewGate()
	provider := scripted(t, testmodel.Say(firstStage+secondStage).HoldAfter("</stage_task>", gate), testmodel.Say(firstStage+secondStage))
	server := servetest.Start(t, "TASK_AGENT_MODEL_BASE_URL="+provider.URL, "OTEL_EXPORTER_OTLP_ENDPOINT="+r.URL, "OTEL_BSP_SCHEDULE_DELAY=1")
	session := server.Client("").Session("demo")
	must(session.Say(t.Context(), request))
	r.await(t, build, 1)
	r.await(t, fast, 2)
	server.Restart()
	awaitPlan(t, session)
	server.Stop()

	r.assertTrees(t, 1)
	assertHolds(t, r.one(t, root).attributes[observation+"input"], request)
	if runs := r.named(deep); len(runs) != 2 || !runs[0].failed || runs[1].failed {
		t.Errorf("got %+v", runs)
	}
}

func TestServeCountsConnectionsAndExitsPastAHungCollector(t *testing.T) {
	server := servetest.Start(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+newSink(t).URL, "OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_EXPORT_TIMEOUT=3600000")
	must(server.Client("").Session("demo").Say(t.Context(), request))
	stream := must(http.Get(server.URL + "/v1/sessions/demo/chat"))
	defer stream.Body.Close()
	socket, _, err := websocket.Dial(t.Context(), server.URL+"/v1/sessions/demo/ws", nil)
	check(t, err)
	_, _, err = socket.Read(t.Context())
	check(t, err)

	reply := must(http.Get(server.URL + "/metrics"))
	defer reply.Body.Close()
	assertSamples(t, string(must(io.ReadAll(reply.Body))), `connections{kind="sse"} 1`, `connections{kind="websocket"} 1`, "windows_total 1")
	check(t, socket.CloseNow())
	server.Stop()
	assertHolds(t, server.Log.String(), "gave up on the last spans")
}
