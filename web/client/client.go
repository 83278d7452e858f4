// Package client talks to a task-agent service over HTTP: it submits windows, follows chat and runs action agents.
//
// A refusal is a *blackboard.Error. Calls that are safe to repeat are retried while the service is busy or away.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
)

// replyTimeout is how long one attempt may take, beyond any wait that it asks for.
const replyTimeout = 30 * time.Second

// Client is safe for concurrent use. Set its fields before the first call.
type Client struct {
	// HTTP must have no Timeout, which would cut streams.
	HTTP *http.Client
	// RetryFor bounds the retries of one call. Streams reconnect for as long as their context lives.
	RetryFor time.Duration
	// OnRetry, if set, hears of each failure that is about to be retried.
	OnRetry func(error)

	url, key string
}

// New returns a client of the service at url. The key is an operator key, a worker key, a session token or empty.
func New(url, key string) *Client {
	return &Client{
		HTTP: &http.Client{
			Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute},
			// A redirect would turn a write into a GET.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryFor: 30 * time.Second,
		url:      strings.TrimRight(url, "/"),
		key:      key,
	}
}

// Info describes a service.
type Info struct {
	Version  string       `json:"version"`
	Offline  bool         `json:"offline"`
	Dispatch handoff.Mode `json:"dispatch"`
	Auth     bool         `json:"auth"`
}

// Info needs no key.
func (c *Client) Info(ctx context.Context) (Info, error) {
	return fetch[Info](ctx, c, request{method: http.MethodGet, path: "/v1/info"})
}

// Listing is one entry of the list of sessions.
type Listing struct {
	SessionID string  `json:"session_id"`
	UpdatedAt float64 `json:"updated_at"`
}

// Sessions lists the sessions last written before the given time, newest first. Zeros take the service's defaults.
func (c *Client) Sessions(ctx context.Context, before float64, limit int) ([]Listing, error) {
	query := url.Values{}
	if before > 0 {
		query.Set("before", strconv.FormatFloat(before, 'f', -1, 64))
	}
	if limit > 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	reply, err := fetch[struct{ Sessions []Listing }](ctx, c, request{method: http.MethodGet, path: "/v1/sessions?" + query.Encode()})
	return reply.Sessions, err
}

// Do calls a route that has no method of its own. Body and reply are JSON and may be nil.
func (c *Client) Do(ctx context.Context, method, path string, body, reply any) error {
	return c.call(ctx, request{method: method, path: path, body: body, once: method == http.MethodPost}, reply)
}

type request struct {
	method, path string
	body         any
	// once marks a call that must not be repeated if it may have arrived.
	once bool
	wait time.Duration
}

func fetch[Reply any](ctx context.Context, c *Client, req request) (Reply, error) {
	var reply Reply
	err := c.call(ctx, req, &reply)
	return reply, err
}

func (c *Client) call(ctx context.Context, req request, reply any) error {
	giveUp := time.Now().Add(c.RetryFor)
	for failures := 0; ; failures++ {
		err := c.attempt(ctx, req, reply)
		if err == nil || ctx.Err() != nil || !passing(err) || req.once && mayHaveArrived(err) {
			return err
		}
		delay := retryDelay(err, failures)
		if time.Until(giveUp) < delay {
			return err
		}
		c.retrying(err)
		if !pause(ctx, delay) {
			return errors.Join(ctx.Err(), err)
		}
	}
}

func (c *Client) retrying(err error) {
	if c.OnRetry != nil {
		c.OnRetry(err)
	}
}

func (c *Client) attempt(ctx context.Context, req request, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout+req.wait)
	defer cancel()
	response, err := c.open(ctx, req)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return connectionError{err}
	}
	if reply == nil || response.StatusCode == http.StatusNoContent {
		return nil
	}
	if err := json.Unmarshal(body, reply); err != nil {
		return fmt.Errorf("the reply to %s %s is not task-agent's: %w", req.method, req.path, err)
	}
	return nil
}

// open sends a request and returns its 2xx response.
func (c *Client) open(ctx context.Context, req request) (*http.Response, error) {
	var body bytes.Buffer
	if req.body != nil {
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(req.body); err != nil {
			return nil, blackboard.Refuse(blackboard.CodeInvalid, "the request is not JSON: %v", err)
		}
	}
	outgoing, err := http.NewRequestWithContext(ctx, req.method, c.url+req.path, &body)
	if err != nil || outgoing.URL.Scheme != "http" && outgoing.URL.Scheme != "https" {
		return nil, errors.New("the service's URL must look like http://host:port or https://host")
	}
	if req.body != nil {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	if c.key != "" {
		outgoing.Header.Set("Authorization", "Bearer "+c.key)
	}
	response, err := c.HTTP.Do(outgoing)
	if err != nil {
		return nil, connectionError{err}
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		return nil, refusal(response)
	}
	return response, nil
}

func refusal(response *http.Response) error {
	var reply struct{ Error *blackboard.Error }
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if json.Unmarshal(body, &reply) != nil || reply.Error == nil || reply.Error.Code == "" {
		// A proxy answered, and may have passed the request on.
		err := fmt.Errorf("the service's URL answered %s", response.Status)
		switch response.StatusCode {
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return connectionError{err}
		}
		return err
	}
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		reply.Error.RetryAfter = time.Duration(seconds) * time.Second
	}
	return reply.Error
}
