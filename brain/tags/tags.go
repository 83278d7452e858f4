// Package tags reads the tagged text that brains stream. It takes time linear in the text, bounded memory, and gives
// the same bodies however the text is split.
package tags

import "strings"

// The tags.
const (
	// Text stands for the whole answer of a plain call. No model writes it.
	Text         = "text"
	Intent       = "intent"
	Reply        = "reply"
	StageTask    = "stage_task"
	Keep         = "keep"
	Reasoning    = "reasoning"
	Milestone    = "milestone"
	Warning      = "warning"
	FinalSummary = "final_summary"
	Goal         = "goal"
	Context      = "context"
	Constraint   = "constraint"
	Fact         = "fact"
	Choice       = "choice"
	Checkpoint   = "checkpoint"
	Correction   = "correction"
	Diagnosis    = "diagnosis"
	Verdict      = "verdict"
	Review       = "review"

	// think is a model's own scratch block. It gives no event.
	think = "think"
)

// MaxBody is the size in bytes past which a body is cut off.
const MaxBody = 256 << 10

type kind uint8

const (
	prose kind = iota
	spoken
	data
	// aside is thought, in which other tags are only mentioned.
	aside
)

var kinds = map[string]kind{
	Text: spoken, Reply: spoken, FinalSummary: spoken,
	Keep: prose, Milestone: prose, Warning: prose,
	Reasoning: aside, think: aside,
	Intent: data, StageTask: data, Goal: data, Context: data, Constraint: data, Fact: data, Choice: data,
	Checkpoint: data, Correction: data, Diagnosis: data, Verdict: data, Review: data,
}

// Spoken reports whether a tag's text streams to the user.
func Spoken(tag string) bool { return kinds[tag] == spoken }

// JSON reports whether a tag holds a JSON object.
func JSON(tag string) bool { return kinds[tag] == data }

// Event is more text of an open spoken tag, or the end of a tag.
type Event struct {
	Tag string
	// Text is the whole trimmed body if Closed. Otherwise it is further whole runes of a spoken tag; these join to a
	// prefix of the body, and a tag that opens and closes within one Write has none.
	Text   string
	Closed bool
	// Unclosed marks a Closed body that lacked its closing tag or was cut off at MaxBody.
	Unclosed bool
	// Dropped withdraws the open spoken tag's text. Text after it starts afresh.
	Dropped bool
}

// spellings maps each name, in lower case and without separators, to its tag, and each shorter start of one to "".
var spellings = func() map[string]string {
	names := map[string]string{"thinking": think, "thought": think}
	for tag := range kinds {
		if tag != Text {
			names[strings.ReplaceAll(tag, "_", "")] = tag
		}
	}
	all := map[string]string{}
	for name := range names {
		for end := range len(name) {
			all[name[:end+1]] = names[name[:end+1]]
		}
	}
	return all
}()
