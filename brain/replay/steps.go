package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/handoff"
)

// step is one input, with what is expected of it.
type step struct {
	// parts has one entry, or one for each event of a window.
	parts []*part
	// input holds what the parts do not say.
	input  rules.Input
	window blackboard.Window
	// uncut events are left for the service to cut into windows. A live run does not wait before an early step.
	uncut, early bool

	expected []*clause
	// quiet names the kinds of output that need no mention.
	quiet      []string
	line, last int
}

// part is what one verb says.
type part struct {
	verb string
	// key names a stage, and subject says exactly which of its tasks and leases.
	key     string
	subject subject
	// event is set if the part is one.
	event *blackboard.Event
	body  any
}

type subject struct {
	TaskID string `json:"task_id"`
	Lease  int    `json:"lease"`
}

// modelText is what a brain writes in one step.
type modelText struct {
	purpose brain.Purpose
	// which picks among the runs of that purpose: an intent's ref, or a run's id.
	which       string
	text        string
	open, stale bool
	output      rules.Output
	end         blackboard.End
}

type waiting struct {
	written string
	length  time.Duration
}

// purposes are verbs of their own. Any other is written `model PURPOSE`.
var purposes = []brain.Purpose{
	brain.Acknowledge, brain.Think, brain.Deep, brain.Report, brain.Summarize, brain.Diagnose, brain.Review, brain.Verify,
}

const verbs = "say, system, other, feedback, action, event, and, claim, heartbeat, result, answer, approve, decline, " +
	"take_over, cancel, wait, timers, profile, input, model, acknowledge, think, deep, report, summarize, diagnose, " +
	"review, verify, settings, session and ignore"

// newPart returns a verb's part with its defaults, or nil.
func newPart(verb string) *part {
	p := &part{verb: verb}
	event := func(kind blackboard.EventType, payload any) { p.event, p.body = &blackboard.Event{Type: kind}, payload }
	switch verb {
	case "say":
		event(blackboard.NLPMessage, &blackboard.Utterance{Speaker: "user"})
	case "system":
		event(blackboard.SystemInfo, &blackboard.Information{})
	case "other":
		event(blackboard.Others, &blackboard.Information{})
	case "feedback":
		event(blackboard.TaskFeedback, &blackboard.Feedback{})
	case "action":
		event(blackboard.ActionInfo, &handoff.ActionInfo{})
	case "event":
		event("", nil)
	case "claim":
		p.body = &rules.Claim{Worker: "worker", LeaseMS: 30_000}
	case "heartbeat":
		p.body = &rules.Beat{}
	case "result":
		p.body = &rules.Report{}
	case "answer":
		p.body = &rules.Answer{}
	case "approve", "decline":
		p.body = &rules.Approve{Approved: verb == "approve"}
	case "profile":
		p.body = &blackboard.Profile{}
	case "wait":
		p.body = &waiting{}
	case "model":
		p.body = &modelText{}
	case "take_over", "cancel", "timers", "input":
	default:
		if !slices.Contains(purposes, brain.Purpose(verb)) {
			return nil
		}
		p.body = &modelText{purpose: brain.Purpose(verb)}
	}
	return p
}

// form says where the pieces of a clause belong. Reading and exporting both go by it.
type form struct {
	usage string
	// words must all be given, and optional may follow them.
	words    []*string
	optional *string
	flags    []flag
	text     *string
	targets  []any
}

type flag struct {
	name string
	set  *bool
}

func (p *part) form() form {
	var f form
	ofTask := func(usage string, words ...*string) {
		f.usage, f.words, f.targets = usage, append([]*string{&p.key}, words...), []any{&p.subject}
	}
	switch body := p.body.(type) {
	case *blackboard.Utterance:
		f.usage, f.text = ": TEXT", &body.Text
	case *blackboard.Information:
		f.usage, f.text = ": TEXT", &body.Content
	case *blackboard.Feedback:
		ofTask(" KEY OUTCOME: TEXT", (*string)(&body.Outcome))
		f.text = &body.FeedbackText
	case *rules.Report:
		ofTask(" KEY OUTCOME: TEXT", (*string)(&body.Outcome))
		f.text = &body.FeedbackText
	case *handoff.ActionInfo:
		ofTask(" KEY NAME", &body.ActionName)
	case *rules.Answer:
		ofTask(" KEY: TEXT")
		f.text = &body.Text
	case *rules.Claim, *rules.Beat, *rules.Approve:
		ofTask(" KEY")
	case *waiting:
		return form{usage: " DURATION", words: []*string{&body.written}}
	case *modelText:
		f = form{
			usage: " [i1 or run-1] [open] [stale] [crash]: TEXT", optional: &body.which, text: &body.text, targets: []any{&body.output, &body.end},
			flags: []flag{{"open", &body.open}, {"stale", &body.stale}, {"crash", &body.end.HandedOver}},
		}
		if p.verb == "model" {
			f.usage, f.words = " PURPOSE"+f.usage, []*string{(*string)(&body.purpose)}
		}
		return f
	}
	if p.verb == "take_over" {
		ofTask(" KEY")
	}
	if p.body != nil {
		f.targets = append(f.targets, p.body)
	}
	if p.event != nil {
		f.targets = append(f.targets, p.event)
	}
	return f
}

// form returns the form of the step's i-th part. The first also speaks for the whole step.
func (s *step) form(i int) form {
	f := s.parts[i].form()
	if i > 0 {
		return f
	}
	if s.parts[0].event != nil {
		f.targets, f.flags = append(f.targets, &s.window), append(f.flags, flag{"uncut", &s.uncut})
	}
	f.targets, f.flags = append(f.targets, &s.input), append(f.flags, flag{"early", &s.early})
	return f
}

func (f *form) fill(c *clause) error {
	misfit := func(problem string) error { return fmt.Errorf("%s; write `%s%s`", problem, c.name, f.usage) }
	if len(c.words) < len(f.words) {
		return misfit("a word is missing")
	}
	for i, word := range c.words {
		at := slices.IndexFunc(f.flags, func(flag flag) bool { return flag.name == word })
		switch {
		case i < len(f.words):
			*f.words[i] = word
		case at >= 0:
			*f.flags[at].set = true
		case f.optional != nil && *f.optional == "":
			*f.optional = word
		default:
			return misfit(fmt.Sprintf("%.40q has no place here", word))
		}
	}
	if f.text != nil {
		*f.text = c.text
	} else if c.text != "" {
		return misfit("this step takes no text")
	}
	return setFields(f.targets, c.attrs)
}

// drain is the reverse of fill. It empties what it writes as words and text, so that only the rest become attributes.
func (f *form) drain(name string, defaults form) *clause {
	c := &clause{name: name}
	for _, word := range f.words {
		c.words, *word = append(c.words, *word), ""
	}
	for _, flag := range f.flags {
		if *flag.set {
			c.words, *flag.set = append(c.words, flag.name), false
		}
	}
	if f.text != nil {
		c.text, *f.text = *f.text, ""
	}
	c.attrs = changedFields(f.targets, defaults.targets)
	return c
}

// model returns the step's model text, or nil if it comes from outside.
func (s *step) model() *modelText {
	text, _ := s.parts[0].body.(*modelText)
	return text
}
