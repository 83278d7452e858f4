package mcptools

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/taskagent/task-agent/internal/textfile"
)

// Server is an entry of an mcpServers file. It has a Command or a URL.
type Server struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	Cwd     string            `json:"cwd"`

	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	// Type is "sse" for a server on the older HTTP transport.
	Type string `json:"type"`

	Disabled bool `json:"disabled"`
}

// inherited is all of the environment that a server's process gets unasked. The service's keys are not in it.
var inherited = strings.Fields(`HOME LANG LOGNAME PATH SHELL TERM TMPDIR TZ USER
	APPDATA LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE`)

var variable = regexp.MustCompile(`\$\{(?:env:)?(\w+)(:-[^}]*)?\}`)

// ReadFile returns the enabled servers of an mcpServers file, with ${NAME} and ${NAME:-default} filled in by getenv.
func ReadFile(path string, getenv func(string) string) (map[string]Server, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	var file struct {
		Servers map[string]Server `json:"mcpServers"`
	}
	err = json.Unmarshal([]byte(text), &file)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", 1+strings.Count(text[:syntax.Offset], "\n"), err)
	}
	if err == nil && file.Servers == nil {
		err = errors.New(`it has no "mcpServers" object`)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for name, server := range file.Servers {
		if server.Disabled {
			delete(file.Servers, name)
			continue
		}
		if err := server.expand(getenv); err != nil {
			return nil, fmt.Errorf("%s: server %q: %w", path, name, err)
		}
		file.Servers[name] = server
	}
	return file.Servers, nil
}

func (s *Server) expand(getenv func(string) string) (err error) {
	fill := func(text string) string {
		return variable.ReplaceAllStringFunc(text, func(reference string) string {
			match := variable.FindStringSubmatch(reference)
			if getenv(match[1]) == "" && match[2] == "" {
				err = fmt.Errorf("%s is not set", match[1])
			}
			return cmp.Or(getenv(match[1]), strings.TrimPrefix(match[2], ":-"))
		})
	}
	s.Command, s.Cwd, s.URL = fill(s.Command), fill(s.Cwd), fill(s.URL)
	for i, arg := range s.Args {
		s.Args[i] = fill(arg)
	}
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for name, value := range values {
			values[name] = fill(value)
		}
	}
	return err
}

func (s Server) transport() (mcp.Transport, error) {
	if (s.Command == "") == (s.URL == "") {
		return nil, errors.New(`give either "command" or "url"`)
	}
	if s.Command != "" {
		command := exec.Command(s.Command, s.Args...) //nolint:noctx // The transport ends the process, gently.
		command.Dir, command.Env, command.Stderr = s.Cwd, []string{}, os.Stderr
		for _, name := range inherited {
			if value, set := os.LookupEnv(name); set {
				command.Env = append(command.Env, name+"="+value)
			}
		}
		for name, value := range s.Env {
			command.Env = append(command.Env, name+"="+value)
		}
		return &mcp.CommandTransport{Command: command}, nil
	}
	client := &http.Client{Transport: withHeaders(s.Headers), CheckRedirect: sameOrigin}
	if s.Type == "sse" {
		return &mcp.SSEClientTransport{Endpoint: s.URL, HTTPClient: client}, nil
	}
	return &mcp.StreamableClientTransport{Endpoint: s.URL, HTTPClient: client, DisableStandaloneSSE: true}, nil
}

// sameOrigin keeps a server's headers, which hold its key, from going to another.
func sameOrigin(next *http.Request, earlier []*http.Request) error {
	if first := earlier[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme || len(earlier) > 5 {
		return http.ErrUseLastResponse
	}
	return nil
}

type withHeaders map[string]string

func (headers withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}
