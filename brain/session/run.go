package session

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/brain/tags"
	"github.com/taskagent/task-agent/internal/hub"
)

// longestRun ends a brain that neither finishes nor fails, so that no session stays thinking.
const longestRun = 30 * time.Minute

// performance is one run on its way from a brain, through the tag parser, to the session and its listeners.
type performance struct {
	service *Service
	slot    *slot
	run     *blackboard.Run
	// offered are the playbooks whose headers a think was shown.
	offered []blackboard.Playbook
	watched *watchedCall

	// stored counts the chunks that the session has taken, and pending are those that follow.
	stored  int
	pending []blackboard.Chunk
	// urgent is true if a pending chunk does something; reasoning can wait for the next commit.
	urgent bool

	// open is true while a spoken tag has text. Tags nested in it are numbered after it, to keep its message id.
	open   bool
	nested []blackboard.Chunk
	// unspoken is the open tag's text that a hold has kept from stream.
	unspoken strings.Builder
	stream   *hub.Stream
	streams  []*hub.Stream
	// voice is the answer of rules.Voice for the open tag and the state in heard.
	voice hub.Speech
	heard *blackboard.State
}

// perform does a run and stores its end. ctx ends when the run is no longer this node's.
func (s *Service) perform(ctx context.Context, slot *slot, state *blackboard.State, run *blackboard.Run) {
	p := &performance{service: s, slot: slot, run: run}
	defer func() { s.observers.called(p.watched) }() // Last, so that the turn does not wait for it.
	defer p.releaseStreams()
	request := rules.Request(slot.id, state, run)
	s.catalog.Show(request, state.Setup.Profile)
	p.offerPlaybooks(ctx, state.Setup.Profile, request)
	end, err := p.listen(ctx, request)
	p.watched.end(end, err != nil || ctx.Err() != nil || p.preempted())
	if err != nil || ctx.Err() != nil {
		return
	}
	if end.Fault != nil {
		s.log.Warn("a model call failed", "session", slot.id, "window", run.Origin.WindowID, "generation", run.Origin.Generation,
			"purpose", run.Purpose, "error", end.Fault)
	}
	p.pending = append(p.pending, p.nested...)
	_ = p.flush(ctx, end) // If this fails the run is over, or its lease runs out.
}

func (s *Service) brainFor(purpose brain.Purpose) (chosen brain.Brain, fast bool) {
	if purpose.Fast() {
		return s.fast, purpose != brain.Summarize
	}
	return s.deep, false
}

// listen returns how the brain's stream ended, or an error if the session takes no more of it.
func (p *performance) listen(ctx context.Context, request *brain.Request) (end *blackboard.End, err error) {
	chosen, fast := p.service.brainFor(request.Purpose)
	leave, err := p.service.calls.enter(ctx, fast)
	if err != nil {
		return nil, err
	}
	defer leave()
	end = &blackboard.End{}
	defer func() {
		if cause := recover(); cause != nil {
			end.Fault = &brain.Fault{Cause: brain.CauseUnavailable, Detail: fmt.Sprint("the brain panicked: ", cause)}
		}
	}()
	callCtx, cancel := context.WithTimeout(ctx, longestRun)
	defer cancel()

	parser, began := tags.NewParser(request.Purpose.Plain()), time.Now()
	p.watched = p.watch(request)
	for piece, err := range chosen.Stream(callCtx, request) {
		p.watched.take(piece)
		end.Note(piece, began)
		if p.preempted() {
			return end, nil
		}
		if err := p.take(ctx, parser.Write(piece.Text), true); err != nil {
			return nil, err
		}
		if err != nil {
			end.Fault = brain.FaultOf(err)
			return end, nil
		}
	}
	if callCtx.Err() != nil {
		end.Fault = &brain.Fault{Cause: brain.CauseStalled, Detail: "the run took too long"}
	} else if !p.preempted() {
		err = p.take(ctx, parser.Close(), false)
	}
	return end, err
}

// preempted reports whether this is an acknowledgement that the reply has overtaken.
func (p *performance) preempted() bool {
	return p.run.Purpose == brain.Acknowledge && len(p.streams) == 0 && p.slot.replying.Load() >= p.run.Origin.Generation
}

// take streams spoken text and, if more is to come, stores the tags that have closed.
func (p *performance) take(ctx context.Context, events []tags.Event, more bool) error {
	for _, event := range events {
		chunk := blackboard.Chunk{Tag: event.Tag, Body: event.Text, Unclosed: event.Unclosed}
		switch {
		case event.Dropped:
			if p.stream != nil {
				p.stream.Release(ctx, true)
				p.streams = p.streams[:len(p.streams)-1]
				// An empty chunk uses up the aborted message's number.
				p.closeSpoken(blackboard.Chunk{Tag: tags.Reasoning})
			}
			p.unspoken.Reset()
		case !event.Closed:
			// Whether and how the text may stream can depend on a tag that closed just before it.
			if err := p.flushUrgent(ctx); err != nil {
				return err
			}
			p.speak(ctx, event)
		case p.open && !tags.Spoken(event.Tag):
			p.nested = append(p.nested, chunk)
		default:
			p.closeSpoken(chunk)
		}
	}
	if !more {
		return nil
	}
	return p.flushUrgent(ctx)
}

func (p *performance) closeSpoken(chunk blackboard.Chunk) {
	p.urgent = p.urgent || chunk.Tag != tags.Reasoning || len(p.nested) > 0 || len(p.pending) > 8
	p.pending = append(append(p.pending, chunk), p.nested...)
	p.open, p.nested, p.stream, p.heard = false, nil, nil, nil
	p.unspoken.Reset()
}

func (p *performance) speak(ctx context.Context, event tags.Event) {
	p.open = true
	state := p.slot.view.Load().state
	if state != p.heard {
		p.heard, p.voice.Kind = state, ""
		if run := state.Run(p.run.ID); run != nil {
			p.voice = hub.Speech{
				MessageID: rules.MessageID(run.ID, p.stored+len(p.pending)+1), RunID: run.ID, Kind: rules.Voice(state, run, event.Tag),
				WindowID: run.Origin.WindowID, Generation: run.Origin.Generation, Since: state.Seq,
			}
		}
	}
	text := event.Text
	if p.voice.Kind == "" || p.unspoken.Len() > 0 {
		if p.unspoken.WriteString(text); p.voice.Kind == "" {
			return
		}
		text = p.unspoken.String()
		p.unspoken.Reset()
	}
	if p.stream == nil {
		p.stream = p.service.hub.Open(p.slot.id, p.voice)
		p.streams = append(p.streams, p.stream)
		p.service.observers.speaking(p.slot.id, p.run.Origin)
		if p.run.Purpose == brain.Think {
			p.slot.replying.Store(p.run.Origin.Generation)
		}
	}
	p.stream.Write(ctx, text, state.Counters.Frames)
}

func (p *performance) flushUrgent(ctx context.Context) error {
	if !p.urgent {
		return nil
	}
	return p.flush(ctx, nil)
}

func (p *performance) flush(ctx context.Context, end *blackboard.End) error {
	output := &rules.Output{RunID: p.run.ID, First: p.stored + 1, Chunks: p.pending, End: end}
	p.stored, p.pending, p.urgent = p.stored+len(p.pending), nil, false
	return p.service.persist(ctx, p.slot.id, rules.Input{Output: output, Playbooks: p.namedPlaybooks(output.Chunks)})
}

// releaseStreams aborts the run's unfinished messages, unless a hold keeps them for later.
func (p *performance) releaseStreams() {
	held := false
	for _, piece := range p.slot.view.Load().state.Held {
		held = held || piece.RunID == p.run.ID
	}
	for _, stream := range p.streams {
		stream.Release(context.WithoutCancel(p.service.ctx), !held)
	}
}
