package blackboard

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// The places in a W3C traceparent, "00-TRACE-SPAN-FLAGS", where the span's id begins and ends.
const spanStart, spanEnd = 36, 52

// Traced returns the origin with a Span: in the caller's trace if one came in, or else in a trace of its own.
// Ids are hashes of what the journal holds, so every node, and a replay, arrives at the same ones.
func (o Origin) Traced(sessionID string) Origin {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d %s", sessionID, o.Generation, o.At, o.WindowID))
	o.Span = fmt.Sprintf("00-%x-%x-01", sum[:16], sum[16:24])
	if len(o.Traceparent) == len(o.Span) {
		o.Span = o.Traceparent[:spanStart] + o.Span[spanStart:spanEnd] + o.Traceparent[spanEnd:]
	}
	return o
}

// SpanOf returns the traceparent of the span for a run or a handoff of this window. If the window is not traced, the
// caller's traceparent passes through.
func (o Origin) SpanOf(id string) string {
	if o.Span == "" {
		return o.Traceparent
	}
	sum := sha256.Sum256([]byte(o.Span + id))
	return o.Span[:spanStart] + hex.EncodeToString(sum[:8]) + o.Span[spanEnd:]
}
