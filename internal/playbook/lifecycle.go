package playbook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskagent/task-agent/blackboard"
)

const (
	defaultShare = 0.1
	maxLessons   = 16
)

var lifecycle = []Status{Draft, Validating, Shadow, Canary, Active}

// Batch is files that have been read and checked together.
type Batch []file

// Load reads files whose parts are all among them, and replays their cases.
func Load(sources []Source) (Batch, error) {
	batch, err := read(sources, func(string) *Asset { return nil })
	for i, f := range batch {
		if problems := RunCases(&f.Asset.Playbook, time.Now()); problems != nil {
			return nil, invalid(sources, i, strings.Join(problems, "; "))
		}
	}
	return batch, err
}

func invalid(sources []Source, i int, cause any) error {
	return blackboard.Refuse(blackboard.CodeInvalid, "%s: %v", cmp.Or(sources[i].Path, fmt.Sprintf("files[%d]", i)), cause)
}

func read(sources []Source, stored func(name string) *Asset) (Batch, error) {
	batch, byName := make(Batch, len(sources)), map[string]*Asset{}
	for i, source := range sources {
		asset, err := Parse(source.Text)
		if err == nil && byName[asset.Name] != nil {
			err = fmt.Errorf("name: another file has %q too", asset.Name)
		}
		if err != nil {
			return nil, invalid(sources, i, err)
		}
		batch[i], byName[asset.Name] = file{source.Text, asset}, asset
	}
	for i := range batch {
		var err error
		if batch[i].Asset, err = Resolve(batch[i].Asset, func(name string) *Asset { return cmp.Or(byName[name], stored(name)) }); err != nil {
			return nil, invalid(sources, i, err)
		}
	}
	return batch, nil
}

// digest ignores comments and layout.
func (f file) digest() string { return fmt.Sprintf("%.16x", sha256.Sum256(encode(f.Asset))) }

// add makes a draft of a file, unless a version that is not retired is the same.
func (ed *edit) add(f file, origin string) (*entry, *version, error) {
	name, digest := f.Asset.Name, f.digest()
	if ed.registry.entries[name] == nil && len(ed.registry.entries)+len(ed.entries) >= maxPlaybooks {
		return nil, nil, blackboard.Refuse(blackboard.CodeTooLarge, "files: the registry holds at most %d playbooks", maxPlaybooks)
	}
	e := ed.entry(name)
	if at := slices.IndexFunc(e.Versions, func(v version) bool { return v.Digest == digest && v.Status != Retired }); at >= 0 {
		return e, &e.Versions[at], nil
	}
	// Users' requests must not fill the registry, nor make one entry ever dearer to write.
	if origin == "learned" && (len(e.Versions) >= maxLessons || len(ed.registry.entries) >= maxPlaybooks/2) {
		return nil, nil, blackboard.Refuse(blackboard.CodeTooLarge, "intent_id: learning stops at %d versions of a name and at %d playbooks", maxLessons, maxPlaybooks/2)
	}
	asset := *f.Asset
	asset.Version = len(e.Versions) + 1
	e.Versions = append(e.Versions, version{
		PlaybookVersion{Version: asset.Version, Status: Draft, Origin: origin, CreatedAt: blackboard.TimeOf(time.Now()).Seconds()}, digest, &asset,
	})
	ed.index[fileKey(name, asset.Version)] = encode(file{f.Text, &asset})
	return e, e.latest(), nil
}

// move gives a version a status. Only one at a time is the shadow, the canary or active, so the last one retires.
func (e *entry) move(v *version, to Status, share float64) {
	if other := e.newest(to); other != nil && slices.Contains([]Status{Shadow, Canary, Active}, to) {
		other.Status, other.Share = Retired, 0
	}
	v.Status, v.Share = to, share
}

// Import adds files as drafts: all of them or none.
func (r *Registry) Import(ctx context.Context, sources []Source) ([]PlaybookSummary, error) {
	return r.importAs(ctx, "import", sources)
}

func (r *Registry) importAs(ctx context.Context, origin string, sources []Source) (added []PlaybookSummary, err error) {
	if len(sources) == 0 {
		return nil, blackboard.Refuse(blackboard.CodeInvalid, "files: must hold at least one")
	}
	err = r.current(ctx, func() error {
		batch, err := read(sources, func(name string) *Asset {
			if v := cmp.Or(r.entries[name], &entry{}).newest(Active, Canary, Shadow, Validating, Draft); v != nil {
				return v.Asset
			}
			return nil
		})
		if err != nil {
			return err
		}
		return r.write(ctx, func(ed *edit) error {
			added = nil
			for _, f := range batch {
				e, v, err := ed.add(f, origin)
				if err != nil {
					return err
				}
				added = append(added, e.summary(v))
			}
			return nil
		})
	})
	return added, err
}

// Install makes the operator's folder active, and retires what has left it. A file that has not changed since the
// last start changes nothing, so that a restart does not undo what a person has retired or promoted.
func (r *Registry) Install(ctx context.Context, folder Batch) error {
	return r.current(ctx, func() error {
		files := map[string]file{}
		for name, e := range r.entries {
			if e.Folder != "" {
				files[name] = file{}
			}
		}
		for _, f := range folder {
			files[f.Asset.Name] = f
		}
		for names := range slices.Chunk(slices.Sorted(maps.Keys(files)), keysAtOnce) {
			err := r.write(ctx, func(ed *edit) (err error) {
				for _, name := range names {
					err = cmp.Or(err, ed.install(name, files[name]))
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (ed *edit) install(name string, f file) error {
	old := cmp.Or(ed.registry.entries[name], &entry{})
	switch {
	case f.Asset == nil && old.Folder != "":
		e := ed.entry(name)
		if active := e.newest(Active); active != nil && active.Digest == e.Folder {
			e.move(active, Retired, 0)
		}
		e.Folder = ""
	case f.Asset != nil && old.Folder != f.digest():
		e, v, err := ed.add(f, "folder")
		if err != nil {
			return err
		}
		e.Folder = v.Digest
		e.move(v, Active, 0)
	}
	return nil
}

// Promotion moves a version along. Its zero value takes the latest version one status on.
type Promotion struct {
	Version int    `json:"version,omitempty"`
	To      Status `json:"to,omitempty"`
	// Share is for a canary: above 0 and at most 1, by default 0.1.
	Share float64 `json:"share,omitempty"`
}

// Promote refuses a version whose cases fail, whichever status it is to have. A retired one can be brought back.
func (r *Registry) Promote(ctx context.Context, name string, promotion Promotion) (promoted PlaybookSummary, err error) {
	err = r.current(ctx, func() error {
		return r.write(ctx, func(ed *edit) error {
			f, err := r.file(ctx, name, promotion.Version)
			if err != nil {
				return err
			}
			e := ed.entry(name)
			v, to, share := &e.Versions[f.Asset.Version-1], promotion.To, promotion.Share
			if to == "" {
				to = lifecycle[min(max(slices.Index(lifecycle, v.Status), 0)+1, len(lifecycle)-1)]
			}
			switch problems := RunCases(&f.Asset.Playbook, time.Now()); {
			case !slices.Contains(lifecycle[1:], to):
				return blackboard.Refuse(blackboard.CodeInvalid, "to: must be validating, shadow, canary or active")
			case !(share >= 0 && share <= 1) || share != 0 && to != Canary:
				return blackboard.Refuse(blackboard.CodeInvalid, "share: is for a canary, and must be above 0 and at most 1")
			case promotion.Version == 0 && v.Origin == "learned" && v.Version > 1:
				// Any user's request may have added it since the person read the playbook.
				return blackboard.Refuse(blackboard.CodeConflict, "version: %s has learned versions; name the one that you have read, from 1 to %d", name, v.Version)
			case problems != nil:
				return blackboard.Refuse(blackboard.CodeConflict, "%s", strings.Join(problems, "; "))
			case to == Canary:
				share = cmp.Or(share, defaultShare)
			}
			v.Asset = f.Asset
			e.move(v, to, share)
			promoted = e.summary(v)
			return nil
		})
	})
	return promoted, err
}

// Retire takes one version out of use, or with 0 all of them. Intents that have begun keep theirs.
func (r *Registry) Retire(ctx context.Context, name string, number int) (retired PlaybookSummary, err error) {
	err = r.current(ctx, func() error {
		return r.write(ctx, func(ed *edit) error {
			if _, err := r.find(name, number); err != nil {
				return err
			}
			e := ed.entry(name)
			for i := range e.Versions {
				if number == 0 || number == i+1 {
					e.move(&e.Versions[i], Retired, 0)
				}
			}
			retired = e.summary(e.lead())
			return nil
		})
	})
	return retired, err
}

// Delete erases every version of a playbook, as when a learned draft holds something that must not be kept. It
// refuses one that has a version in use.
func (r *Registry) Delete(ctx context.Context, name string) error {
	return r.current(ctx, func() error {
		return r.write(ctx, func(ed *edit) error {
			if _, err := r.find(name, 0); err != nil {
				return err
			}
			e := ed.entry(name)
			if e.newest(Active, Canary, Shadow) != nil {
				return blackboard.Refuse(blackboard.CodeConflict, "name: %s is in use; retire it first", name)
			}
			for _, v := range e.Versions {
				ed.index[fileKey(name, v.Version)] = nil
			}
			e.Versions = nil
			return nil
		})
	})
}

// Validation is the result of replaying a version's cases. It passed if there are no problems.
type Validation struct {
	Version  int      `json:"version"`
	Cases    int      `json:"cases"`
	Problems []string `json:"problems"`
}

// Validate replays the cases of a version, or with 0 of the latest.
func (r *Registry) Validate(ctx context.Context, name string, number int) (result Validation, err error) {
	err = r.current(ctx, func() error {
		f, err := r.file(ctx, name, number)
		if err == nil {
			result = Validation{f.Asset.Version, len(f.Asset.Cases), append([]string{}, RunCases(&f.Asset.Playbook, time.Now())...)}
		}
		return err
	})
	return result, err
}
