package session

import (
	"context"
	"slices"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session/rules"
	"github.com/taskagent/task-agent/brain/tags"
	"github.com/taskagent/task-agent/internal/playbook"
)

const (
	playbookUpkeep = 5 * time.Second
	// leastLesson is the fewest stages that are worth a draft that nobody asked for.
	leastLesson = 2
)

// PlaybookOptions configure the reuse of plans.
type PlaybookOptions struct {
	// Folder holds playbook files. New checks them and makes them active.
	Folder string
	// Embedder, such as a *model.Client, adds search by meaning.
	Embedder playbook.Embedder
	// Learn makes a draft of each plan that the deep brain wrote and that went well.
	Learn bool
}

// Playbooks returns the registry, as this node has it.
func (s *Service) Playbooks() *playbook.Registry { return s.playbooks }

// Refusal turns an error of the registry's store into one that a caller may see.
func (s *Service) Refusal(err error) error { return s.refusal(err) }

// readPlaybooks returns nil if there is no folder, and an empty batch for an empty one.
func readPlaybooks(folder string) (playbook.Batch, error) {
	if folder == "" {
		return nil, nil
	}
	sources, err := playbook.ReadPath(folder)
	if err != nil {
		return nil, err
	}
	return playbook.Load(sources)
}

// keepPlaybooks tries once before New returns, and then until the store answers.
func (s *Service) keepPlaybooks(folder playbook.Batch) {
	changed := make(chan struct{}, 1)
	first, cancel := context.WithTimeout(s.ctx, time.Second)
	defer cancel()
	s.follow(first, playbook.Channel, func([]byte) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	catchUp := func() {
		if folder == nil {
			_ = s.refusal(s.playbooks.Refresh(s.ctx))
		} else if s.refusal(s.playbooks.Install(s.ctx, folder)) == nil {
			folder = nil
		}
	}
	if first.Err() == nil && !s.away.Load() {
		catchUp()
	}
	s.spawn(func() {
		for {
			select {
			case <-s.ctx.Done():
				last, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), time.Second)
				_ = s.playbooks.Flush(last) // Only counts are lost.
				cancel()
				return
			case <-changed:
			case <-time.After(playbookUpkeep):
			}
			catchUp()
			_ = s.playbooks.Flush(s.ctx) // The next round tries again.
		}
	})
	failing := false
	s.every(time.Second, func() {
		err := s.playbooks.Embed(s.ctx)
		if err != nil && !failing && s.ctx.Err() == nil {
			s.log.Warn("playbooks could not be embedded, and are found by their words alone", "error", err)
		}
		if failing = err != nil; failing {
			pause(s.ctx, 6*playbookUpkeep)
		}
	})
}

// offerPlaybooks adds to a think's request the headers of the playbooks that fit its window.
func (p *performance) offerPlaybooks(ctx context.Context, profile blackboard.Profile, request *brain.Request) {
	if request.Purpose != brain.Think || !p.service.playbooks.InUse() {
		return
	}
	p.offered = p.service.playbooks.Offer(ctx, request.SessionID, profile, rules.UserWords(request.Window))
	for i, offer := range p.offered {
		if !slices.ContainsFunc(request.Playbooks, func(shown brain.Playbook) bool { return shown.Name == offer.Name }) {
			request.Playbooks = append(request.Playbooks, playbook.Header(&p.offered[i]))
		}
	}
}

// namedPlaybooks returns the versions on offer that these rulings name. They go into the journal with the input.
func (p *performance) namedPlaybooks(chunks []blackboard.Chunk) (named []blackboard.Playbook) {
	if len(p.offered) == 0 {
		return nil
	}
	var names []string
	for _, chunk := range chunks {
		if chunk.Tag == tags.Intent {
			ruling, _ := brain.ParseRuling(chunk.Body) // The step deals with an unreadable one.
			names = append(names, ruling.Playbook)
		}
	}
	for _, offer := range p.offered {
		if slices.Contains(names, offer.Name) {
			named = append(named, offer)
		}
	}
	return named
}

// actionTexts returns all of an input that may name actions, for which the step needs the catalogue's entries.
func actionTexts(in *rules.Input) []blackboard.Chunk {
	chunks := slices.Clip(in.Output.Chunks)
	for _, p := range in.Playbooks {
		for _, stage := range p.Stages {
			for _, step := range []*brain.Step{{Action: stage.Action}, stage.Confirm, stage.Cancel} {
				if step != nil {
					chunks = append(chunks, blackboard.Chunk{Body: step.Action})
				}
			}
		}
	}
	return chunks
}

// studyRecords counts what a commit has journaled, and learns from the intents that it completed.
func (s *Service) studyRecords(result *rules.Result) {
	inUse := s.playbooks.InUse()
	if !inUse && !s.learns {
		return
	}
	for _, record := range result.Records {
		if inUse {
			s.playbooks.Observe(record)
		}
		switch payload := record.Payload.(type) {
		case blackboard.PlaybookRecord:
			intent := result.State.Intent(payload.IntentID)
			if record.Type == blackboard.RecordPlaybookEnded && intent != nil && playbook.Hit(payload.Route) {
				s.playbooks.Served(rules.UserWords(intent.Brief.Request), payload.Name, payload.Served)
			}
		case blackboard.IntentView:
			if s.learns && payload.Status == blackboard.IntentCompleted && payload.Playbook == nil && payload.Revisions == 0 {
				s.spawn(func() { s.learnUnasked(result.State, payload.IntentID) })
			}
		}
	}
}

func (s *Service) learnUnasked(state *blackboard.State, intentID string) {
	if request, stages, err := rules.Lesson(state, intentID); err == nil && len(stages) >= leastLesson {
		_, _ = s.playbooks.Learn(s.ctx, request, stages) // Not every plan makes a playbook, and the reason may quote the user.
	}
}

// Learn makes a draft playbook of one of a session's last three completed intents.
func (s *Service) Learn(ctx context.Context, sessionID, intentID string) (playbook.PlaybookSummary, error) {
	if _, err := s.Session(sessionID); err != nil {
		return playbook.PlaybookSummary{}, err
	}
	known, err := s.current(ctx, sessionID)
	if err != nil {
		return playbook.PlaybookSummary{}, err
	}
	request, stages, err := rules.Lesson(known.state, intentID)
	if err != nil {
		return playbook.PlaybookSummary{}, err
	}
	draft, err := s.playbooks.Learn(ctx, request, stages)
	return draft, s.refusal(err)
}
