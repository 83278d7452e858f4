package model

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/brain"
)

const longestDetail = 400

// failure is why one request gave no whole answer, and what may be done about it.
type failure struct {
	cause  brain.Cause
	detail string
	// quoted is the provider's own message.
	quoted string
	// passing means that the same request may succeed after retryAfter.
	passing    bool
	retryAfter time.Duration
	// blames holds the optional parameters that the provider complained of.
	blames parameters
	// afterText means that the caller has part of the answer, so no other request may take over.
	afterText bool
	abandoned bool
}

// fault words a failure for operators.
func (e *endpoint) fault(failed *failure) *brain.Fault {
	cause := failed.cause
	if failed.afterText && cause == brain.CauseUnavailable {
		cause = brain.CauseCut
	}
	return &brain.Fault{Cause: cause, Detail: e.describe(failed.detail + failed.quoted), Logged: e.describe(failed.detail)}
}

func (e *endpoint) describe(detail string) string {
	if e.key != "" {
		detail = strings.ReplaceAll(detail, e.key, "[key]")
	}
	return fmt.Sprintf("%s at %s: %.*s", e.model, e.host, longestDetail, strings.Join(strings.Fields(detail), " "))
}

func unreachable(err error) *failure {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // The URL's query may hold a key.
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return &failure{cause: brain.CauseUnavailable, detail: err.Error(), passing: !untrusted}
}

// Providers agree on neither statuses nor codes, so the words of an error decide too.
var (
	quotaWords   = regexp.MustCompile(`insufficient.(quota|balance|credit)|credit balance|billing_hard_limit|budget.exceeded`)
	keyWords     = regexp.MustCompile(`(invalid|incorrect).api.key|api.key.(not valid|invalid|expired)|authentication_error`)
	contextWords = regexp.MustCompile(`context.?(length|size|window)|(prompt|input) is too long|exceeds the maximum number of tokens`)
	filterWords  = regexp.MustCompile(`content.?(filter|policy)|moderation`)
	modelWords   = regexp.MustCompile(`model_not_found|deploymentnotfound|(invalid|unknown|valid) model|model \S* ?(not found|(does )?not exist)`)
)

// refusal reads an error reply. The status is 0 for an error inside a stream.
func refusal(status int, header http.Header, body string) *failure {
	report := gjson.Parse(body)
	if report.IsArray() {
		report = report.Get("0")
	}
	if inner := report.Get("error"); inner.IsObject() || inner.Type == gjson.String {
		report = inner
	}
	message := cmp.Or(report.Get("message").Str, report.Get("detail").Str, report.Str)
	detail := "error in the stream"
	if status == 0 {
		status = int(report.Get("code").Int())
	} else {
		detail = fmt.Sprintf("HTTP %d %s", status, http.StatusText(status))
	}

	words := strings.ToLower(body)
	failed := &failure{cause: causeOf(status, words), detail: detail}
	switch {
	case failed.cause == brain.CauseKey:
		// The provider's message may quote part of the key.
		failed.detail += ": the API key is missing or was refused"
	case message != "":
		failed.quoted = ": " + message
	}
	switch failed.cause {
	case brain.CauseUnavailable:
		failed.retryAfter = retryAfter(header)
		failed.passing = failed.retryAfter <= longestPause
	case brain.CauseRejected, brain.CauseContext:
		failed.blames = parametersNamedIn(words)
	}
	return failed
}

func causeOf(status int, words string) brain.Cause {
	switch {
	case status == http.StatusPaymentRequired || quotaWords.MatchString(words):
		return brain.CauseQuota
	case status == http.StatusTooManyRequests:
		return brain.CauseUnavailable
	case status == http.StatusUnauthorized || keyWords.MatchString(words):
		return brain.CauseKey
	case status == http.StatusRequestEntityTooLarge || contextWords.MatchString(words):
		return brain.CauseContext
	case filterWords.MatchString(words):
		return brain.CauseFiltered
	case status == http.StatusNotFound || modelWords.MatchString(words):
		return brain.CauseModel
	case status == http.StatusForbidden:
		return brain.CauseKey
	case status == http.StatusRequestTimeout || status == http.StatusConflict:
		return brain.CauseUnavailable
	case status >= 300 && status < 500 || status == http.StatusNotImplemented:
		return brain.CauseRejected
	default:
		return brain.CauseUnavailable
	}
}

func retryAfter(header http.Header) time.Duration {
	if pause, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms"); err == nil {
		return pause
	}
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil {
		return time.Duration(min(seconds, 1e6) * float64(time.Second))
	}
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	return 0
}
