package testmodel

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"time"
)

const keepAliveInterval = 20 * time.Millisecond

// stream writes one reply. Once the client has gone, its methods do nothing.
type stream struct {
	ctx  context.Context
	w    http.ResponseWriter
	head string
	// out holds what is written at the next flush.
	out     bytes.Buffer
	encoder *json.Encoder

	timer *time.Timer
	due   time.Time
	gap   time.Duration
	count int
}

func (r Reply) stream(ctx context.Context, w http.ResponseWriter, request *Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	maps.Copy(w.Header(), r.Header)
	if r.Raw != "" {
		_, _ = w.Write([]byte(r.Raw))
		return
	}
	tokens := r.Tokens
	if tokens == nil {
		tokens = Tokenize(r.Text)
	}
	gates := map[int][]*Gate{}
	for text, gate := range r.Gates {
		i := tokenCompleting(tokens, text)
		if text == "" {
			i = -1
		} else if i < 0 {
			Fail(http.StatusBadRequest, fmt.Sprintf("the script has a gate after %q, which it never writes", text)).refuse(w)
			return
		}
		gates[i] = append(gates[i], gate)
	}
	request.mu.Lock()
	request.tokens, request.written = tokens, make([]time.Time, 0, len(tokens))
	request.mu.Unlock()

	s := newStream(ctx, w, request, r.Pace)
	defer s.timer.Stop()
	s.delta(object{"role": "assistant", "content": ""}, nil)
	s.flush()
	s.pass(gates[-1])
	for _, token := range Tokenize(r.Reasoning) {
		s.token(object{"content": nil, "reasoning_content": token})
	}
	for i, token := range tokens {
		if !s.await() {
			break
		}
		request.mu.Lock()
		request.written = append(request.written, time.Now())
		request.mu.Unlock()
		s.text(token)
		s.pass(gates[i])
	}
	for i, call := range r.ToolCalls {
		id := cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", request.N, i))
		s.token(object{"tool_calls": []object{{"index": i, "id": id, "type": "function", "function": object{"name": call.Name, "arguments": ""}}}})
		for _, token := range Tokenize(call.Arguments) {
			s.token(object{"tool_calls": []object{{"index": i, "function": object{"arguments": token}}}})
		}
	}
	for r.End == Stall && s.sleep(keepAliveInterval) {
		s.out.WriteString(": keep-alive\n\n")
		s.flush()
	}
	request.mu.Lock()
	request.aborted = ctx.Err() != nil
	request.mu.Unlock()
	s.end(r, request)
}

func newStream(ctx context.Context, w http.ResponseWriter, request *Request, pace Pace) *stream {
	s := &stream{ctx: ctx, w: w, timer: time.NewTimer(time.Hour), due: request.Received.Add(pace.FirstToken)}
	if pace.TokensPerSecond > 0 {
		s.gap = time.Duration(float64(time.Second) / pace.TokensPerSecond)
	}
	s.encoder = json.NewEncoder(&s.out)
	s.encoder.SetEscapeHTML(false)
	fmt.Fprintf(&s.out, `data: {"id":"chatcmpl-%024d","object":"chat.completion.chunk","created":%d,"model":`, request.N, request.Received.Unix())
	s.write("", request.Model, `,"system_fingerprint":"fp_testmodel","choices":[`)
	s.head = s.out.String()
	s.out.Reset()
	return s
}

func (s *stream) end(reply Reply, request *Request) {
	switch {
	case reply.Error != "":
		s.write("data: ", reply.errorBody(), "\n\n")
	case reply.End == Reset:
		panic(http.ErrAbortHandler)
	case reply.End == Finished:
		finish := "stop"
		if len(reply.ToolCalls) > 0 {
			finish = "tool_calls"
		}
		s.delta(object{}, cmp.Or(reply.Finish, finish))
		if request.wantsUsage {
			input := len(request.Body) / 4
			s.write(s.head+`],"usage":`, object{"prompt_tokens": input, "completion_tokens": s.count, "total_tokens": input + s.count}, "}\n\n")
		}
		s.out.WriteString("data: [DONE]\n\n")
	}
	// With no flush, the end of the response leaves in the same packet.
	_, _ = s.out.WriteTo(s.w)
}

func (s *stream) write(before string, value any, after string) {
	s.out.WriteString(before)
	_ = s.encoder.Encode(value) // Only strings, numbers and maps of them come here.
	s.out.Truncate(s.out.Len() - len("\n"))
	s.out.WriteString(after)
}

func (s *stream) delta(delta object, finish any) {
	s.write(s.head, object{"index": 0, "delta": delta, "finish_reason": finish}, "]}\n\n")
}

func (s *stream) token(delta object) {
	if s.await() {
		s.delta(delta, nil)
		s.flush()
	}
}

// text is the path of nearly every token in a benchmark, so it builds no maps.
func (s *stream) text(token string) {
	s.out.WriteString(s.head)
	s.write(`{"index":0,"delta":{"content":`, token, `},"logprobs":null,"finish_reason":null}]}`+"\n\n")
	s.flush()
}

func (s *stream) flush() {
	// A failed write ends ctx.
	_, _ = s.out.WriteTo(s.w)
	_ = http.NewResponseController(s.w).Flush()
}

// await waits until the next token is due.
func (s *stream) await() bool {
	wait := time.Until(s.due)
	s.due = s.due.Add(s.gap)
	s.count++
	return s.sleep(wait)
}

func (s *stream) sleep(wait time.Duration) bool {
	if wait > 0 {
		s.timer.Reset(wait)
		select {
		case <-s.timer.C:
		case <-s.ctx.Done():
		}
	}
	return s.ctx.Err() == nil
}

func (s *stream) pass(gates []*Gate) {
	for _, gate := range gates {
		gate.reach.Do(func() { close(gate.reached) })
		select {
		case <-gate.opened:
		case <-s.ctx.Done():
		}
		if now := time.Now(); s.due.Before(now) {
			s.due = now
		}
	}
}
