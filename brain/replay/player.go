package replay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/brain/tags"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/fastjson"
)

// beginning is the time of a file that names none: 2027-01-15 08:00 UTC.
const beginning blackboard.Time = 1_800_000_000_000

// player stands in for the service and its store: it turns steps into inputs, and keeps what they lead to.
type player struct {
	sessionID string
	options   Options
	outcome   *Outcome
	state     *blackboard.State
	index     rules.Index
	now       blackboard.Time
	// settings wait for an input that is stored.
	settings *blackboard.Settings

	// tasks lists the ids that each key has had, and leases those that each task has had.
	tasks   map[string][]string
	leases  map[string][]rules.LeaseRef
	parsers map[string]*tags.Parser
	// cancelled is the last run of each purpose that the rules ended early.
	cancelled map[brain.Purpose]string
	// stand, in a live run, finds the task that stands in for a recorded one.
	stand func(key string) (string, error)

	observer
}

// play does one step. What it caused is in p.seen.
func (p *player) play(s *step) error {
	in, first := s.input, s.parts[0]
	if first.event != nil {
		return p.submit(s, in)
	}
	taskID, err := p.taskOf(first)
	if err != nil {
		return err
	}
	switch body := first.body.(type) {
	case *waiting:
		return p.wait(in, p.now.Add(body.length))
	case *modelText:
		in.Output, err = p.output(body)
	case *blackboard.Profile:
		in.Profile = body
	case *rules.Claim:
		in.Claim = new(*body)
		in.Claim.TaskID = taskID
	case *rules.Answer:
		in.Answer = new(*body)
		in.Answer.TaskID = taskID
	case *rules.Approve:
		in.Approve = new(*body)
		in.Approve.TaskID = taskID
	case *rules.Beat:
		in.Beat = new(*body)
		in.Beat.Lease, err = p.leaseOf(taskID, first)
	case *rules.Report:
		in.Report = new(*body)
		in.Report.Lease, err = p.leaseOf(taskID, first)
	default:
		in.Cancel, in.TakeOver = in.Cancel || first.verb == "cancel", cmp.Or(taskID, in.TakeOver)
	}
	if err != nil {
		return err
	}
	return p.apply(in)
}

func (p *player) submit(s *step, in rules.Input) error {
	window := s.window
	window.Events = make([]blackboard.Event, len(s.parts))
	for i, part := range s.parts {
		taskID, err := p.taskOf(part)
		if err != nil {
			return err
		}
		payload := part.body
		switch body := payload.(type) {
		case *blackboard.Feedback:
			feedback := *body
			feedback.TaskID, payload = taskID, &feedback
		case *handoff.ActionInfo:
			action := *body
			action.TaskID, payload = taskID, &action
		}
		if window.Events[i] = *part.event; payload != nil {
			if window.Events[i].Payload, err = fastjson.Marshal(payload); err != nil {
				return err
			}
		}
	}
	if s.uncut {
		in.Events = window.Events
	} else {
		in.Window = &window
	}
	return p.apply(in)
}

// taskOf returns the id of the task that a part is about, if it is about one.
func (p *player) taskOf(part *part) (string, error) {
	switch {
	case part.key == "":
		return "", nil
	case p.stand != nil:
		return p.stand(part.key)
	case part.subject.TaskID != "":
		return part.subject.TaskID, nil
	}
	return p.taskNamed(part.key)
}

// taskNamed reads "flight" as the key's newest task, "flight#1" as its first, and "task-3" as itself.
func (p *player) taskNamed(name string) (string, error) {
	if ids := p.tasks[name]; len(ids) > 0 {
		return ids[len(ids)-1], nil
	}
	key, written, _ := strings.Cut(name, "#")
	if number, err := strconv.Atoi(written); err == nil && number >= 1 && number <= len(p.tasks[key]) {
		return p.tasks[key][number-1], nil
	}
	if strings.HasPrefix(name, "task-") {
		return name, nil
	}
	return "", fmt.Errorf("no stage is named %.60q yet", name)
}

func (p *player) leaseOf(taskID string, part *part) (rules.LeaseRef, error) {
	leases := p.leases[taskID]
	number := cmp.Or(part.subject.Lease, len(leases))
	if p.stand != nil {
		number = min(number, len(leases))
	}
	if number < 1 || number > len(leases) {
		return rules.LeaseRef{}, fmt.Errorf("%.60q has no such lease: it has been claimed %d times", part.key, len(leases))
	}
	return leases[number-1], nil
}

// wait fires each timer at its own time, as a running service would.
func (p *player) wait(in rules.Input, until blackboard.Time) error {
	for in.At = p.now; in.At < until; {
		// No run or delivery loses its node unless the file says so.
		timers := *p.state
		timers.Runs, timers.Outboxes = nil, [blackboard.LogCount]blackboard.Outbox{}
		if in.At = timers.NextWake(); in.At <= p.now || in.At > until {
			in.At = until
		}
		if err := p.apply(in); err != nil {
			return err
		}
	}
	return nil
}

// output reads a step's text with its run's parser, so that a tag may span steps. A step that gives its run_id, as
// exported ones do, is whole in itself.
func (p *player) output(text *modelText) (*rules.Output, error) {
	output := text.output
	if !text.open && output.End == nil {
		output.End = new(text.end)
	}
	if output.RunID != "" {
		output.Chunks = slices.Concat(output.Chunks, chunksOf(text.purpose, text.text))
		return &output, nil
	}
	if output.RunID = p.runOf(text); output.RunID == "" {
		return nil, fmt.Errorf("no such %s call is under way; %s", text.purpose, p.describeRuns())
	}
	output.Chunks = slices.Concat(output.Chunks, p.read(output.RunID, text.purpose, text.text, output.End))
	return &output, nil
}

// read passes more of a run's text to its parser. What a broken stream left open is lost.
func (p *player) read(runID string, purpose brain.Purpose, text string, end *blackboard.End) []blackboard.Chunk {
	parser := p.parsers[runID]
	if parser == nil {
		parser = tags.NewParser(purpose.Plain())
		p.parsers[runID] = parser
	}
	chunks := closed(nil, parser.Write(text))
	if end != nil && end.Fault == nil && !end.HandedOver {
		chunks = closed(chunks, parser.Close())
	}
	return chunks
}

func chunksOf(purpose brain.Purpose, text string) []blackboard.Chunk {
	if text == "" {
		return nil
	}
	parser := tags.NewParser(purpose.Plain())
	chunks := closed(nil, parser.Write(text))
	return closed(chunks, parser.Close())
}

func closed(chunks []blackboard.Chunk, events []tags.Event) []blackboard.Chunk {
	for _, event := range events {
		if event.Closed {
			chunks = append(chunks, blackboard.Chunk{Tag: event.Tag, Body: event.Text, Unclosed: event.Unclosed})
		}
	}
	return chunks
}

// runOf returns the newest run that fits.
func (p *player) runOf(text *modelText) string {
	if text.stale {
		return p.cancelled[text.purpose]
	}
	for _, run := range slices.Backward(p.state.Runs) {
		intent := p.state.Intent(run.IntentID)
		if run.Purpose == text.purpose && (text.which == "" || text.which == run.ID || intent != nil && text.which == intent.Ref()) {
			return run.ID
		}
	}
	return ""
}

func (p *player) describeRuns() string {
	if len(p.state.Runs) == 0 {
		return "no brain is being asked"
	}
	var runs []string
	for _, run := range p.state.Runs {
		runs = append(runs, fmt.Sprintf("%s (%s)", run.Purpose, run.ID))
	}
	return "these are: " + strings.Join(runs, ", ")
}

// apply gives the rules one input, and only the index keys that they say they need.
func (p *player) apply(in rules.Input) error {
	p.now = cmp.Or(in.At, p.now)
	in.At, in.Settings = p.now, p.settings
	var index rules.Index
	if keys := rules.Needs(p.state, &in); len(keys) > 0 {
		index = make(rules.Index, len(keys))
		for _, key := range keys {
			index[key] = p.index[key]
		}
	}
	result, err := rules.Step(p.sessionID, p.state, &in, index)
	if refusal, ok := errors.AsType[*blackboard.Error](err); ok {
		p.refused(refusal, false)
		return nil
	} else if err != nil {
		return err
	}
	if len(result.Records) > 0 {
		if err := p.keep(result); err != nil {
			return err
		}
	}
	if refusal, ok := errors.AsType[*blackboard.Error](result.Refusal); ok {
		// A journal does not say what its callers were told, so an export cannot.
		p.refused(refusal, in.Seed != "" && len(result.Records) > 0)
	} else if result.Reply != nil {
		p.seen = append(p.seen, observation{name: "reply", optional: true, payload: result.Reply})
	}
	if claim, ok := result.Reply.(*handoff.Claim); ok {
		_, lease, err := rules.ParseLease(claim.LeaseID)
		p.leases[lease.TaskID] = append(p.leases[lease.TaskID], lease)
		return err
	}
	return nil
}

func (p *player) keep(result *rules.Result) error {
	before := p.state
	p.state, p.settings = result.State, nil
	maps.Copy(p.index, result.Index)
	if p.state.Counters.Tasks > before.Counters.Tasks {
		for _, task := range p.state.Tasks {
			if before.Task(task.ID) == nil {
				p.tasks[task.Spec.Key] = append(p.tasks[task.Spec.Key], task.ID)
			}
		}
	}
	for _, record := range result.Records {
		p.observe(record.Type, record.Payload, p.state)
		if call, ok := record.Payload.(blackboard.CallRecord); ok && record.Type == blackboard.RecordCallEnded {
			delete(p.parsers, call.RunID)
			if call.Result == resultCancelled {
				p.cancelled[call.Purpose] = call.RunID
			}
		}
	}
	p.observeUsers(result.Frames)
	if p.options.KeepJournal {
		for i := range result.Records {
			entry, err := fastjson.Marshal(&result.Records[i])
			if err != nil {
				return err
			}
			p.outcome.Journal = append(p.outcome.Journal, entry)
		}
	}
	if p.options.AfterInput != nil {
		return p.options.AfterInput(before, result)
	}
	return nil
}
