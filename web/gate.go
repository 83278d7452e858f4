package web

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/taskagent/task-agent/blackboard"
)

const anyOrigin = "*"

// origins holds the allowed origins as browsers spell them.
type origins map[string]bool

func parseOrigins(list []string, keyed bool) (origins, error) {
	allowed := origins{}
	for _, origin := range list {
		if origin == anyOrigin {
			if !keyed {
				return nil, fmt.Errorf("allowed origin %q would let any site act as the operator: set TASK_AGENT_API_KEY", origin)
			}
			allowed[anyOrigin] = true
			continue
		}
		parsed, err := url.Parse(strings.ToLower(origin))
		if err != nil || parsed.Scheme == "" || parsed.Host == "" || strings.Trim(parsed.Path, "/") != "" || strings.Contains(origin, "*") {
			return nil, fmt.Errorf("allowed origin %q is not like https://app.example.com", origin)
		}
		defaultPort := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]
		allowed[parsed.Scheme+"://"+strings.TrimSuffix(parsed.Host, defaultPort)] = true
	}
	return allowed, nil
}

func (o origins) allow(origin, host string) bool {
	_, originHost, _ := strings.Cut(origin, "://")
	return o[anyOrigin] || o[origin] || (originHost != "" && strings.EqualFold(originHost, host))
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && addr.IsLoopback())
}

// gate runs before routing, and refuses what no route may see.
func (s *Server) gate(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) (err error) {
		defer s.recoverInto(&err)
		r, header := c.Request(), c.Response().Header()
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		header.Set("Vary", "Origin")

		// With no key, the Host is all that tells a local caller from a page whose name was rebound to loopback.
		if s.options.APIKey == "" && !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
			return blackboard.Refuse(blackboard.CodeForbidden, "Host: only localhost is served until TASK_AGENT_API_KEY is set")
		}
		origin := r.Header.Get("Origin")
		if origin != "" {
			if !s.origins.allow(origin, r.Host) {
				return blackboard.Refuse(blackboard.CodeForbidden, "Origin: %.100q is not among the allowed origins", origin)
			}
			header.Set("Access-Control-Allow-Origin", origin)
			header.Set("Access-Control-Expose-Headers", "*")
		}
		if overLimit(r) {
			header.Set("Connection", "close")
			// A full node is alive, and restarting it would help nobody.
			if r.URL.Path != livenessPath {
				return unavailable("this node is at its limit of %d connections", s.admission.limit)
			}
		}
		if origin != "" && r.Method == http.MethodOptions {
			header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE")
			header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
			header.Set("Access-Control-Max-Age", "600")
			return c.NoContent(http.StatusNoContent)
		}
		return next(c)
	}
}

func unavailable(format string, args ...any) *blackboard.Error {
	refusal := blackboard.Refuse(blackboard.CodeUnavailable, format, args...)
	refusal.RetryAfter = time.Second
	return refusal
}
