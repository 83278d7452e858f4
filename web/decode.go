package web

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"os"
	"reflect"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/taskagent/task-agent/blackboard"
)

const (
	// maxBodyBytes bounds a request's body and a WebSocket frame.
	maxBodyBytes = 1 << 20
	// maxHistoryBytes bounds a body that repeats a whole conversation. What is new in it must still fit a window.
	maxHistoryBytes = 16 << 20
	// maxTokens keeps a long body from decoding into more values than a short one can.
	maxTokens = maxBodyBytes
)

func bodyTooLarge(limit int64) error {
	return blackboard.Refuse(blackboard.CodeTooLarge, "body: longer than %d bytes", limit)
}

func (c *call) body(limit int64) ([]byte, error) {
	r := c.Request()
	if r.ContentLength > limit {
		return nil, bodyTooLarge(limit)
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.Response().Writer, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, bodyTooLarge(limit)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, blackboard.Refuse(codeRequestTimeout, "body: did not arrive within %v", transferTimeout)
	}
	if err != nil {
		return nil, blackboard.Refuse(blackboard.CodeInvalid, "body: cut short or wrongly chunked")
	}
	return body, nil
}

// decode reads one JSON value strictly, so that a misspelt field or a damaged text is refused rather than lost.
// No data at all leaves the target as it is. Errors call the value as a whole by the given name.
func decode(whole string, data []byte, target any) error {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if len(data) > maxTokens && hasTooManyTokens(data) {
		return blackboard.Refuse(blackboard.CodeTooLarge, "%s: more than %d JSON tokens", whole, maxTokens)
	}
	if err == nil && len(bytes.TrimSpace(data)) > 0 {
		err = json.Unmarshal(data, target, json.RejectUnknownMembers(true))
	}
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return blackboard.Refuse(blackboard.CodeInvalid, "%.200s: invalid JSON at byte %d: %v",
			fieldName(whole, syntax.JSONPointer), syntax.ByteOffset, syntax.Err)
	}
	if meaning, ok := errors.AsType[*json.SemanticError](err); ok {
		cause := "unknown field"
		if !errors.Is(meaning.Err, json.ErrUnknownName) {
			cause = "must be " + kindName(meaning.GoType)
		}
		return blackboard.Refuse(blackboard.CodeInvalid, "%.200s: %s", fieldName(whole, meaning.JSONPointer), cause)
	}
	return blackboard.Refuse(blackboard.CodeInvalid, "%s: invalid JSON", whole)
}

func hasTooManyTokens(data []byte) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	for range maxTokens + 1 {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// fieldName spells a JSON pointer as the service spells fields: events[0].event_type.
func fieldName(whole string, pointer jsontext.Pointer) string {
	if pointer == "" {
		return whole
	}
	var name strings.Builder
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			name.WriteString("[" + token + "]")
		} else {
			name.WriteString("." + token)
		}
	}
	return strings.TrimPrefix(name.String(), ".")
}

func kindName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "an array"
	default:
		return "an object"
	}
}

// eventBatch is one event, or an array of them.
type eventBatch []blackboard.Event

func (b *eventBatch) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '[' {
		return json.UnmarshalDecode(decoder, (*[]blackboard.Event)(b))
	}
	*b = make(eventBatch, 1)
	return json.UnmarshalDecode(decoder, &(*b)[0])
}
