package replay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/fastjson"
)

const resultCancelled = "cancelled"

// channel is a kind of output whose order matters.
type channel uint8

const (
	unordered channel = iota
	chatChannel
	handoffChannel
	channelCount
)

// observation is one thing that a step caused, in the terms that expectations use.
type observation struct {
	name  string
	words []string
	text  string
	// payload gives the attributes. With state it is a call that was started, and adds its request.
	payload any
	state   *blackboard.State
	channel channel
	// optional is true if a file need not mention it.
	optional bool

	// attrs is made when first asked for.
	attrs []jsonAttr
}

type jsonAttr struct {
	name  string
	value gjson.Result
}

// observer turns records into observations, for a run and for an export alike.
type observer struct {
	seen []observation
	// announced holds the tasks that agents have heard of. The journal also tells of drafts; the feed does not.
	announced map[string]bool
}

func (o *observer) observe(recordType string, payload any, state *blackboard.State) {
	seen := observation{name: recordType, payload: payload, optional: true}
	switch payload := payload.(type) {
	case *chat.Message:
		seen.name, seen.text, seen.channel, seen.optional = string(payload.Kind), payload.Text, chatChannel, false
		var key, status string
		if payload.Payload.Stage != nil {
			key = payload.Payload.Stage.Key
		}
		if payload.Kind == chat.StageResult {
			status = string(payload.Payload.Status)
		}
		seen.words = nonEmpty(key, status, string(payload.Payload.Reason), string(payload.Payload.Outcome))
	case handoff.Notice:
		seen.words = nonEmpty(payload.Key)
		if payload.Handoff != nil {
			seen.text, o.announced[payload.TaskID] = payload.Handoff.Task.Goal, true
		} else if recordType == handoff.TaskUpdated {
			seen.words = append(seen.words, string(payload.Status))
		}
		if !o.announced[payload.TaskID] {
			return
		}
		seen.channel, seen.optional = handoffChannel, false
	case blackboard.CallRecord:
		seen.words = nonEmpty(string(payload.Purpose), string(payload.Mode))
		aside := payload.Purpose == brain.Acknowledge || payload.Purpose == brain.Summarize
		if recordType == blackboard.RecordCallStarted {
			seen.name, seen.state, seen.optional = "started", state, aside
		} else if payload.Result == resultCancelled {
			seen.name, seen.optional = "cancelled", aside
		}
	case blackboard.TextRecord:
		seen.words, seen.text = nonEmpty(payload.Kind), payload.Text
	default:
		if recordType == blackboard.RecordInput || recordType == blackboard.RecordChange {
			return
		}
	}
	o.seen = append(o.seen, seen)
}

func (o *observer) observeUsers(frames []*chat.Frame) {
	for _, frame := range frames {
		if frame.Event != nil {
			text := gjson.GetBytes(frame.Event.Payload, "text").Str
			o.seen = append(o.seen, observation{name: "user", text: text, payload: frame, channel: chatChannel, optional: true})
		}
	}
}

func (o *observer) refused(refusal *blackboard.Error, optional bool) {
	o.seen = append(o.seen, observation{name: "refused", words: []string{string(refusal.Code)}, text: refusal.Message, optional: optional})
}

func nonEmpty(words ...string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

// wrappers are the objects whose fields count as attributes of the whole.
var wrappers = []string{"payload", "handoff", "task", "dispatch", "stage", "processing", "event", "request"}

// attributes lists the payload's fields. Of two with one name, the outer comes first and counts.
func (o *observation) attributes() []jsonAttr {
	if o.attrs != nil {
		return o.attrs
	}
	encoded, _ := fastjson.Marshal(o.payload) // The rules record only what can be stored.
	o.attrs = make([]jsonAttr, 0, 12)
	for objects := []gjson.Result{gjson.ParseBytes(encoded)}; len(objects) > 0; objects = objects[1:] {
		objects[0].ForEach(func(key, value gjson.Result) bool {
			if value.IsObject() && slices.Contains(wrappers, key.Str) {
				objects = append(objects, value)
			} else {
				o.attrs = append(o.attrs, jsonAttr{key.Str, value})
			}
			return true
		})
	}
	return o.attrs
}

// attribute returns a field by its name, or by a path such as inputs.0.key.
func (o *observation) attribute(path string) gjson.Result {
	name, rest, nested := strings.Cut(path, ".")
	for _, a := range o.attributes() {
		if len(a.name) == len(name) && strings.EqualFold(a.name, name) {
			if nested {
				return a.value.Get(rest)
			}
			return a.value
		}
	}
	return gjson.Result{}
}

func isEmpty(raw string) bool {
	return slices.Contains([]string{"", "null", `""`, "false", "0", "[]", "{}"}, raw)
}

// implied are the attributes that a clause's words and text, or its step, already give.
var implied = []string{"kind", "text", "goal", "key", "status", "reason", "outcome", "created_at", "session_id", "schema_version"}

// clause writes an observation as an expectation. An exact one has all the attributes of chat and handoffs.
func (o *observation) clause(exact bool) *clause {
	c := &clause{name: o.name, words: o.words, text: o.text, quoted: strings.Contains(o.text, wildcard)}
	if !exact || o.channel == unordered {
		return c
	}
	for _, a := range o.attributes() {
		if !isEmpty(a.value.Raw) && !slices.Contains(implied, a.name) && o.attribute(a.name).Index == a.value.Index {
			c.attrs = append(c.attrs, attr{a.name, attrText(a.value)})
		}
	}
	return c
}

func attrText(value gjson.Result) string {
	if value.Type == gjson.String {
		return toWord(value.Str)
	}
	return cmp.Or(value.Raw, "null")
}
