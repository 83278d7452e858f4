// Package testmodel is a scripted OpenAI-compatible model for tests and benchmarks.
//
//	server := testmodel.Start(t)
//	server.On("think", testmodel.Say(`<intent>{"relation":"noop"}</intent><reply>Hello.</reply>`))
//	client, err := model.New(model.Config{BaseURL: server.URL, Model: "test"})
package testmodel

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// Any stands for every purpose. Its script serves the purposes that have none.
const Any = ""

// Server is an http.Handler for chat completions and embeddings. Its zero value is ready, and its methods are safe
// for concurrent use. Set its fields before the first request.
type Server struct {
	// URL is the base URL, set by Start.
	URL string
	// Pace applies to the replies that have none.
	Pace Pace
	// Embed gives a text's vector. The default is WordVector.
	Embed func(text string) []float32
	// Forget keeps no record of requests, so that a long benchmark stays small.
	Forget bool

	mu       sync.Mutex
	scripts  map[string]func(*Request) Reply
	counts   map[string]int
	requests []*Request
	arrived  chan struct{}
}

// Start serves a new Server on loopback until the test ends.
func Start(t interface{ Cleanup(func()) }) *Server {
	server := &Server{}
	listener := httptest.NewServer(server)
	server.URL = listener.URL + "/v1"
	t.Cleanup(func() {
		// Close waits for requests, and a stalled or gated one ends only with its connection.
		_ = listener.Config.Close()
		listener.Close()
	})
	return server
}

// On answers the coming requests of a purpose with these replies in order, and then repeats the last.
func (s *Server) On(purpose string, first Reply, later ...Reply) *Server {
	var mu sync.Mutex
	next := first
	return s.Handle(purpose, func(*Request) Reply {
		mu.Lock()
		defer mu.Unlock()
		reply := next
		if len(later) > 0 {
			next, later = later[0], later[1:]
		}
		return reply
	})
}

// Handle answers the requests of a purpose with script, which may be called concurrently.
func (s *Server) Handle(purpose string, script func(*Request) Reply) *Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scripts == nil {
		s.scripts = map[string]func(*Request) Reply{}
	}
	s.scripts[purpose] = script
	return s
}

// Requests returns the requests of a purpose so far, oldest first.
func (s *Server) Requests(purpose string) []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r *Request) bool { return purpose != Any && r.Purpose != purpose })
}

// Wait returns the nth request of a purpose, counted from 1, once it has arrived.
func (s *Server) Wait(ctx context.Context, purpose string, n int) (*Request, error) {
	for {
		s.mu.Lock()
		if s.arrived == nil {
			s.arrived = make(chan struct{})
		}
		arrived := s.arrived
		s.mu.Unlock()
		if requests := s.Requests(purpose); len(requests) >= n {
			return requests[n-1], nil
		}
		select {
		case <-arrived:
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for %q request %d: %w", purpose, n, ctx.Err())
		}
	}
}

// record notes a request and returns its script, if it has one.
func (s *Server) record(request *Request) func(*Request) Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil {
		s.counts = map[string]int{}
	}
	s.counts[request.Purpose]++
	request.N = s.counts[request.Purpose]
	if !s.Forget {
		s.requests = append(s.requests, request)
	}
	if s.arrived != nil {
		close(s.arrived)
		s.arrived = nil
	}
	if script, ok := s.scripts[request.Purpose]; ok || request.Input != nil {
		return script
	}
	return s.scripts[Any]
}

// ServeHTTP answers a request. One that has no script is refused with 400, so that no client retries it.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	embeddings := strings.HasSuffix(r.URL.Path, "/embeddings")
	if r.Method != http.MethodPost || !embeddings && !strings.HasSuffix(r.URL.Path, "/chat/completions") {
		Fail(http.StatusNotFound, "no such route").refuse(w)
		return
	}
	request, err := readRequest(r)
	if err != nil {
		Fail(http.StatusBadRequest, err.Error()).refuse(w)
		return
	}
	defer close(request.done)
	var reply Reply
	if script := s.record(request); script != nil {
		reply = script(request)
	} else if !embeddings {
		reply = Fail(http.StatusBadRequest, fmt.Sprintf("no script for the purpose %q", request.Purpose))
	}
	if reply.Pace == (Pace{}) {
		reply.Pace = s.Pace
	}
	switch {
	case reply.Status != 0:
		reply.refuse(w)
	case embeddings:
		s.embed(w, request)
	default:
		reply.stream(r.Context(), w, request)
	}
}

func (s *Server) embed(w http.ResponseWriter, request *Request) {
	vector := s.Embed
	if vector == nil {
		vector = WordVector
	}
	data := make([]object, len(request.Input))
	for i, text := range request.Input {
		data[i] = object{"object": "embedding", "index": i, "embedding": vector(text)}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{"object": "list", "model": request.Model, "data": data})
}
