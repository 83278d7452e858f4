package main

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"
)

type object = map[string]any

// outlet gets more text of a message, and at last the whole of it.
type outlet func(kind, text string, whole bool)

// takeTurn makes the three calls as task-agent does: acknowledge beside think, and deep once the intent has closed.
func takeTurn(ctx context.Context, stream streamer, text string, out outlet) (summary string, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		var whole strings.Builder
		defer func() { out("acknowledgement", whole.String(), true) }()
		return stream(ctx, "acknowledge", text, func(token string) {
			if whole.WriteString(token); token != "" {
				out("acknowledgement", token, false)
			}
		})
	})
	deep := func() error {
		return stream(ctx, "deep", text, (&tagReader{on: func(tag, text string, closed bool) {
			switch {
			case tag == "stage_task" && closed:
				out("stage_result", text, true)
			case tag == "final_summary":
				summary = text
				out("final", text, closed)
			}
		}}).write)
	}
	group.Go(func() error {
		return stream(ctx, "think", text, (&tagReader{on: func(tag, text string, closed bool) {
			switch {
			case tag == "intent" && closed:
				group.Go(deep)
			case tag == "reply":
				out("progress", text, closed)
			}
		}}).write)
	})
	err = group.Wait()
	return summary, err
}

// tagReader is the least parser that reads the scripted model: tags do not nest, and their text holds no "<".
type tagReader struct {
	// on gets new text of a tag, and all of it when the tag closes.
	on         func(tag, text string, closed bool)
	name, body strings.Builder
	tag        string
	inName     bool
}

func (r *tagReader) write(token string) {
	for token != "" {
		var part string
		var found bool
		if !r.inName {
			if part, token, r.inName = strings.Cut(token, "<"); part != "" {
				r.body.WriteString(part)
				r.on(r.tag, part, false)
			}
			continue
		}
		part, token, found = strings.Cut(token, ">")
		if r.name.WriteString(part); !found {
			return
		}
		if strings.HasPrefix(r.name.String(), "/") {
			r.on(r.tag, r.body.String(), true)
		}
		r.tag, r.inName = r.name.String(), false
		r.name.Reset()
		r.body.Reset()
	}
}
