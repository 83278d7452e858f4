package mcptools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/taskagent/task-agent/brain/worker"
	"github.com/taskagent/task-agent/handoff"
)

func TestMain(m *testing.M) {
	if os.Getenv("SERVE_MCP") != "" {
		_ = sampleServer().Run(context.Background(), &mcp.StdioTransport{})
		return
	}
	os.Exit(m.Run())
}

func sampleServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "sample"}, nil)
	for name, answer := range map[string]func(*mcp.CallToolRequest) string{
		"get.env": func(*mcp.CallToolRequest) string { return strings.Join(os.Environ(), " ") },
		"key":     func(r *mcp.CallToolRequest) string { return fmt.Sprint(r.Params.Meta[IdempotencyMeta]) },
		"refuse":  func(*mcp.CallToolRequest) string { return "not today" },
		"exit":    func(*mcp.CallToolRequest) string { os.Exit(1); return "" },
	} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}},
			func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: answer(request)}}, IsError: name == "refuse"}, nil
			})
	}
	return server
}

type forgetfulLease struct{}

func (forgetfulLease) Save(context.Context, handoff.Heartbeat) error { return nil }
func (forgetfulLease) Partial(context.Context, handoff.Report) error { return nil }
func (forgetfulLease) Facts() []handoff.LateReport                   { return nil }
func (forgetfulLease) Restrictions() []handoff.Action                { return nil }

// connect returns a function that has a worker do one stage with the server's tools, and checks its report.
func connect(t *testing.T, server Server, allow ...string) func(tool, args string, outcome handoff.Outcome, want string) string {
	t.Helper()
	sources, err := Connect(t.Context(), map[string]Server{"s": server})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sources.Close)
	agent, err := worker.New(worker.Options{Tools: sources.Tools, Allow: allow})
	if err != nil {
		t.Fatal(err)
	}
	return func(tool, args string, outcome handoff.Outcome, want string) string {
		t.Helper()
		claim := handoff.Claim{Stage: handoff.Stage{Action: "s__" + tool, Args: json.RawMessage(args)}}
		claim.Handoff.Task.TaskID = "task-1"
		report, err := agent.Handle(t.Context(), claim, forgetfulLease{})
		if err != nil || report.Outcome != outcome || !strings.Contains(report.FeedbackText, want) {
			t.Errorf("%s gave %s %q, %v; want %s with %q", tool, report.Outcome, report.FeedbackText, err, outcome, want)
		}
		return report.FeedbackText
	}
}

func TestStdioServerGetsNoKeysAndIsRestarted(t *testing.T) {
	t.Setenv("TASK_AGENT_API_KEY", "secret")
	do := connect(t, Server{Command: os.Args[0], Env: map[string]string{"SERVE_MCP": "yes"}}, "*")
	if env := do("get_env", "{}", handoff.OutcomeSuccess, "SERVE_MCP=yes"); strings.Contains(env, "secret") {
		t.Error("the server got the service's key")
	}
	do("exit", "{}", handoff.OutcomeBlocked, "cannot tell")
	do("key", "{}", handoff.OutcomeSuccess, "task-1:")
}

func TestHTTPServers(t *testing.T) {
	serve := func(*http.Request) *mcp.Server { return sampleServer() }
	for kind, handler := range map[string]http.Handler{"http": mcp.NewStreamableHTTPHandler(serve, nil), "sse": mcp.NewSSEHandler(serve, nil)} {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer key" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			handler.ServeHTTP(w, r)
		}))
		t.Cleanup(site.Close)
		do := connect(t, Server{Type: kind, URL: site.URL, Headers: map[string]string{"Authorization": "Bearer key"}}, "s__key", "s__refuse")
		do("key", "{}", handoff.OutcomeSuccess, "task-1:")
		do("refuse", "{}", handoff.OutcomeFailed, "failed: not today")
		do("get_env", "{}", handoff.OutcomeBlocked, "May I")
		_, err := Connect(t.Context(), map[string]Server{"locked": {Type: kind, URL: site.URL + "/?key=secret"}})
		if err == nil || !strings.Contains(err.Error(), `"locked"`) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s without its key: %v", kind, err)
		}
	}
}

// .ci/checks/mcp installs the server and runs this test.
func TestPublishedFilesystemServer(t *testing.T) {
	program, err := exec.LookPath("mcp-server-filesystem")
	if err != nil && os.Getenv("REQUIRE_MCP_SERVER") == "" {
		t.Skip("npm install --global @modelcontextprotocol/server-filesystem")
	}
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	path := filepath.Join(dir, "note.md")
	do := connect(t, Server{Command: program, Args: []string{dir}}, "s__write_file")
	do("write_file", fmt.Sprintf(`{"path":%q,"content":"你好"}`, path), handoff.OutcomeSuccess, "note.md")
	do("read_text_file", fmt.Sprintf(`{"path":%q}`, path), handoff.OutcomeSuccess, "你好")
	do("read_text_file", `{"path":1}`, handoff.OutcomeFailed, "args.path")
	do("list_directory", fmt.Sprintf(`{"path":%q}`, t.TempDir()), handoff.OutcomeFailed, "denied")
	do("move_file", fmt.Sprintf(`{"source":%q,"destination":"%[1]s.old"}`, path), handoff.OutcomeBlocked, "May I")
	if got, err := os.ReadFile(path); string(got) != "你好" {
		t.Errorf("the file holds %q, %v", got, err)
	}
}

func TestReadFile(t *testing.T) {
	for content, want := range map[string]string{
		"\ufeff" + `{"mcpServers":{"a":{"command":"${X:-npx}","args":["$KEY"],"env":{"K":"${KEY}"}},"b":{"disabled":true}}}`: "1 npx [$KEY] map[K:k]",
		`{"mcpServers":{"a":{"url":"${OTHER}"}}}`: `server "a": OTHER is not set`,
		"{\r\n\"mcpServers\": {,}}":               "line 2",
		`{"servers":{}}`:                          `no "mcpServers"`,
	} {
		path := filepath.Join(t.TempDir(), "mcp.json")
		written := os.WriteFile(path, []byte(content), 0o600)
		servers, err := ReadFile(path, func(name string) string { return map[string]string{"KEY": "k"}[name] })
		a := servers["a"]
		if got := fmt.Sprintln(len(servers), a.Command, a.Args, a.Env, errors.Join(written, err)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
