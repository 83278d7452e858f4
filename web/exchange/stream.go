package exchange

import (
	"context"
	"slices"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

// recheckEvery is how often the board is read while a brain works: a run can end without a frame.
const recheckEvery = time.Second

// Stream writes the response to a view, to its end. If ctx or the subscription ends first, the view ends with what
// explain makes of the cause. The session's work goes on either way.
func (r *Response) Stream(ctx context.Context, view View, explain func(error) *blackboard.Error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	s := stream{Response: r, view: view, texts: texts{view: view, held: r.held, open: map[string]*text{}}}
	view.Begin(r)
	ending, err := s.follow(ctx, end)
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		ending = Ending{Failure: explain(err)}
	}
	s.texts.withdrawAll()
	view.End(ending)
}

type stream struct {
	*Response
	view  View
	texts texts
}

func (s *stream) follow(ctx context.Context, end context.CancelCauseFunc) (Ending, error) {
	frames := make(chan *chat.Frame)
	stop, err := s.session.Subscribe(ctx, blackboard.Frames, s.cursor, chat.AdapterFunc(func(ctx context.Context, frame *chat.Frame) error {
		select {
		case frames <- frame:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}), end)
	if err != nil {
		return Ending{}, err
	}
	defer stop()

	for {
		// One commit may store several frames. A board is judged once all of its frames are out.
		now, err := look(ctx, s.session)
		for err == nil && s.cursor.After < now.board.LastSeq {
			_, err = s.next(ctx, frames, nil)
		}
		if err != nil {
			return Ending{}, err
		}
		if s.progress.over(now) {
			ending := s.progress.ending(now.board)
			ending.Asks, err = now.asks(ctx)
			return ending, err
		}
		var recheck <-chan time.Time
		if now.board.Processing.Phase != blackboard.PhaseIdle {
			recheck = time.After(recheckEvery)
		}
		for changed := false; !changed; {
			if changed, err = s.next(ctx, frames, recheck); err != nil {
				return Ending{}, err
			}
		}
	}
}

// next shows one frame, and reports whether the response may now be over.
func (s *stream) next(ctx context.Context, frames <-chan *chat.Frame, recheck <-chan time.Time) (bool, error) {
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case <-recheck:
		return true, nil
	case frame := <-frames:
		m := frame.Message
		return m != nil && (m.Kind == chat.Final || m.Kind == chat.Blocker), s.show(ctx, frame)
	}
}

func (s *stream) show(ctx context.Context, frame *chat.Frame) error {
	switch frame.Type {
	case chat.FrameDelta:
		s.texts.delta(frame)
		return nil
	case chat.FrameAbort:
		s.texts.withdraw(frame.MessageID)
		return nil
	}
	m := frame.Message
	shown := s.shows(frame)
	s.cursor.After = frame.Seq
	s.progress.note(frame, shown)
	if !shown {
		return nil
	}
	// The text goes last, so that a client that holds it has the rest.
	if err := s.showRevoked(ctx, m); err != nil {
		return err
	}
	if hasCard(m) {
		s.view.Card(cardOf(m))
	}
	if m.Kind != chat.StageResult {
		s.texts.whole(m)
	}
	return nil
}

func (s *stream) showRevoked(ctx context.Context, m *chat.Message) error {
	tasks := slices.DeleteFunc(slices.Clone(m.Payload.Revoked), func(id string) bool { return hasCard(m) && id == *m.TaskID })
	if len(tasks) == 0 {
		return nil
	}
	now, err := look(ctx, s.session)
	if err != nil {
		return err
	}
	now.board.LastSeq = s.cursor.After // A card must not name a message that the client has yet to get.
	cards, err := now.revoked(ctx, tasks)
	for _, card := range cards {
		s.view.Card(card)
	}
	return err
}
