// Package mcptools gives a worker the tools of Model Context Protocol servers.
package mcptools

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/taskagent/task-agent/brain/worker"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/validate"
)

const (
	// startTimeout leaves npx or uvx time to install a server.
	startTimeout = 2 * time.Minute
	maxNameBytes = 64
	// IdempotencyMeta is the field of a call's _meta that holds its idempotency key.
	IdempotencyMeta = "task-agent/idempotency-key"
)

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// Sources are connected servers.
type Sources struct {
	// Tools are named server__tool. One has side effects unless its server marks it read-only.
	Tools []worker.Tool

	connections []*connection
}

// Connect starts the servers and lists their tools. A server that goes away later is started again by the next call.
func Connect(ctx context.Context, servers map[string]Server) (*Sources, error) {
	names := slices.Sorted(maps.Keys(servers))
	sources, tools, errs := &Sources{}, make([][]worker.Tool, len(names)), make([]error, len(names))
	var starting sync.WaitGroup
	for i, name := range names {
		c := &connection{name: name, server: servers[name]}
		sources.connections = append(sources.connections, c)
		starting.Go(func() {
			if tools[i], errs[i] = c.tools(ctx); errs[i] != nil {
				errs[i] = fmt.Errorf("MCP server %q: %w", name, withoutURL(errs[i]))
			}
		})
	}
	starting.Wait()
	if err := errors.Join(errs...); err != nil {
		sources.Close()
		return nil, err
	}
	sources.Tools = slices.Concat(tools...)
	return sources, nil
}

// Close ends the servers' sessions and processes.
func (s *Sources) Close() {
	var closing sync.WaitGroup
	for _, c := range s.connections {
		closing.Go(func() { c.drop(nil) })
	}
	closing.Wait()
}

type connection struct {
	name   string
	server Server

	mutex   sync.Mutex
	session *mcp.ClientSession
	// release ends the context that session's transport lives in.
	release context.CancelFunc
}

func (c *connection) connect(ctx context.Context) (*mcp.ClientSession, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.session != nil {
		return c.session, nil
	}
	transport, err := c.server.transport()
	if err != nil {
		return nil, err
	}
	life, release := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, release)()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "task-agent", Version: "1"}, nil).Connect(life, transport, nil)
	if err != nil {
		release()
		return nil, err
	}
	c.session, c.release = session, release
	go func() {
		_ = session.Wait()
		c.drop(session)
	}()
	return session, nil
}

// drop closes session if it is still the current one. Nil means whichever is.
func (c *connection) drop(session *mcp.ClientSession) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.session != nil && (session == nil || session == c.session) {
		_ = c.session.Close() // How a server exits changes nothing.
		c.release()
		c.session = nil
	}
}

func (c *connection) tools(ctx context.Context) ([]worker.Tool, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	session, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	var tools []worker.Tool
	for listed, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		schema, err := json.Marshal(listed.InputSchema)
		action := handoff.Action{
			Name: toolName(c.name, listed.Name), Description: listed.Description, Args: schema,
			SideEffects: listed.Annotations == nil || !listed.Annotations.ReadOnlyHint,
		}
		if err != nil || validate.Schema(schema) != nil {
			// Such as a pattern with lookahead. The server checks the arguments, and the model still reads of them.
			action.Description += " Its arguments: " + string(schema)
			action.Args = json.RawMessage(`{"type":"object"}`)
		}
		tools = append(tools, worker.Tool{Action: action, Run: func(ctx context.Context, args json.RawMessage) (any, error) {
			return c.call(ctx, listed.Name, args)
		}})
	}
	return tools, nil
}

// toolName fits the names that model providers accept.
func toolName(server, tool string) string {
	name := notInNames.ReplaceAllString(server+"__"+tool, "_")
	if len(name) <= maxNameBytes && !strings.ContainsFunc(server+tool, func(r rune) bool { return r > '~' }) {
		return name
	}
	return fmt.Sprintf("%.55s_%.4x", name, sha256.Sum256([]byte(server+"\x00"+tool)))
}

type text struct {
	Content string `json:"content"`
}

func (t text) String() string { return t.Content }

func (c *connection) call(ctx context.Context, tool string, args json.RawMessage) (any, error) {
	session, err := c.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("MCP server %q: %w", c.name, withoutURL(err))
	}
	meta := mcp.Meta{IdempotencyMeta: worker.InvocationOf(ctx).IdempotencyKey}
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args, Meta: meta})
	refusal, answered := errors.AsType[*jsonrpc.Error](err)
	if answered && refusal.Code == jsonrpc.CodeInvalidParams {
		return nil, worker.Errorf(worker.BadArguments, "%s", refusal.Message)
	}
	if err != nil && !answered && ctx.Err() == nil {
		c.drop(session)
	}
	if err != nil {
		return nil, fmt.Errorf("MCP server %q: %w (%w)", c.name, withoutURL(err), worker.ErrOutcomeUnknown)
	}
	switch {
	case result.IsError:
		return nil, errors.New(textOf(result.Content))
	case result.StructuredContent != nil:
		return result.StructuredContent, nil
	}
	return text{textOf(result.Content)}, nil
}

func textOf(content []mcp.Content) string {
	parts := make([]string, len(content))
	for i, part := range content {
		parts[i] = "[content that is not text]"
		switch part := part.(type) {
		case *mcp.TextContent:
			parts[i] = part.Text
		case *mcp.ResourceLink:
			parts[i] = part.URI
		case *mcp.EmbeddedResource:
			if part.Resource != nil && part.Resource.Text != "" {
				parts[i] = part.Resource.Text
			}
		}
	}
	return strings.Join(parts, "\n")
}

var urlInText = regexp.MustCompile(`https?://[^\s"]+`)

// withoutURL leaves only the host of any address in err, since hosted servers put keys in their paths and queries.
func withoutURL(err error) error {
	return errors.New(urlInText.ReplaceAllStringFunc(err.Error(), func(address string) string {
		if parsed, err := url.Parse(address); err == nil {
			return parsed.Host
		}
		return "the server"
	}))
}
