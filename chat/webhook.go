package chat

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/sjson"
)

const (
	webhookTimeout = 15 * time.Second
	// webhookReplyBytes is how much of a reply is read so that its connection can be used again.
	webhookReplyBytes = 64 << 10
	longestRetryAfter = 24 * time.Hour
)

// Webhook is an Adapter that posts stored frames and task events, signed as Standard Webhooks.
type Webhook struct {
	url    string
	signer *standardwebhooks.Webhook
	client *http.Client
}

// NewWebhook returns the adapter of one endpoint. The secret is "whsec_" and then a key in base64.
// No error of this adapter holds the secret, or the URL's password, path or query.
func NewWebhook(endpoint, secret string) (*Webhook, error) {
	parsed, err := url.Parse(endpoint)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		return nil, errors.New("webhook URL: must start with http:// or https:// and name a host")
	}
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, errors.New(`webhook secret: must be whsec_ and then base64; make one with: echo "whsec_$(openssl rand -base64 32)"`)
	}
	return &Webhook{url: endpoint, signer: signer, client: &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			MaxIdleConnsPerHost: 64,
			IdleConnTimeout:     90 * time.Second,
		},
		Timeout:       webhookTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Send makes one attempt, and fails with a *WebhookError. It skips frames that are not stored, such as deltas.
func (w *Webhook) Send(ctx context.Context, frame *Frame) error {
	if frame.Seq == 0 {
		return nil
	}
	request, err := w.request(ctx, frame)
	if err != nil {
		return &WebhookError{cause: err}
	}
	response, err := w.client.Do(request)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return &WebhookError{cause: err}
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.CopyN(io.Discard, response.Body, webhookReplyBytes)
	if response.StatusCode/100 == 2 {
		return nil
	}
	return &WebhookError{Status: response.StatusCode, retryAfter: parseRetryAfter(response.Header.Get("Retry-After"))}
}

func (w *Webhook) request(ctx context.Context, frame *Frame) (*http.Request, error) {
	kind, body := "task", frame.JSON()
	if frame.Type != "" {
		var err error
		kind = "chat"
		if body, err = sjson.SetBytes(body, "session_id", frame.SessionID); err != nil {
			return nil, err
		}
	}
	// Hashed because a session id may hold dots, which a webhook-id may not.
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", frame.SessionID, frame.Epoch, frame.Seq))
	id, now := fmt.Sprintf("%s_%x", kind, digest[:16]), time.Now()
	signature, err := w.signer.Sign(id, now, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "task-agent")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}

func parseRetryAfter(header string) time.Duration {
	var wait time.Duration
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		wait = time.Until(at)
	}
	return min(max(wait, 0), longestRetryAfter)
}

// WebhookError is a failed attempt.
type WebhookError struct {
	// Status is the endpoint's answer, or 0 if there was none.
	Status     int
	retryAfter time.Duration
	cause      error
}

func (e *WebhookError) Error() string {
	switch {
	case e.cause != nil:
		return "webhook: " + e.cause.Error()
	case e.Status/100 == 3:
		return fmt.Sprintf("webhook: the endpoint answered %d, and redirects are not followed", e.Status)
	default:
		return fmt.Sprintf("webhook: the endpoint answered %d", e.Status)
	}
}

func (e *WebhookError) Unwrap() error { return e.cause }

// RetryAfter is the wait that the endpoint asked for, or 0.
func (e *WebhookError) RetryAfter() time.Duration { return e.retryAfter }

// Permanent reports whether the endpoint asked not to be tried again. Other refusals may pass with its next deploy.
func (e *WebhookError) Permanent() bool { return e.Status == http.StatusGone }
