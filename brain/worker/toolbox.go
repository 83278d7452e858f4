package worker

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/internal/retrieval"
	"github.com/taskagent/task-agent/internal/validate"
)

const (
	maxNameBytes     = 64
	descriptionBytes = 600
	// The tools are part of every prompt, so each byte of them is paid for in every round.
	offeredTools = 12
	offeredBytes = 6 << 10
	foundTools   = 4
	// announcedBytes bounds the descriptions, and again the schemas, so that a catalogue fits one request.
	announcedBytes = 320 << 10
)

var toolName = regexp.MustCompile(fmt.Sprintf(`^[A-Za-z0-9_-]{1,%d}$`, maxNameBytes))

type entry struct {
	Tool
	allowed bool
	// operatorArgs is a schema that must hold beside the tool's own.
	operatorArgs    json.RawMessage
	calls, failures *atomic.Int64
}

// tally leaves out the errors that are the caller's fault.
func (e *entry) tally(err error) {
	if refusal, ok := errors.AsType[*ToolError](err); ok && (refusal.Kind == BadArguments || refusal.Kind == Denied) {
		return
	}
	e.calls.Add(1)
	if err != nil {
		e.failures.Add(1)
	}
}

// reliability starts at 1 and falls towards a half for a tool that keeps failing.
func (e *entry) reliability() float64 {
	return 1 - float64(e.failures.Load())/float64(e.calls.Load()+2)/2
}

func takesArguments(tool *entry) bool { return len(gjson.GetBytes(tool.Args, "properties").Map()) > 0 }

type toolbox struct {
	tools  []*entry
	byName map[string]*entry
	index  *retrieval.Index[*entry]
}

func newToolbox(tools []Tool, allow, deny []string) (*toolbox, error) {
	for _, pattern := range slices.Concat(allow, deny) {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("tool pattern %q: %w", pattern, err)
		}
	}
	box := &toolbox{byName: map[string]*entry{}}
	var documents []retrieval.Document[*entry]
	for _, tool := range tools {
		if matches(deny, tool.Name) {
			continue
		}
		if err := box.check(tool); err != nil {
			return nil, fmt.Errorf("tool %q: %w", tool.Name, err)
		}
		e := &entry{Tool: tool, allowed: matches(allow, tool.Name) && tool.Risk != handoff.RiskHigh, calls: new(atomic.Int64), failures: new(atomic.Int64)}
		box.tools, box.byName[tool.Name] = append(box.tools, e), e
		text := strings.Join([]string{tool.Name, tool.Name, tool.Description, gjson.GetBytes(tool.Args, "properties.@keys").Raw}, "\n")
		documents = append(documents, retrieval.Document[*entry]{Value: e, Text: text})
	}
	box.index = retrieval.New(documents)
	return box, nil
}

// restricted returns a toolbox whose byName obeys the rules, which only ever take permission away.
func (b *toolbox) restricted(rules []handoff.Action) *toolbox {
	if len(rules) == 0 {
		return b
	}
	box := &toolbox{tools: b.tools, byName: maps.Clone(b.byName), index: b.index}
	for _, rule := range rules {
		if b.byName[rule.Name] == nil {
			continue
		}
		tool := *b.byName[rule.Name]
		box.byName[rule.Name] = &tool
		tool.operatorArgs, tool.SideEffects = rule.Args, tool.SideEffects || rule.SideEffects
		tool.Scopes, tool.Validators = slices.Concat(tool.Scopes, rule.Scopes), slices.Concat(tool.Validators, rule.Validators)
		if rule.Risk == handoff.RiskHigh || rule.SideEffects && rule.Risk == "" {
			tool.Risk, tool.allowed = handoff.RiskHigh, false
		}
	}
	return box
}

func (b *toolbox) check(tool Tool) error {
	_, reserved := controls[tool.Name]
	switch {
	case !toolName.MatchString(tool.Name):
		return fmt.Errorf("a name is 1 to %d letters, digits, _ or -", maxNameBytes)
	case reserved || b.byName[tool.Name] != nil:
		return errors.New("the name is taken")
	case tool.Run == nil && tool.delegate == nil:
		return errors.New("it has no Run")
	}
	err := validate.Schema(tool.Args)
	for _, validator := range tool.Validators {
		err = errors.Join(err, validate.Compile(validator))
	}
	return err
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// search names the usable tools that best fit a need, by relevance and past success.
func (b *toolbox) search(need string, limit int, usable func(*entry) bool) []string {
	hits := b.index.Search(retrieval.Query[*entry]{Text: need, Limit: 2 * limit, Filter: usable})
	for i, hit := range hits {
		hits[i].Score *= hit.Value.reliability()
	}
	slices.SortStableFunc(hits, func(a, b retrieval.Hit[*entry]) int { return cmp.Compare(b.Score, a.Score) })
	names := make([]string, min(limit, len(hits)))
	for i := range names {
		names[i] = hits[i].Value.Name
	}
	return names
}

// withheld says why a thread may not use a tool now, or returns "".
func (t *task) withheld(th *thread, tool *entry) string {
	switch {
	case th.delegation != nil && (tool.delegate != nil || !matches(th.delegation.tools, tool.Name)):
		return "this sub-agent may not use that tool"
	case len(tool.Scopes) > 0 && tool.Name != t.claim.Stage.Action:
		return "that tool needs scopes, so only a stage that names it may use it"
	case tool.Precondition != nil && !tool.Precondition(&t.claim, t.facts()):
		return "that tool's precondition is not met yet"
	}
	return ""
}

func (t *task) usable(th *thread) func(*entry) bool {
	return func(tool *entry) bool { return t.withheld(th, t.toolbox.byName[tool.Name]) == "" }
}

// offer chooses the tools of the next prompt: the stage's own, those last found or used, the relevant ones, and while
// there is room, any other. They are listed by name, so that the same choice gives the same prompt for a cache.
func (t *task) offer(th *thread) []model.Tool {
	card, usable := t.claim.Handoff.Task, t.usable(th)
	var wanted []string
	walk(*th.turns, func(s *step) bool {
		names := []string{s.Tool}
		if s.Tool == findTools {
			_ = json.Unmarshal(s.Output, &names) // A search that failed found nothing.
		}
		wanted = append(names, wanted...)
		return true
	})
	need := cmp.Or(th.goal, card.Goal+"\n"+strings.Join(card.CompletionCriteria, "\n"))
	wanted = slices.Concat([]string{t.claim.Stage.Action}, wanted, t.toolbox.search(need, offeredTools, usable))
	for _, tool := range t.toolbox.tools {
		wanted = append(wanted, tool.Name)
	}

	offered, room := []model.Tool{}, offeredBytes
	for _, name := range wanted {
		tool := t.toolbox.byName[name]
		if tool == nil || slices.ContainsFunc(offered, func(o model.Tool) bool { return o.Name == name }) || !usable(tool) {
			continue
		}
		described := model.Tool{Name: name, Description: clip(tool.Description, descriptionBytes), Parameters: tool.Args}
		if room -= len(described.Description) + len(tool.Args); len(offered) == offeredTools || room < 0 && len(offered) > 0 {
			offered = append(offered, controls[findTools])
			break
		}
		offered = append(offered, described)
	}
	slices.SortFunc(offered, func(a, b model.Tool) int { return strings.Compare(a.Name, b.Name) })
	return append(offered, controls[askUser], controls[giveUp])
}
