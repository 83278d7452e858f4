package config

import (
	"cmp"
	"strings"
)

// Endpoint is a model at an OpenAI-compatible provider. An empty BaseURL is OpenAI.
type Endpoint struct {
	Model, BaseURL, APIKey string
}

// Configured reports whether there is a model to call and a provider to call it at.
func (e Endpoint) Configured() bool { return e.Model != "" && (e.BaseURL != "" || e.APIKey != "") }

// Purpose is the model for one kind of call, and the one to use when it fails. Fallback is zero unless one was set.
type Purpose struct {
	Endpoint
	Fallback Endpoint
}

// Offline reports whether the offline planner stands in for both brains.
func (c *Config) Offline() bool { return !c.Fast.Configured() }

// over fills e's gaps from parent. A key is inherited only along with its URL, so it never goes to another provider.
func (e Endpoint) over(parent Endpoint) Endpoint {
	e.Model = cmp.Or(e.Model, parent.Model)
	if e.BaseURL == "" || e.BaseURL == parent.BaseURL {
		e.BaseURL, e.APIKey = parent.BaseURL, cmp.Or(e.APIKey, parent.APIKey)
	}
	return e
}

func (p *Purpose) inherit(parent Endpoint) {
	p.Endpoint = p.over(parent)
	if p.Fallback != (Endpoint{}) {
		p.Fallback = p.Fallback.over(p.Endpoint)
	}
}

// follow is inherit, except that a purpose with no setting of its own also takes its parent's fallback.
func (p *Purpose) follow(parent Purpose) {
	if *p == (Purpose{}) {
		*p = parent
		return
	}
	p.inherit(parent.Endpoint)
}

func (p *Purpose) settings(purpose, preset, meaning string) []setting {
	prefix := "TASK_AGENT_" + strings.ToUpper(purpose)
	return []setting{
		{prefix + "_MODEL", preset, line(&p.Model), meaning},
		{prefix + "_BASE_URL", "", httpURL(&p.BaseURL), "Its own provider"},
		{prefix + "_API_KEY", "", key(&p.APIKey), "Its own key"},
		{prefix + "_FALLBACK_MODEL", "", line(&p.Fallback.Model), "The model to use when that one fails"},
		{prefix + "_FALLBACK_BASE_URL", "", httpURL(&p.Fallback.BaseURL), "The fallback's own provider"},
		{prefix + "_FALLBACK_API_KEY", "", key(&p.Fallback.APIKey), "The fallback's own key"},
	}
}
