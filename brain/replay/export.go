package replay

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/brain/tags"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

// Pages returns the entries of a journal that follow entry number after, and none at its end.
type Pages func(after int64) ([]json.RawMessage, error)

// Entries serves a journal that is already in memory.
func Entries(journal []json.RawMessage) Pages {
	return func(after int64) ([]json.RawMessage, error) { return journal[after:], nil }
}

// ErrEmpty means that there is no journal to export.
var ErrEmpty = errors.New("the session has no journal")

type exporter struct {
	out *bufio.Writer
	// purposes holds the runs under way, and keys the stage of each task.
	purposes map[string]brain.Purpose
	keys     map[string]string
	observer
}

// Export writes a session's journal as a replay file, one page at a time. Times and seeds are kept, so the file
// replays to the same chat and handoffs, ids included.
func Export(w io.Writer, pages Pages) error {
	e := &exporter{
		out: bufio.NewWriter(w), purposes: map[string]brain.Purpose{}, keys: map[string]string{},
		announced: map[string]bool{},
	}
	for seq := int64(0); ; {
		entries, err := pages(seq)
		switch {
		case err != nil:
			return err
		case len(entries) == 0 && seq == 0:
			return ErrEmpty
		case len(entries) == 0:
			return nil
		}
		for _, entry := range entries {
			seq++
			if err := e.take(seq, entry); err != nil {
				return fmt.Errorf("journal record %d: %w", seq, err)
			}
		}
		if err := e.out.Flush(); err != nil {
			return err
		}
	}
}

// write leaves errors to the next Flush.
func (e *exporter) write(text string) { _, _ = e.out.WriteString(text) }

func (e *exporter) take(seq int64, entry []byte) error {
	if blackboard.RecordType(entry) == blackboard.RecordChange {
		return nil
	}
	var record blackboard.Record[json.RawMessage]
	if err := json.Unmarshal(entry, &record); err != nil {
		return err
	}
	if record.Seq != seq {
		return fmt.Errorf("record %d stands in its place", record.Seq)
	}
	if seq == 1 {
		e.write((&clause{name: "session", words: []string{record.SessionID}}).format(stepLead))
	}
	switch kind := record.Type; {
	case kind == blackboard.RecordInput:
		var in rules.Input
		if err := decodeStrictly(record.Payload, &in); err != nil {
			return fmt.Errorf("%w; export with the version that wrote the session", err)
		}
		e.writeInput(in)
	case kind == blackboard.RecordChat:
		return expect(e, record, func(message *chat.Message) {
			if message != nil && message.TaskID != nil && message.Payload.Stage != nil {
				e.keys[*message.TaskID] = message.Payload.Stage.Key
			}
		})
	case kind == blackboard.RecordCallStarted:
		return expect(e, record, func(call blackboard.CallRecord) { e.purposes[call.RunID] = call.Purpose })
	case kind == blackboard.RecordCallEnded:
		return expect(e, record, func(call blackboard.CallRecord) { delete(e.purposes, call.RunID) })
	case strings.HasPrefix(kind, "task."):
		return expect(e, record, func(notice handoff.Notice) { e.keys[notice.TaskID] = notice.Key })
	}
	return nil
}

// expect writes a record as an expectation, unless it needs no mention.
func expect[P any](e *exporter, record blackboard.Record[json.RawMessage], learn func(P)) error {
	var payload P
	if err := json.Unmarshal(record.Payload, &payload); err != nil {
		return err
	}
	learn(payload)
	e.seen = e.seen[:0]
	if e.observe(record.Type, payload, nil); len(e.seen) > 0 && !e.seen[0].optional {
		e.write(e.seen[0].clause(true).format(expectedLead))
	}
	return nil
}

func decodeStrictly(encoded []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func (e *exporter) writeInput(in rules.Input) {
	if in.Upkeep != nil {
		return
	}
	e.write("\n")
	if in.Settings != nil {
		e.write((&clause{name: "settings", attrs: changedFields([]any{in.Settings}, nil)}).format(stepLead))
	}
	in.Settings, in.Node = nil, ""
	s := e.stepOf(in)
	for i, p := range s.parts {
		f, defaults := s.form(i), &step{parts: []*part{newPart(p.verb), newPart(p.verb)}}
		c := f.drain(p.verb, defaults.form(min(i, 1)))
		if i > 0 {
			c.name, c.words = "and", slices.Insert(c.words, 0, c.name)
		}
		e.write(c.format(stepLead))
	}
}

// stepOf moves what a verb can say from the input to that verb's part. The rest stays, and becomes attributes.
func (e *exporter) stepOf(input rules.Input) *step {
	s := &step{input: input}
	var p *part
	switch in := &s.input; {
	case in.Window != nil && len(in.Window.Events) > 0:
		s.window, s.parts = *in.Window, e.eventParts(in.Window.Events)
		s.window.Events, in.Window = nil, nil
		return s
	case len(in.Events) > 0:
		s.parts, s.uncut, in.Events = e.eventParts(in.Events), true, nil
		return s
	case in.Output != nil:
		p, in.Output = e.modelPart(*in.Output), nil
	case in.Claim != nil:
		p, in.Claim = e.about("claim", in.Claim, &in.Claim.TaskID), nil
	case in.Beat != nil:
		p, in.Beat = e.underLease("heartbeat", in.Beat, &in.Beat.Lease), nil
	case in.Report != nil:
		p, in.Report = e.underLease("result", in.Report, &in.Report.Lease), nil
	case in.Answer != nil:
		p, in.Answer = e.about("answer", in.Answer, &in.Answer.TaskID), nil
	case in.Approve != nil && in.Approve.Approved:
		p, in.Approve = e.about("approve", in.Approve, &in.Approve.TaskID), nil
	case in.Approve != nil:
		p, in.Approve = e.about("decline", in.Approve, &in.Approve.TaskID), nil
	case in.TakeOver != "":
		p = e.about("take_over", nil, &in.TakeOver)
	case in.Profile != nil:
		p, in.Profile = &part{verb: "profile", body: in.Profile}, nil
	case in.Cancel:
		p, in.Cancel = newPart("cancel"), false
	case reflect.DeepEqual(*in, rules.Input{At: in.At, Seed: in.Seed}):
		p = newPart("timers")
	default:
		p = newPart("input")
	}
	s.parts = []*part{p}
	return s
}

// about moves a task's id from a body to its part.
func (e *exporter) about(verb string, body any, taskID *string) *part {
	p := &part{verb: verb, key: cmp.Or(e.keys[*taskID], *taskID), subject: subject{TaskID: *taskID}, body: body}
	*taskID = ""
	return p
}

func (e *exporter) underLease(verb string, body any, lease *rules.LeaseRef) *part {
	p := e.about(verb, body, &lease.TaskID)
	p.subject.Lease, *lease = lease.Number, rules.LeaseRef{}
	return p
}

var eventVerbs = map[blackboard.EventType]string{
	blackboard.NLPMessage: "say", blackboard.SystemInfo: "system", blackboard.Others: "other",
	blackboard.TaskFeedback: "feedback", blackboard.ActionInfo: "action",
}

func (e *exporter) eventParts(events []blackboard.Event) []*part {
	parts := make([]*part, len(events))
	for i, event := range events {
		p := newPart(eventVerbs[event.Type])
		if p == nil || !readsBack(event, p.body) {
			parts[i] = &part{verb: "event", event: &event}
			continue
		}
		switch body := p.body.(type) {
		case *blackboard.Feedback:
			p = e.about(p.verb, body, &body.TaskID)
		case *handoff.ActionInfo:
			p = e.about(p.verb, body, &body.TaskID)
		}
		event.Payload = nil
		p.event, parts[i] = &event, p
	}
	return parts
}

// readsBack decodes an event's payload, and reports whether nothing is lost by that. A user's message goes out in
// a frame as it came, so even the order of its keys counts.
func readsBack(event blackboard.Event, body any) bool {
	if decodeStrictly(event.Payload, body) != nil {
		return false
	}
	encoded, err := json.Marshal(body)
	return err == nil && (event.Type != blackboard.NLPMessage || bytes.Equal(encoded, event.Payload))
}

func (e *exporter) modelPart(output rules.Output) *part {
	purpose := cmp.Or(e.purposes[output.RunID], brain.Deep)
	text := &modelText{purpose: purpose, open: output.End == nil}
	if output.End != nil {
		text.end, output.End = *output.End, nil
	}
	if raw := rawText(output.Chunks); reflect.DeepEqual(chunksOf(purpose, raw), output.Chunks) {
		text.text, output.Chunks = raw, nil
	}
	text.output = output
	if !slices.Contains(purposes, purpose) {
		return &part{verb: "model", body: text}
	}
	return &part{verb: string(purpose), body: text}
}

// rawText writes chunks as a model would have.
func rawText(chunks []blackboard.Chunk) string {
	pieces := make([]string, len(chunks))
	for i, chunk := range chunks {
		switch {
		case chunk.Tag == tags.Text:
			pieces[i] = cmp.Or(chunk.Body, "NONE")
		case chunk.Unclosed:
			pieces[i] = "<" + chunk.Tag + ">" + chunk.Body
		default:
			pieces[i] = "<" + chunk.Tag + ">" + chunk.Body + "</" + chunk.Tag + ">"
		}
	}
	return strings.Join(pieces, "\n")
}
