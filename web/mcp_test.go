package web

import (
	"context"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/internal/servetest"
	"github.com/taskagent/task-agent/internal/testmodel"
)

type bearer string

func (key bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}

func (n node) mcp(key string) (*mcp.ClientSession, error) {
	transport := &mcp.StreamableClientTransport{Endpoint: "http://" + n.addr + "/mcp", HTTPClient: &http.Client{Transport: bearer(key)}}
	return mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(n.ctx, transport, nil)
}

func TestAnMCPAgentWorksForTheBinary(t *testing.T) {
	model := testmodel.Start(t).
		On("acknowledge", testmodel.Say("NONE")).
		On("think", testmodel.Say(`<intent>{"relation":"new","summary":"Tidy","deep":true}</intent>`)).
		On("deep", testmodel.Say(`<stage_task>{"goal":"Desk"}</stage_task><stage_task>{"goal":"Floor"}</stage_task><final_summary>Two.</final_summary>`))
	server := servetest.Start(t, "TASK_AGENT_MODEL_BASE_URL="+model.URL, "TASK_AGENT_API_KEY="+operatorKey, "TASK_AGENT_WORKER_KEY="+workerKey)
	ctx, release := context.WithTimeout(t.Context(), patience)
	defer release()
	n := node{t: t, ctx: ctx, addr: strings.TrimPrefix(server.URL, "http://"), client: http.DefaultClient, header: http.Header{}}.as(operatorKey)

	if _, err := n.mcp(n.token("demo")); err == nil {
		t.Error("a session token reached MCP")
	}
	agent := must(n.mcp(workerKey))
	defer agent.Close()
	tools := must(agent.ListTools(ctx, nil)).Tools
	if len(tools) != 3 {
		t.Fatalf("got %d tools", len(tools))
	}
	for _, tool := range tools {
		for name, property := range tool.InputSchema.(object)["properties"].(object) {
			if described, _ := property.(object); described["description"] == nil {
				t.Errorf("%s.%s has no description", tool.Name, name)
			}
		}
	}
	// expect calls a tool, and checks one field of its result.
	expect := func(tool string, arguments object, path, want string) gjson.Result {
		t.Helper()
		result := must(agent.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments}))
		got := gjson.Parse(result.Content[0].(*mcp.TextContent).Text)
		if got.Get(path).Raw != want || result.IsError != strings.HasPrefix(path, "error") || result.StructuredContent == nil {
			t.Fatalf("%s gave %s, want %s = %s", tool, got.Raw, path, want)
		}
		return got
	}
	expect("claim", object{"worker": "mcp"}, "claim", "null")
	expect("claim", object{"worker": "mcp", "wait": 1}, "error.message", `"wait: unknown field"`)
	expect("heartbeat", object{"lease_id": "none"}, "error.code", `"lease_lost"`)

	n.want(202, "POST", demo+"/windows", window(said("tidy")))
	waiting := object{"worker": "mcp", "wait_ms": 60_000, "lease_ms": 600_000}
	lease := expect("claim", waiting, "claim.handoff.task.goal", `"Desk"`).Get("claim.lease_id").Str
	expect("heartbeat", object{"lease_id": lease, "progress": object{"drawers": 1}}, "cancelled", "false")
	expect("report", object{"lease_id": lease, "outcome": "fine", "feedback_text": "ok"}, "error.code", `"invalid_request"`)
	expect("report", object{"lease_id": lease, "outcome": "success", "feedback_text": "ok", "output": int64(1<<53 + 1)}, "@this", "{}")
	lease = expect("claim", waiting, "claim.inputs.0.output", "9007199254740993").Get("claim.lease_id").Str
	n.want(200, "POST", demo+"/cancel", "")
	expect("heartbeat", object{"lease_id": lease}, "cancelled", "true")
}

func TestAnMCPClaimEndsWhenItsCallerLeaves(t *testing.T) {
	n := start(t)
	const body = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"claim","arguments":{"worker":"gone","wait_ms":300000}}}`
	request := must(http.NewRequest(http.MethodPost, "http://"+n.addr+"/mcp", strings.NewReader(body)))
	request.Header = http.Header{"Content-Type": {mediaJSON}, "Accept": {mediaJSON + ", " + mediaEvents}}
	conn := n.raw("")
	if err := request.Write(conn); err != nil {
		t.Fatal(err)
	}
	n.eventually("the claim wait", claimIsWaiting)
	_ = conn.Close()
	n.eventually("the claim end", func() bool { return !claimIsWaiting() })
}

func claimIsWaiting() bool {
	stacks := make([]byte, 8<<20)
	return strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "session.(*Service).Claim(")
}
