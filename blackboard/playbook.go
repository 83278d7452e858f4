package blackboard

import (
	"encoding/json"

	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/handoff"
)

// The journal's records of playbooks. Their payload is a PlaybookRecord.
const (
	RecordPlaybookRouted = "playbook.routed"
	RecordPlaybookEnded  = "playbook.ended"
)

// Playbook is a plan written in advance, with all its parts inlined, so that a step needs nothing else to run it.
type Playbook struct {
	Name        string   `json:"name"`
	Version     int      `json:"version,omitempty"`
	Description string   `json:"description,omitempty"`
	Examples    []string `json:"examples,omitempty"`
	// Params are JSON Schemas by name. One with no default is required.
	Params map[string]json.RawMessage `json:"params,omitempty"`
	// Scopes, Risk and Data say who may use it.
	Scopes []string     `json:"scopes,omitempty"`
	Risk   handoff.Risk `json:"risk,omitempty"`
	Data   string       `json:"data,omitempty"`
	// Links name the playbooks that are offered along with it.
	Links  []string        `json:"links,omitempty"`
	Gap    GapLimits       `json:"gap,omitzero"`
	Stages []PlaybookStage `json:"stages,omitempty"`
	Cases  []PlaybookCase  `json:"cases,omitempty"`
	// Shadow has it compared with what is really done, instead of run.
	Shadow bool `json:"shadow,omitempty"`
}

// PlaybookStage is a stage whose texts and args may bind parameters.
type PlaybookStage struct {
	brain.Stage `json:",inline"`
	// When is a condition on parameters and earlier results. The stage is skipped if it is false.
	When string `json:"when,omitempty"`
	// Use, Adapter and Validators name a fragment, an adapter and validators, until they are inlined.
	Use        string   `json:"use,omitempty"`
	Adapter    string   `json:"adapter,omitempty"`
	Validators []string `json:"validators,omitempty"`
}

// PlaybookCase is a request with the args that a model would read from it, and what should come of them.
type PlaybookCase struct {
	Request string          `json:"request"`
	Args    json.RawMessage `json:"args,omitempty"`
	// Route, if empty, is whichever runs the stages. Stages, if set, are the keys that are issued.
	Route  Route    `json:"route,omitempty"`
	Stages []string `json:"stages,omitempty"`
}

// GapLimits bound what the deep brain may add to a playbook.
type GapLimits struct {
	SideEffects bool `json:"side_effects,omitempty"`
	Stages      int  `json:"stages,omitempty"`
	Calls       int  `json:"calls,omitempty"`
	Tokens      int  `json:"tokens,omitempty"`
}

// Route is what code made of a ruling that named a playbook.
type Route string

// The routes.
const (
	RouteReuse   Route = "reuse"
	RouteHybrid  Route = "hybrid"
	RouteNew     Route = "new"
	RouteClarify Route = "clarify"
	RouteReject  Route = "reject"
)

// PlaybookUse is what an intent keeps of the playbook that its ruling named.
type PlaybookUse struct {
	PlaybookChoice
	// Pending is the version that the intent began with, until its stages are issued or it is given up.
	Pending *Playbook       `json:"pending,omitempty"`
	Args    json.RawMessage `json:"args,omitempty"`
	// More is the ruling's "deep": there is more to do than the playbook covers.
	More bool `json:"more,omitempty"`
	// Asked is the parameter that the user has been asked for.
	Asked string `json:"asked,omitempty"`
	// Gap is set while the deep brain is held to it.
	Gap *GapLimits `json:"gap,omitempty"`
	// ShadowVersion would have done ShadowWork, which is compared with the intent's stages when it ends.
	ShadowVersion int      `json:"shadow_version,omitempty"`
	ShadowWork    []string `json:"shadow_work,omitempty"`
}

// PlaybookChoice names a version and its route. Version is 0 if no playbook of that name was on offer to run.
type PlaybookChoice struct {
	Name    string `json:"name"`
	Version int    `json:"version,omitempty"`
	Route   Route  `json:"route,omitempty"`
}

// PlaybookRecord is the payload of playbook.routed and playbook.ended.
type PlaybookRecord struct {
	IntentID string `json:"intent_id"`
	PlaybookChoice
	// Reason says why the route is not reuse.
	Reason string `json:"reason,omitempty"`
	// Served is true if the intent completed with no revision.
	Served bool `json:"served,omitempty"`
	// ShadowVersion is set if one was compared with a completed intent, and Agreed if it would have done the same.
	ShadowVersion int  `json:"shadow_version,omitempty"`
	Agreed        bool `json:"agreed,omitempty"`
}
