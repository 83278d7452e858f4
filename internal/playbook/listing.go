package playbook

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/taskagent/task-agent/blackboard"
)

// PlaybookSummary describes a playbook by one of its versions: the one in use or the latest, unless another was asked for.
type PlaybookSummary struct {
	Name        string `json:"name"`
	Kind        Kind   `json:"kind"`
	Description string `json:"description"`
	PlaybookVersion
	// Versions lists all of them, oldest first.
	Versions []PlaybookVersion `json:"versions"`
	// Usage covers all versions. Only lists and details have it.
	Usage *PlaybookUsage `json:"usage,omitempty"`
}

// PlaybookDetail adds the version's file, as it was imported.
type PlaybookDetail struct {
	PlaybookSummary
	Source string `json:"source"`
}

// PlaybookList is a page of playbooks. Next, if set, is the After of the next page.
type PlaybookList struct {
	Playbooks []PlaybookSummary `json:"playbooks"`
	Next      string            `json:"next,omitempty"`
}

// Filter selects playbooks. With a Query they are those in use, best first; otherwise they are in order of name.
type Filter struct {
	Query string
	// Status keeps those with a version that has it, and describes them by that version.
	Status Status
	After  string
	Limit  int
}

func (e *entry) lead() *version { return cmp.Or(e.newest(Active, Canary, Shadow), e.latest()) }

func (e *entry) summary(v *version) PlaybookSummary {
	asset := cmp.Or(v.Asset, e.latest().Asset)
	return PlaybookSummary{
		Name: e.Name, Kind: asset.Kind, Description: asset.Description, PlaybookVersion: v.PlaybookVersion,
		Versions: mapped(e.Versions, func(v version) PlaybookVersion { return v.PlaybookVersion }),
	}
}

// List returns the playbooks that pass a filter, with their usage.
func (r *Registry) List(ctx context.Context, filter Filter) (PlaybookList, error) {
	list := PlaybookList{Playbooks: []PlaybookSummary{}}
	if filter.Status != "" && filter.Status != Retired && !slices.Contains(lifecycle, filter.Status) {
		return list, blackboard.Refuse(blackboard.CodeInvalid, "status: must be draft, validating, shadow, canary, active or retired")
	}
	wanted := func(e *entry) bool { return filter.Status == "" || e.newest(filter.Status) != nil }
	var found []*entry
	err := r.current(ctx, func() error {
		if filter.Query == "" {
			found = slices.DeleteFunc(slices.Collect(maps.Values(r.entries)), func(e *entry) bool { return e.Name <= filter.After || !wanted(e) })
		}
		return nil
	})
	if err != nil {
		return list, err
	}
	slices.SortFunc(found, func(a, b *entry) int { return cmp.Compare(a.Name, b.Name) })
	if filter.Query != "" {
		found = r.rank(r.shelf.Load(), filter.Query, r.embedQuery(ctx, filter.Query), filter.Limit, wanted)
	} else if len(found) > filter.Limit {
		found = found[:filter.Limit]
		list.Next = found[len(found)-1].Name
	}
	usage, err := r.usageOf(ctx, mapped(found, func(e *entry) string { return e.Name }))
	for i := range usage {
		summary := found[i].summary(cmp.Or(found[i].newest(filter.Status), found[i].lead()))
		summary.Usage = &usage[i]
		list.Playbooks = append(list.Playbooks, summary)
	}
	return list, err
}

// Get returns a version, or with 0 the one in use or the latest.
func (r *Registry) Get(ctx context.Context, name string, number int) (detail PlaybookDetail, err error) {
	err = r.current(ctx, func() error {
		if e := r.entries[name]; e != nil && number == 0 {
			number = e.lead().Version
		}
		f, err := r.file(ctx, name, number)
		if err == nil {
			v := r.entries[name].Versions[number-1]
			v.Asset = f.Asset
			detail = PlaybookDetail{r.entries[name].summary(&v), f.Text}
		}
		return err
	})
	if err != nil {
		return detail, err
	}
	usage, err := r.usageOf(ctx, []string{name})
	if err == nil {
		detail.Usage = &usage[0]
	}
	return detail, err
}
