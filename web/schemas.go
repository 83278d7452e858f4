package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/playbook"
)

// journalEvent and taskEvent describe entries that the service hands over already encoded.
type (
	journalEvent blackboard.Record[json.RawMessage]
	taskEvent    blackboard.Record[handoff.Notice]
)

// schemaSet derives JSON Schemas from Go types, and names one for each struct.
type schemaSet struct {
	named map[string]*jsonschema.Schema
	// known holds what stands for a type wherever it is used: a reference, or an enumeration.
	known map[reflect.Type]*jsonschema.Schema
	err   error
}

func newSchemaSet() *schemaSet {
	s := &schemaSet{
		named: map[string]*jsonschema.Schema{},
		known: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[json.RawMessage](): {Description: "Any JSON"}},
	}
	// Error codes and blocker reasons stay plain strings, since clients must expect new ones.
	enumerate(s, blackboard.NLPMessage, blackboard.TaskFeedback, blackboard.ActionInfo, blackboard.SystemInfo, blackboard.Others)
	enumerate(s, blackboard.IntentActive, blackboard.IntentCompleted, blackboard.IntentFailed, blackboard.IntentSuperseded, blackboard.IntentCancelled)
	enumerate(s, blackboard.PhaseIdle, blackboard.PhaseFast, blackboard.PhaseDeep, blackboard.PhaseInterrupted)
	enumerate(s, chat.FrameUser, chat.FrameMessage, chat.FrameDelta, chat.FrameAbort, chat.FrameAccepted, chat.FrameError)
	enumerate(s, chat.Acknowledgement, chat.Progress, chat.StageResult, chat.Blocker, chat.Final)
	enumerate(s, chat.Answered, chat.Planned, chat.Completed, chat.Cancelled, chat.Failed)
	enumerate(s, handoff.Draft, handoff.Active, handoff.Partial, handoff.Blocked, handoff.Completed, handoff.Failed, handoff.Superseded, handoff.Cancelled)
	enumerate(s, handoff.PriorityLow, handoff.PriorityNormal, handoff.PriorityHigh)
	enumerate(s, handoff.RiskLow, handoff.RiskHigh)
	enumerate(s, handoff.FastBrain, handoff.DeepBrain, handoff.Playbook)
	enumerate(s, handoff.OutcomeSuccess, handoff.OutcomeFailed, handoff.OutcomeBlocked, handoff.OutcomePartial)
	enumerate(s, handoff.ModeClaim, handoff.ModePush)
	enumerate(s, playbook.Draft, playbook.Validating, playbook.Shadow, playbook.Canary, playbook.Active, playbook.Retired)
	enumerate(s, playbook.Workflow, playbook.Fragment, playbook.Adapter, playbook.Validator)
	enumerate(s, blackboard.RouteReuse, blackboard.RouteHybrid, blackboard.RouteNew, blackboard.RouteClarify, blackboard.RouteReject)
	enumerate(s, frameSay, frameWindow, frameCancel, frameAnswer, frameApprove)

	// What the Go types hold as raw JSON, or leave to a check.
	s.known[reflect.TypeFor[eventBatch]()] = anyOf(schemaOf[blackboard.Event](s), schemaOf[[]blackboard.Event](s))
	refine[blackboard.Event](s, "payload", anyOf(schemaOf[blackboard.Utterance](s), schemaOf[blackboard.Feedback](s),
		schemaOf[handoff.ActionInfo](s), schemaOf[blackboard.Information](s)))
	refine[framePage](s, "frames", schemaOf[[]chat.Frame](s))
	refine[journalPage](s, "events", schemaOf[[]journalEvent](s))
	refine[approveRequest](s, "approved", schemaOf[bool](s))
	refine[errorReply](s, "error", schemaOf[blackboard.Error](s))
	return s
}

func enumerate[T ~string](s *schemaSet, values ...T) {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	s.known[reflect.TypeFor[T]()] = schema
}

func refine[T any](s *schemaSet, field string, schema *jsonschema.Schema) {
	schemaOf[T](s)
	s.named[schemaName(reflect.TypeFor[T]())].Properties[field] = schema
}

func anyOf(schemas ...*jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: schemas}
}

func schemaOf[T any](s *schemaSet) *jsonschema.Schema { return s.of(reflect.TypeFor[T]()) }

func schemaName(t reflect.Type) string { return strings.ToUpper(t.Name()[:1]) + t.Name()[1:] }

// of returns the schema of a value that is never null.
func (s *schemaSet) of(t reflect.Type) *jsonschema.Schema {
	if schema := s.known[t]; schema != nil {
		return schema
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s.of(t.Elem())
	case reflect.Slice:
		return &jsonschema.Schema{Type: "array", Items: s.of(t.Elem())}
	case reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: s.of(t.Elem())}
	}
	schema, err := jsonschema.ForType(t, nil)
	if err != nil {
		s.err = errors.Join(s.err, err)
		return &jsonschema.Schema{}
	}
	if t.Kind() != reflect.Struct || schema.Type != "object" {
		return schema
	}
	if t.Name() != "" {
		name := schemaName(t)
		if s.named[name] != nil {
			s.err = errors.Join(s.err, fmt.Errorf("two wire types are named %s", name))
		}
		s.named[name], s.known[t] = schema, &jsonschema.Schema{Ref: "#/components/schemas/" + name}
	}
	s.linkFields(t, schema)
	if reference := s.known[t]; reference != nil {
		return reference
	}
	return schema
}

// linkFields replaces the inlined schemas of a struct's fields with shared ones, and lets later versions add fields.
func (s *schemaSet) linkFields(t reflect.Type, schema *jsonschema.Schema) {
	schema.AdditionalProperties = nil
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if schema.Properties[name] == nil {
			continue
		}
		schema.Properties[name] = s.of(field.Type)
		if field.Type.Kind() == reflect.Pointer && slices.Contains(schema.Required, name) {
			schema.Properties[name] = anyOf(schema.Properties[name], &jsonschema.Schema{Type: "null"})
		}
	}
}
