package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/taskagent/task-agent/handoff"
)

const mcpInstructions = `These tools make you an action agent. Call claim to get a task, do it with your other tools, and call report. ` +
	`Call heartbeat before the lease runs out, and before any step that cannot be undone.`

// mcpArguments describes the tools' arguments, which are those of the HTTP routes, to a model.
var mcpArguments = map[string]string{
	"claim.worker":         "Your name, which operators see.",
	"claim.wait_ms":        "How long to wait for a task. Keep it below your client's timeout.",
	"claim.lease_ms":       "How long the task stays yours without a heartbeat: 30000 by default. Ask for more than your longest step takes.",
	"claim.actions":        "Take only stages that name one of these actions. An empty name stands for stages that name none.",
	"heartbeat.lease_id":   "From claim.",
	"heartbeat.progress":   "Any JSON. If you lose the task, the next attempt gets it.",
	"heartbeat.actions":    "What you have done since the last heartbeat.",
	"report.lease_id":      "From claim.",
	"report.outcome":       "partial keeps the lease, and the others end it. blocked asks the user, and the task is offered again with the reply.",
	"report.feedback_text": "What happened or, with blocked, the question for the user.",
	"report.output":        "Any JSON, for the stages that follow.",
	"report.approval":      "With blocked, the exact call that the user must approve.",
}

type (
	leasedHeartbeat struct {
		LeaseID string `json:"lease_id"`
		handoff.Heartbeat
	}
	leasedReport struct {
		LeaseID string `json:"lease_id"`
		handoff.Report
	}
	claimResult struct {
		Claim *handoff.Claim `json:"claim"`
	}
)

// requestKey holds the HTTP request's context, whose end the SDK passes on only under its newest protocol version.
type requestKey struct{}

// serveMCP keeps no MCP session, so that any node serves any call.
func (s *Server) serveMCP() endpoint {
	handler := sync.OnceValue(func() http.Handler {
		server := s.mcpServer()
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
			Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxBodyBytes,
			// The gate checks Host and Origin. The SDK's check would also refuse a keyed server behind a local proxy.
			DisableLocalhostProtection: true,
		})
	})
	return speaks(mediaJSON, func(c *call) error {
		handler().ServeHTTP(c.Response(), c.Request().WithContext(context.WithValue(c.ctx(), requestKey{}, c.ctx())))
		return nil
	})
}

func (s *Server) mcpServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "task-agent", Version: cmp.Or(s.options.Version, "unknown")},
		&mcp.ServerOptions{Instructions: mcpInstructions})
	server.AddTool(mcpTool(s, "claim",
		"Take the next task. claim is null if none came. Otherwise handoff.task has the goal and constraints, and inputs the results of "+
			"earlier stages. If attempt is above 1, part of the work may be done already: check progress before you repeat anything.",
		func(ctx context.Context, request handoff.ClaimRequest) (claimResult, error) {
			ctx, release := s.untilDrained(ctx)
			defer release()
			claim, err := s.service.Claim(ctx, request)
			return claimResult{claim}, err
		}))
	server.AddTool(mcpTool(s, "heartbeat",
		"Extend your lease. If cancelled is true, stop at once and report what you have done.",
		func(ctx context.Context, beat leasedHeartbeat) (handoff.Pulse, error) {
			return s.service.Heartbeat(ctx, beat.LeaseID, beat.Heartbeat)
		}))
	server.AddTool(mcpTool(s, "report",
		"Say how your task went, or ask the user something. The same report may be sent again.",
		func(ctx context.Context, report leasedReport) (done, error) {
			return finish(s.service.Report(ctx, report.LeaseID, report.Report))
		}))
	return server
}

// mcpTool reads arguments and words refusals as the HTTP routes do. A refusal is a result, so that the model sees it.
func mcpTool[In, Out any](s *Server, name, description string, handle func(context.Context, In) (Out, error)) (*mcp.Tool, mcp.ToolHandler) {
	known := newSchemaSet().known
	raw, outcome := reflect.TypeFor[json.RawMessage](), reflect.TypeFor[handoff.Outcome]()
	schema, err := jsonschema.For[In](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{raw: known[raw], outcome: known[outcome]}})
	if err != nil {
		panic(fmt.Errorf("describe the tool %s: %w", name, err))
	}
	for field, property := range schema.Properties {
		property.Description = mcpArguments[name+"."+field]
	}
	run := func(ctx context.Context, arguments []byte) (out Out, err error) {
		defer s.recoverInto(&err)
		var in In
		if err := decode("arguments", arguments, &in); err != nil {
			return out, err
		}
		if request, ok := ctx.Value(requestKey{}).(context.Context); ok {
			ctx = request
		}
		return handle(ctx, in)
	}
	return &mcp.Tool{Name: name, Description: description, InputSchema: schema},
		func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var reply any
			reply, refused := run(ctx, request.Params.Arguments)
			if refused != nil {
				reply = errorReply{s.refusal(refused)}
			}
			encoded, err := json.Marshal(reply)
			return &mcp.CallToolResult{
				IsError: refused != nil, StructuredContent: json.RawMessage(encoded), Content: []mcp.Content{&mcp.TextContent{Text: string(encoded)}},
			}, err
		}
}
