package redisstore

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
)

// proxy stands between a store and its Redis, to lose replies and to fall silent.
type proxy struct {
	url string
	// onReply, if set, runs in place of the next reply, whose connection is then cut.
	onReply atomic.Pointer[func()]
	// Connections with a number up to silentUpTo stay open and pass no reply.
	accepted, silentUpTo atomic.Int64
}

func newProxy(t *testing.T, target string) *proxy {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	p := &proxy{url: "redis://" + listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			go relay(server, client, server)
			go relay(&replies{p, client, p.accepted.Add(1)}, server, client)
		}
	}()
	return p
}

func relay(to io.Writer, from io.Reader, destination io.Closer) {
	_, _ = io.Copy(to, from)
	_ = destination.Close()
}

type replies struct {
	proxy  *proxy
	client io.Writer
	number int64
}

func (r *replies) Write(reply []byte) (int, error) {
	if r.number <= r.proxy.silentUpTo.Load() {
		return len(reply), nil
	}
	if instead := r.proxy.onReply.Swap(nil); instead != nil {
		(*instead)()
		return 0, io.ErrClosedPipe
	}
	return r.client.Write(reply)
}
