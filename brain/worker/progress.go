package worker

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/handoff"
)

const progressFormat = "task-agent.worker.v1"

// The sizes that keep prompts, progress and reports bounded.
const (
	excerptBytes     = 200
	noteBytes        = 1500
	summaryBytes     = 4 << 10
	observationBytes = 8 << 10
	resultBytes      = 24 << 10
	roundBytes       = 32 << 10
	historyBytes     = 40 << 10
	stageOutputBytes = 48 << 10
	reportedFacts    = 32
)

// progress is all that a successor needs to go on. It rides on heartbeats.
type progress struct {
	Format string  `json:"format"`
	Spent  Usage   `json:"spent"`
	Turns  []*turn `json:"turns"`
	Steps  int     `json:"steps"`
	// Direct is set when the one step is the stage's own call, which no model chose.
	Direct bool `json:"direct,omitempty"`
	// Clarified is what the user was asked, and answered, before the task began.
	Clarified *clarification `json:"clarified,omitempty"`
	// foreign is set when another kind of agent has worked on the task, to an extent unknown.
	foreign bool
}

type clarification struct {
	Question string `json:"question,omitempty"`
	Answer   string `json:"answer"`
}

// A turn is one round: the model's words, and either its calls or the reason why its result was sent back.
type turn struct {
	Text      string  `json:"text,omitempty"`
	Steps     []*step `json:"steps,omitempty"`
	Rejection string  `json:"rejection,omitempty"`
}

type state string

const (
	planned          state = ""
	awaitingApproval state = "awaiting_approval"
	awaitingAnswer   state = "awaiting_answer"
	// started is saved before a side effect begins. Whoever finds it cannot know whether the effect took place.
	started state = "started"
	// inDoubt is a started step that the user has been asked about.
	inDoubt  state = "in_doubt"
	finished state = "finished"
)

// A step is one call and what came of it.
type step struct {
	Number int             `json:"number"`
	CallID string          `json:"call_id,omitempty"`
	Extra  json.RawMessage `json:"extra,omitempty"`
	Tool   string          `json:"tool"`
	// Args is as the model wrote it, and may not be JSON.
	Args string `json:"args"`
	// Signature is the same for the same call, however its JSON is spaced and ordered.
	Signature string `json:"signature"`
	State     state  `json:"state,omitempty"`
	// AskedIn is the attempt that put the step to the user.
	AskedIn int `json:"asked_in,omitempty"`
	// Foreign is true if the step counts as started only because another kind of agent had the task.
	Foreign bool `json:"foreign,omitempty"`
	// Turns are those of a sub-agent.
	Turns []*turn `json:"turns,omitempty"`

	Output  json.RawMessage `json:"output,omitempty"`
	Digest  string          `json:"digest,omitempty"`
	Summary string          `json:"summary,omitempty"`
	Error   *ToolError      `json:"error,omitempty"`
	// Changed is true once the step's side effect has taken place, even if a validator then refused its output.
	Changed bool `json:"changed,omitempty"`
	// Shortened is true once Args and Output have been cut down to make room.
	Shortened bool `json:"shortened,omitempty"`
}

func (s *step) String() string { return s.Tool + " " + clip(s.Args, excerptBytes) }

func (t *task) newStep(call model.ToolCall) *step {
	t.progress.Steps++
	args := strings.TrimSpace(call.Arguments)
	if args == "" || args == "null" {
		args = "{}"
	}
	if canonical, err := canonicalJSON(args); err == nil {
		args = canonical
	}
	return &step{
		Number: t.progress.Steps, CallID: cmp.Or(call.ID, fmt.Sprint("call_", t.progress.Steps)), Extra: call.Extra,
		Tool: call.Name, Args: args, Signature: digest([]byte(call.Name + " " + args)),
	}
}

// is reports whether s is exactly this call.
func (s *step) is(action string, args json.RawMessage) bool {
	canonical, err := canonicalJSON(cmp.Or(string(args), "{}"))
	return err == nil && s.Tool == action && s.Args == canonical
}

// Fact is what one call showed, bound to its evidence.
type Fact struct {
	// ID is unique within the task: f1, f2 and so on.
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Args and Evidence are the start of the call's arguments and of its output. Digest covers the whole output.
	Args       string     `json:"args"`
	Evidence   string     `json:"evidence,omitempty"`
	Digest     string     `json:"digest,omitempty"`
	Error      *ToolError `json:"error,omitempty"`
	SideEffect bool       `json:"side_effect,omitempty"`
}

func (s *step) fact() Fact {
	return Fact{
		ID: fmt.Sprint("f", s.Number), Tool: s.Tool, Args: clip(s.Args, excerptBytes),
		Evidence: clip(string(s.Output), excerptBytes), Digest: s.Digest, Error: s.Error, SideEffect: s.Changed,
	}
}

func (t *task) facts() []Fact {
	facts := []Fact{}
	for s := range t.steps {
		if s.State == finished {
			facts = append(facts, s.fact())
		}
	}
	return facts
}

// steps yields every step of the task in the order in which they finish, those of sub-agents too.
func (t *task) steps(yield func(*step) bool) { walk(t.progress.Turns, yield) }

func walk(turns []*turn, yield func(*step) bool) bool {
	for _, turn := range turns {
		for _, s := range turn.Steps {
			if !walk(s.Turns, yield) || !yield(s) {
				return false
			}
		}
	}
	return true
}

func (t *task) restore() {
	saved := t.claim.Progress
	if json.Unmarshal(saved, &t.progress) != nil || t.progress.Format != progressFormat {
		t.progress = progress{Format: progressFormat, foreign: len(saved) > 0 && string(saved) != "null"}
	}
	if answer := t.claim.Answer; len(t.progress.Turns) == 0 && answer != "" && !asksForRetry(answer) {
		t.progress.Clarified = &clarification{clip(t.claim.Question, noteBytes), clip(answer, summaryBytes)}
	}
	for _, replaced := range t.claim.Replaces {
		var output Output
		_ = json.Unmarshal(replaced.Output, &output) // Another agent's output lists none.
		t.inherited = append(t.inherited, output.Effects...)
	}
}

func (t *task) save(ctx context.Context, actions ...handoff.ActionInfo) error {
	t.countTime()
	t.makeRoom()
	return t.lease.Save(ctx, handoff.Heartbeat{Progress: encode(t.progress), Actions: actions})
}

// record saves a finished step, even when the work has been told to stop. If that fails, the step has happened all the
// same and the report says so; nothing further with a side effect can start without a save of its own.
func (t *task) record(ctx context.Context, s *step, judgement string) {
	ctx, cancel := afterStop(ctx)
	defer cancel()
	details := struct {
		Fact
		Judgement string `json:"judgement,omitempty"`
	}{s.fact(), clip(judgement, noteBytes)}
	if err := t.save(ctx, handoff.ActionInfo{ActionName: clip(cmp.Or(s.Tool, "unnamed"), maxNameBytes), Details: encode(details)}); err != nil {
		t.options.Logger.Debug("a finished step may not be saved", "task_id", t.claim.Handoff.Task.TaskID, "error", err)
	}
}

// afterStop gives a little time to tell what has happened, even if ctx has ended.
func afterStop(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}

// makeRoom shortens the oldest steps while the history is too long. It spares the newest output, which nobody has read yet.
func (t *task) makeRoom() {
	size, newest := 0, 0
	for s := range t.steps {
		size += len(s.Args) + len(s.Output)
		if s.State == finished {
			newest = s.Number
		}
	}
	for s := range t.steps {
		if size <= historyBytes {
			return
		}
		if s.State == finished && !s.Shortened && s.Number != newest {
			size -= len(s.Args) + len(s.Output)
			s.Args, s.Output, s.Shortened = string(fit([]byte(s.Args), excerptBytes)), fit(s.Output, excerptBytes), true
			size += len(s.Args) + len(s.Output)
		}
	}
}

// fit returns output, or a JSON object with as much of its start as fits in limit.
func fit(output json.RawMessage, limit int) json.RawMessage {
	fitted := output
	for size := limit; len(fitted) > limit && size > 0; size = size * 3 / 4 {
		fitted = encode(map[string]any{"truncated": true, "start": clip(string(output), size)})
	}
	return fitted
}

func clip(text string, limit int) string {
	const mark = "…[cut]"
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:max(0, limit-len(mark))], "") + mark
}

func digest(data []byte) string { return fmt.Sprintf("%.12x", sha256.Sum256(data)) }

func canonicalJSON(text string) (string, error) {
	var value any
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return "", err
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return string(encode(value)), err
}

// Marshal encodes a value for a model to read: unlike json.Marshal, it leaves <, > and & as they are.
func Marshal(value any) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// encode is for the package's own values, which always have a JSON form.
func encode(value any) json.RawMessage {
	encoded, _ := Marshal(value)
	return encoded
}
