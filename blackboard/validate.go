package blackboard

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	_ "time/tzdata" // Profiles name time zones, also where the system has no database of them.
	"unicode"
	"unicode/utf8"

	"github.com/taskagent/task-agent/handoff"
)

// The limits on input.
const (
	MaxWindowBytes  = 1 << 20
	MaxWindowEvents = 256
	MaxTextBytes    = 64 << 10
	MaxJSONBytes    = 256 << 10
	MaxJSONDepth    = 32
	MaxNameBytes    = 128
)

// CheckSessionID refuses an id that the protocol does not allow.
func CheckSessionID(id string) error {
	foreign := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._:@-", r)
	}
	if id == "" || len(id) > MaxNameBytes || strings.ContainsFunc(id, foreign) {
		return Refuse(CodeInvalid, "session_id: must be 1 to %d of A-Z a-z 0-9 . _ : @ -", MaxNameBytes)
	}
	return nil
}

// CheckName refuses an id or name that is too long or not printable. An empty one passes unless it is required.
func CheckName(field, name string, required bool) error {
	switch {
	case name == "" && required:
		return Refuse(CodeInvalid, "%s: is required", field)
	case len(name) > MaxNameBytes:
		return Refuse(CodeInvalid, "%s: is longer than %d bytes", field, MaxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return Refuse(CodeInvalid, "%s: must be printable text", field)
	}
	return nil
}

// CheckText refuses a text that is too long. A blank one passes unless it is required.
func CheckText(field, text string, required bool) error {
	switch {
	case len(text) > MaxTextBytes:
		return Refuse(CodeTooLarge, "%s: is %d bytes; the limit is 64 KiB", field, len(text))
	case required && strings.TrimSpace(text) == "":
		return Refuse(CodeInvalid, "%s: is required and must not be blank", field)
	case !utf8.ValidString(text):
		return Refuse(CodeInvalid, "%s: is not valid UTF-8", field)
	}
	return nil
}

// CheckJSON refuses an optional JSON value that is malformed, too large or too deep.
func CheckJSON(field string, value json.RawMessage) error {
	switch {
	case len(value) == 0:
		return nil
	case len(value) > MaxJSONBytes:
		return Refuse(CodeTooLarge, "%s: is %d bytes; the limit is 256 KiB", field, len(value))
	case !json.Valid(value) || !utf8.Valid(value):
		return Refuse(CodeInvalid, "%s: is not valid JSON", field)
	case jsonDepth(value) > MaxJSONDepth:
		return Refuse(CodeInvalid, "%s: is nested more than %d levels deep", field, MaxJSONDepth)
	}
	return nil
}

func jsonDepth(valid []byte) int {
	deepest, depth, quoted := 0, 0, false
	for i := 0; i < len(valid); i++ {
		switch c := valid[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		}
	}
	return deepest
}

// CheckReport refuses bad feedback. prefix is put before the names of its fields.
func CheckReport(prefix string, report handoff.Report) error {
	switch report.Outcome {
	case handoff.OutcomeSuccess, handoff.OutcomeFailed, handoff.OutcomeBlocked, handoff.OutcomePartial:
	default:
		return Refuse(CodeInvalid, "%soutcome: must be success, failed, blocked or partial", prefix)
	}
	var approval error
	if call := report.Approval; call != nil {
		approval = cmp.Or(CheckName(prefix+"approval.action", call.Action, true), CheckJSON(prefix+"approval.args", call.Args))
		if report.Outcome != handoff.OutcomeBlocked {
			approval = Refuse(CodeInvalid, "%sapproval: goes only with the outcome blocked", prefix)
		}
	}
	return cmp.Or(CheckText(prefix+"feedback_text", report.FeedbackText, false), CheckJSON(prefix+"output", report.Output), approval)
}

// CheckAction refuses a bad action_info, whatever its task.
func CheckAction(prefix string, action handoff.ActionInfo) error {
	return cmp.Or(CheckName(prefix+"action_name", action.ActionName, true), CheckJSON(prefix+"details", action.Details))
}

// Check refuses a profile with an unknown time zone or bad names.
func (p Profile) Check() error {
	if _, err := time.LoadLocation(p.Timezone); err != nil || p.Timezone == "Local" {
		return Refuse(CodeInvalid, "timezone: must be an IANA name such as Asia/Shanghai")
	}
	if len(p.Scopes) > MaxWindowEvents {
		return Refuse(CodeTooLarge, "scopes: holds %d; the limit is %d", len(p.Scopes), MaxWindowEvents)
	}
	for i, scope := range p.Scopes {
		if err := CheckName(fmt.Sprintf("scopes[%d]", i), scope, true); err != nil {
			return err
		}
	}
	return CheckName("user", p.User, false)
}

// DecodeEvents checks a window's events and returns their payloads: each an Utterance, Feedback, handoff.ActionInfo
// or Information.
func DecodeEvents(events []Event) ([]any, error) {
	if len(events) == 0 {
		return nil, Refuse(CodeInvalid, "events: must hold at least one event")
	}
	if len(events) > MaxWindowEvents {
		return nil, Refuse(CodeTooLarge, "events: holds %d; the limit is %d", len(events), MaxWindowEvents)
	}
	payloads, size := make([]any, len(events)), 0
	for i, event := range events {
		if size += len(event.Payload); size > MaxWindowBytes {
			return nil, Refuse(CodeTooLarge, "events: are larger than 1 MiB together")
		}
		payload, err := event.decode()
		if refusal, ok := errors.AsType[*Error](err); ok {
			return nil, Refuse(refusal.Code, "events[%d].%s", i, refusal.Message)
		}
		payloads[i] = payload
	}
	return payloads, nil
}

func (e Event) decode() (any, error) {
	if err := CheckName("event_id", e.ID, false); err != nil {
		return nil, err
	}
	if e.Timestamp < 0 || math.IsNaN(e.Timestamp) || math.IsInf(e.Timestamp, 0) {
		return nil, Refuse(CodeInvalid, "timestamp: must be Unix seconds")
	}
	switch e.Type {
	case NLPMessage:
		return decodePayload(e.Payload, func(p Utterance) error {
			return cmp.Or(CheckText("payload.text", p.Text, true), CheckName("payload.speaker", p.Speaker, false))
		})
	case TaskFeedback:
		return decodePayload(e.Payload, func(p Feedback) error {
			return cmp.Or(CheckName("payload.task_id", p.TaskID, true), CheckReport("payload.", p.Report))
		})
	case ActionInfo:
		return decodePayload(e.Payload, func(p handoff.ActionInfo) error {
			return cmp.Or(CheckName("payload.task_id", p.TaskID, true), CheckAction("payload.", p))
		})
	case SystemInfo, Others:
		return decodePayload(e.Payload, func(p Information) error {
			return cmp.Or(CheckText("payload.content", p.Content, true), CheckJSON("payload.metadata", p.Metadata))
		})
	}
	return nil, Refuse(CodeInvalid, "event_type: must be nlp_message, task_feedback, action_info, system_info or others")
}

func decodePayload[P any](encoded json.RawMessage, check func(P) error) (any, error) {
	var payload P
	err := json.Unmarshal(encoded, &payload)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return nil, Refuse(CodeInvalid, "payload.%s: must not be a JSON %s", strings.TrimPrefix(mismatch.Field, "Report."), mismatch.Value)
	}
	if err != nil || !utf8.Valid(encoded) {
		return nil, Refuse(CodeInvalid, "payload: must be a JSON object in UTF-8")
	}
	if err := check(payload); err != nil {
		return nil, err
	}
	// Keys that the type does not know are stored too, so the limit on depth covers them.
	if jsonDepth(encoded) > MaxJSONDepth+2 {
		return nil, Refuse(CodeInvalid, "payload: is nested more than %d levels deep", MaxJSONDepth)
	}
	return payload, nil
}
