// Package web serves a session.Service over HTTP, WebSocket and SSE.
package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/taskagent/task-agent/brain/session"
)

const (
	defaultMaxConnections = 20_000
	defaultTokenTTL       = time.Hour
	// defaultKeepAlive is well inside the minute of silence that proxies commonly allow.
	defaultKeepAlive = 20 * time.Second

	maxHeaderBytes = 32 << 10
	headerTimeout  = 10 * time.Second
	// transferTimeout bounds the reading of a whole request, and the writing of a reply that is not a stream.
	transferTimeout = 30 * time.Second
	idleTimeout     = 2 * time.Minute
)

// Options configure a Server. The zero value serves loopback with no keys.
type Options struct {
	// Addr is where the caller means to listen. Without an APIKey it must be on loopback.
	Addr string
	// APIKey is the operator's bearer key, and WorkerKey that of action agents.
	APIKey, WorkerKey string
	// AllowedOrigins are the other sites whose pages may call the server, such as "https://app.example.com".
	// With an APIKey, "*" allows all.
	AllowedOrigins []string
	// MaxConnections bounds the connections that Serve keeps, streams included. The default is 20,000.
	MaxConnections int
	// TokenTTL is the life of a session token. The default is an hour.
	TokenTTL time.Duration
	Version  string
	// Metrics, if set, serves /metrics to the operator. Console, if set, serves / and /assets/* to all.
	Metrics, Console http.Handler
	Logger           *slog.Logger
}

// Server is the network face of a service.
type Server struct {
	service   *session.Service
	options   Options
	log       *slog.Logger
	keys      *keyring
	origins   origins
	router    *echo.Echo
	http      *http.Server
	admission admission
	sockets   socketSet
	keepAlive time.Duration
	openAPI   func() ([]byte, error)

	// draining ends when Shutdown begins.
	draining context.Context
	drain    context.CancelFunc
}

// New returns a server for the service, which the caller closes after Shutdown.
func New(service *session.Service, options Options) (*Server, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	allowed, err := parseOrigins(options.AllowedOrigins, options.APIKey != "")
	if err != nil {
		return nil, err
	}
	s := &Server{
		service:   service,
		options:   options,
		log:       cmp.Or(options.Logger, slog.Default()),
		keys:      newKeyring(options.APIKey, options.WorkerKey, cmp.Or(options.TokenTTL, defaultTokenTTL)),
		origins:   allowed,
		router:    echo.New(),
		admission: admission{limit: int64(cmp.Or(options.MaxConnections, defaultMaxConnections))},
		keepAlive: defaultKeepAlive,
	}
	if options.APIKey == "" && options.WorkerKey != "" {
		s.log.Warn("the worker key has no effect without TASK_AGENT_API_KEY: every local caller is the operator")
	}
	s.draining, s.drain = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler:           s,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       transferTimeout,
		IdleTimeout:       idleTimeout,
		ConnContext:       s.admission.admit,
		ConnState:         s.admission.track,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	s.http.RegisterOnShutdown(s.admission.closeUnused)

	routes := s.routes()
	s.openAPI = sync.OnceValues(func() ([]byte, error) { return describe(routes) })
	s.router.HTTPErrorHandler = s.writeError
	s.router.Pre(s.gate)
	for _, r := range routes {
		s.mount(r)
	}
	if options.Console != nil {
		s.router.Match([]string{http.MethodGet, http.MethodHead}, "/assets/*", echo.WrapHandler(options.Console))
	}
	return s, nil
}

func (o Options) check() error {
	switch {
	case o.APIKey != "" && o.APIKey == o.WorkerKey:
		return errors.New("TASK_AGENT_WORKER_KEY equals TASK_AGENT_API_KEY, which would make every worker an operator")
	case o.MaxConnections < 0:
		return errors.New("the connection limit must not be negative")
	case o.TokenTTL != 0 && o.TokenTTL < time.Second:
		return errors.New("the life of a session token must be at least a second")
	case o.Addr == "":
		return nil
	}
	return o.checkAddr(o.Addr)
}

func (o Options) checkAddr(addr string) error {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return fmt.Errorf("listen address %q is not host:port", addr)
	}
	if o.APIKey == "" && !isLoopback(host) {
		return fmt.Errorf("other machines can reach %s: set TASK_AGENT_API_KEY, or listen on 127.0.0.1", addr)
	}
	return nil
}

// ServeHTTP answers one request. Under another http.Server, connection limits and read timeouts are that server's.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.router.ServeHTTP(w, r) }

// Serve answers connections until Shutdown, and then returns nil. It closes the listener.
func (s *Server) Serve(listener net.Listener) error {
	if addr, ok := listener.Addr().(*net.TCPAddr); ok {
		if err := s.options.checkAddr(addr.String()); err != nil {
			return errors.Join(err, listener.Close())
		}
	}
	if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Shutdown stops listening, ends event streams and waiting claims, closes WebSockets with code 1012, and waits for
// the requests in progress. When ctx ends it cuts what is left.
func (s *Server) Shutdown(ctx context.Context) error {
	s.drain()
	closed := s.sockets.closeAll()
	err := s.http.Shutdown(ctx)
	if err == nil {
		select {
		case <-closed:
			return nil
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	s.sockets.dropAll()
	return errors.Join(err, s.http.Close())
}

// untilDrained returns a context for work that waits, and that Shutdown should therefore end.
func (s *Server) untilDrained(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	stop := context.AfterFunc(s.draining, cancel)
	return ctx, func() { stop(); cancel() }
}
