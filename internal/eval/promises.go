package eval

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/tags"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
)

// These checks know the journal's records and nothing of the rules or the tag parser, so that they can catch both.

const (
	measureBroken = "promises_broken"
	measureLeaks  = "chat_leaks"
	// A shorter thought, such as "Book it.", may also be said on purpose.
	shortestThought = 24
)

var (
	anyTag  = regexp.MustCompile(`</?[A-Za-z][\w-]*(\s+\w+=("[^"]*"|'[^']*'|[\w-]+))*\s*/?>|<[|｜][^\s<>|｜]+[|｜]>`)
	anyJSON = regexp.MustCompile(`\{\s*("[^"\n]+"|'[^'\n]+')\s*:|\{\s*\w+\s*:\s*["']|"\w+":\s*["\[{]`)
)

func (s *story) breach(format string, args ...any) {
	s.breaches = append(s.breaches, Finding{measureBroken, fmt.Sprintf(format, args...)})
}

func (s *story) checkCommit() {
	for _, id := range s.commit.released {
		t := s.tasks.get(id)
		if t.Spec == nil {
			continue
		}
		if s.commit.heldBefore && s.state.OnHold() {
			s.breach("stage %q went out while a user's message had no ruling", t.Spec.Key)
		}
		if t.released {
			continue
		}
		t.released = true
		if t.Spec.Risk == handoff.RiskHigh && !t.Approved {
			s.breach("high-risk stage %q went out with no approval", t.Spec.Key)
		}
		// A try that runs again is settled again.
		if !t.Spec.Redo && t.Spec.Settles == "" && slices.ContainsFunc(s.intents.get(t.Spec.IntentID).tasks, func(earlier *task) bool {
			return earlier != t && earlier.Status == handoff.Completed && earlier.Spec.Key == t.Spec.Key
		}) {
			s.breach("completed stage %q went out again", t.Spec.Key)
		}
	}
}

func (s *story) checkEnding() {
	if s.busy() {
		return
	}
	if slices.ContainsFunc(s.state.Unread, func(e *blackboard.Entry) bool {
		return e.FromUser() && e.Number > max(s.state.Turn.Tried, s.state.Turn.Ruled)
	}) {
		s.breach("a user's message reached no model")
	}
	if s.awaited {
		s.breach("the user's last message got no final or blocker")
	}
}

func (s *story) noteThoughts(chunks []blackboard.Chunk) {
	for _, chunk := range chunks {
		if chunk.Tag == tags.Reasoning && len(chunk.Body) >= shortestThought {
			s.thoughts = append(s.thoughts, chunk.Body)
		}
	}
}

// leaks finds markup and reasoning in chat. What a user or an agent wrote may be said back, and an approval shows
// its arguments on purpose.
func (s *story) leaks() (found []Finding) {
	heard, thoughts := s.heard.String(), byOpening(s.thoughts)
	for _, m := range s.messages {
		suspects := anyTag.FindAllString(m.Text, -1)
		if m.Payload.Reason != chat.ReasonApproval {
			suspects = append(suspects, anyJSON.FindAllString(m.Text, -1)...)
		}
		for at := 0; at+shortestThought <= len(m.Text); at++ {
			for _, thought := range thoughts[m.Text[at:at+shortestThought]] {
				if strings.HasPrefix(m.Text[at:], thought) {
					suspects = append(suspects, thought)
				}
			}
		}
		if at := slices.IndexFunc(suspects, func(text string) bool { return !strings.Contains(heard, text) }); at >= 0 {
			found = append(found, Finding{measureLeaks, fmt.Sprintf("a %s holds %.80q", m.Kind, suspects[at])})
		}
	}
	return found
}

func byOpening(thoughts []string) map[string][]string {
	index := map[string][]string{}
	for _, thought := range slices.Compact(slices.Sorted(slices.Values(thoughts))) {
		index[thought[:shortestThought]] = append(index[thought[:shortestThought]], thought)
	}
	return index
}
