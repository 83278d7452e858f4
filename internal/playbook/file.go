// Package playbook reuses plans that were written in advance. Reading, routing and learning are pure, so that the
// session's step may call them; Registry keeps the versions on the store and finds those that fit a request.
package playbook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/internal/plan"
	"github.com/taskagent/task-agent/internal/textfile"
)

const (
	maxFileBytes = 64 << 10
	maxStages    = 256
)

// Kind says what an asset is. Only a workflow answers a request; the others are its parts. Actions have the catalogue.
type Kind string

// The kinds.
const (
	Workflow  Kind = "workflow"
	Fragment  Kind = "fragment"
	Adapter   Kind = "adapter"
	Validator Kind = "validator"
)

// Source is the text of a playbook file. Path only names it in errors.
type Source struct {
	Path string `json:"path,omitempty"`
	Text string `json:"text"`
}

// Asset is a playbook file as read.
type Asset struct {
	blackboard.Playbook `json:",inline"`
	Kind                Kind `json:"kind,omitempty"`
	// Action and Args are an adapter's, and Checkpoint is a validator's.
	Action     string          `json:"action,omitempty"`
	Args       json.RawMessage `json:"args,omitempty"`
	Checkpoint json.RawMessage `json:"checkpoint,omitempty"`
}

// ReadPath reads a file, or the YAML and JSON files below a folder, leaving out hidden ones.
func ReadPath(path string) ([]Source, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		text, err := textfile.Read(path)
		return []Source{{path, text}}, err
	}
	sources := []Source{}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := err == nil && name != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err != nil || hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return err
		}
		name = filepath.Join(path, name)
		text, err := textfile.Read(name)
		sources = append(sources, Source{name, text})
		return err
	})
	return sources, err
}

var validName = regexp.MustCompile(`^[\p{L}\p{N}][\p{L}\p{N}_.-]{0,79}$`)

// Parse reads one file, without looking up the parts that it names.
func Parse(text string) (*Asset, error) {
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("longer than %d bytes", maxFileBytes)
	}
	text, err := textfile.Decode([]byte(text))
	if err != nil {
		return nil, err
	}
	var written Asset
	if err := textfile.DecodeYAML(text, &written); err != nil {
		return nil, err
	}
	written.Kind = cmp.Or(written.Kind, Workflow)
	switch {
	case !validName.MatchString(written.Name):
		return nil, errors.New("name: must be 1 to 80 letters, digits, dots, hyphens and underscores")
	case !slices.Contains([]Kind{Workflow, Fragment, Adapter, Validator}, written.Kind):
		return nil, errors.New("kind: must be workflow, fragment, adapter or validator; actions belong in the catalogue")
	case written.Version != 0 || written.Shadow:
		return nil, errors.New("version, shadow: the registry sets these; leave them out")
	}
	return asStored(&written)
}

// asStored gives raw JSON the form that it has when read back, so that digests and states compare equal.
func asStored(asset *Asset) (*Asset, error) {
	encoded, err := json.Marshal(asset)
	if err != nil {
		return nil, err
	}
	stored := &Asset{}
	return stored, json.Unmarshal(encoded, stored)
}

// Resolve inlines the parts that an asset names and checks the whole. A later change to a part does not reach it.
func Resolve(asset *Asset, find func(name string) *Asset) (*Asset, error) {
	whole := *asset
	var err error
	if whole.Stages, err = inline(asset.Stages, find, []string{asset.Name}); err != nil {
		return nil, err
	}
	if err := lint(&whole); err != nil {
		return nil, err
	}
	return asStored(&whole)
}

func inline(stages []blackboard.PlaybookStage, find func(string) *Asset, within []string) (all []blackboard.PlaybookStage, err error) {
	part := func(name string, kind Kind) *Asset {
		if found := find(name); found != nil && found.Kind == kind {
			return found
		}
		err = cmp.Or(err, fmt.Errorf("stages: there is no %s named %q", kind, name))
		return &Asset{}
	}
	for _, stage := range stages {
		if slices.Contains(within, stage.Use) {
			return nil, fmt.Errorf("stages: the fragment %q uses itself", stage.Use)
		}
		more := []blackboard.PlaybookStage{stage}
		if stage.Use != "" {
			if encoded, _ := json.Marshal(stage.Stage); string(encoded) != `{"goal":""}` || stage.Adapter != "" || stage.Validators != nil {
				return nil, fmt.Errorf("stages: beside `use: %s` there may be only `when`", stage.Use)
			}
			var inner error
			more, inner = inline(part(stage.Use, Fragment).Stages, find, append(slices.Clip(within), stage.Use))
			err = cmp.Or(err, inner)
			for i := range more {
				more[i].When = both(stage.When, more[i].When)
			}
		}
		if stage.Adapter != "" {
			adapter := part(stage.Adapter, Adapter)
			more[0].Action, more[0].Args, more[0].Adapter = cmp.Or(stage.Action, adapter.Action), overlay(adapter.Args, stage.Args), ""
		}
		for _, name := range stage.Validators {
			var unmerged error
			more[0].Checkpoint, unmerged = bothChecks(more[0].Checkpoint, part(name, Validator).Checkpoint)
			more[0].Validators, err = nil, cmp.Or(err, unmerged)
		}
		if all = append(all, more...); len(all) > maxStages {
			err = fmt.Errorf("stages: more than %d", maxStages)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func both(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return "(" + a + ") && (" + b + ")"
}

func bothChecks(first, second json.RawMessage) (json.RawMessage, error) {
	a, errA := plan.ReadCheckpoint(first)
	b, errB := plan.ReadCheckpoint(second)
	merged := brain.Checkpoint{Holds: slices.Concat(a.Holds, b.Holds), Verify: strings.TrimSpace(a.Verify + " " + b.Verify), Schema: slices.Concat(a.Schema, b.Schema)}
	if len(a.Schema) > 0 && len(b.Schema) > 0 {
		merged.Schema = encode(map[string]any{"allOf": []json.RawMessage{a.Schema, b.Schema}})
	}
	return encode(merged), cmp.Or(errA, errB)
}

// overlay returns the fields of two JSON objects; the second wins.
func overlay(under, over json.RawMessage) json.RawMessage {
	fields := fieldsOf(under)
	maps.Copy(fields, fieldsOf(over))
	if len(fields) == 0 {
		return nil
	}
	return encode(fields)
}

func fieldsOf(object json.RawMessage) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(object, &fields) != nil || fields == nil {
		return map[string]json.RawMessage{}
	}
	return fields
}

func encode(value any) json.RawMessage {
	encoded, _ := json.Marshal(value) // Every raw part was read as JSON.
	return encoded
}
