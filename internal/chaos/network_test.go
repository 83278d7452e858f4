package chaos

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/taskagent/task-agent/web/client"
)

// wire forwards connections to one address, and can break them.
type wire struct {
	addr string
	open sync.Map
	// toLose is how many of the coming commits are to lose their reply, and lost how many have.
	toLose, lost atomic.Int64
}

func newWire(t *testing.T, target string) *wire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	w := &wire{addr: listener.Addr().String()}
	t.Cleanup(func() {
		_ = listener.Close()
		w.cut()
	})
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go w.carry(caller, target)
		}
	}()
	return w
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (w *wire) carry(caller net.Conn, target string) {
	defer caller.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	w.open.Store(caller, nil)
	defer w.open.Delete(caller)
	var doomed atomic.Bool
	go func() {
		defer server.Close()
		_, _ = io.Copy(writerFunc(func(request []byte) (int, error) {
			if bytes.Contains(request, []byte(`"state.changed"`)) && w.toLose.Add(-1) >= 0 {
				doomed.Store(true)
			}
			return server.Write(request)
		}), caller)
	}()
	_, _ = io.Copy(writerFunc(func(reply []byte) (int, error) {
		if doomed.Load() {
			w.lost.Add(1)
			return 0, io.ErrClosedPipe
		}
		return caller.Write(reply)
	}), server)
}

func (w *wire) cut() {
	for connection := range w.open.Range {
		_ = connection.(net.Conn).Close()
	}
}

// balancer sends each request to any of the nodes, whether it is up or not.
type balancer struct {
	addrs []string
	http.Transport
}

func (b *balancer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.Host, request.Host = b.addrs[rand.IntN(len(b.addrs))], ""
	return b.Transport.RoundTrip(request)
}

func balancedClient(addrs []string) *client.Client {
	balanced := client.New("http://"+addrs[0], "")
	balanced.HTTP = &http.Client{Transport: &balancer{addrs: addrs, MaxIdleConnsPerHost: 64}}
	balanced.RetryFor = patience
	return balanced
}

func addrOf(url string) string { return strings.TrimPrefix(url, "http://") }

// pause reports whether a random time up to longest passed before ctx ended.
func pause(ctx context.Context, longest time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(rand.N(longest)):
		return true
	}
}
