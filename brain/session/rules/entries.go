package rules

import (
	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/internal/fastjson"
)

// Entries encodes what the step adds to each log of a session with this epoch. It leaves each frame's wire form on it.
func (r *Result) Entries(epoch string) (entries [blackboard.LogCount][][]byte, err error) {
	add := func(log blackboard.Log, value any) []byte {
		encoded, encodeErr := fastjson.Marshal(value)
		if encodeErr != nil {
			err = encodeErr
		}
		entries[log] = append(entries[log], encoded)
		return encoded
	}
	for i := range r.Records {
		add(blackboard.Journal, &r.Records[i])
	}
	for _, frame := range r.Frames {
		frame.Epoch = epoch
		frame.Encoded = add(blackboard.Frames, frame)
	}
	for i := range r.Handoffs {
		r.Handoffs[i].Epoch = epoch
		add(blackboard.Handoffs, &r.Handoffs[i])
	}
	return entries, err
}
