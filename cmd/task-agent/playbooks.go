package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/taskagent/task-agent/internal/playbook"
	"github.com/taskagent/task-agent/web/client"
)

// importBytes leaves room in a request for the JSON around the files.
const importBytes = 900 << 10

// playbookTool holds the flags of the playbooks commands, and their connection.
type playbookTool struct {
	*cobra.Command
	service        *client.Client
	asJSON         bool
	version, limit int
	status, to     string
	share          float64
}

func init() {
	t := &playbookTool{}
	group := newGroup("playbooks", "Manage the plans that are reused for known requests")
	group.PersistentFlags().BoolVar(&t.asJSON, "json", false, "print the service's reply")
	add := func(use, short string, args cobra.PositionalArgs, run func(args []string) error) *cobra.Command {
		command := &cobra.Command{Use: use, Short: short, Args: args, RunE: func(command *cobra.Command, args []string) error {
			t.Command = command
			return run(args)
		}}
		group.AddCommand(command)
		return command
	}
	one := cobra.ExactArgs(1)
	add("list", "List the playbooks and their usage", cobra.NoArgs, t.list).
		Flags().StringVar(&t.status, "status", "", "only those with a version of this status, such as draft")
	add("search REQUEST", "Rank the playbooks in use for a request", cobra.MinimumNArgs(1), t.search).
		Flags().IntVar(&t.limit, "limit", 5, "how many to list")
	add("import PATH...", "Add files, or the files of folders, as drafts", cobra.MinimumNArgs(1), t.importFiles)
	add("learn SESSION [INTENT]", "Make a draft of a completed intent, by default the newest", cobra.RangeArgs(1, 2), t.learn)
	add("stats", "Print the hit rate and the tokens saved", cobra.NoArgs, t.stats)
	promote := add("promote NAME", "Move the latest version one status on", one, t.promote)
	promote.Flags().StringVar(&t.to, "to", "", "validating, shadow, canary or active")
	promote.Flags().Float64Var(&t.share, "share", 0, "the part of all sessions that a canary serves (default 0.1)")
	for _, command := range []*cobra.Command{
		promote,
		add("show NAME", "Print a playbook's versions and its file", one, t.show),
		add("export NAME", "Print a playbook's file", one, t.export),
		add("validate NAME|PATH", "Replay the cases of a playbook, or of files with no service", one, t.validate),
		add("retire NAME", "Take all versions out of use", one, t.retire),
	} {
		command.Flags().IntVar(&t.version, "version", 0, "this version instead")
	}
	add("delete NAME", "Erase every version of a playbook that is not in use", one, t.delete)
	register(group)
}

func (t *playbookTool) call(method, path string, body, reply any) error {
	if t.service == nil {
		cfg, err := loadConfig()
		if err != nil {
			return err
		}
		if t.service, _, err = connect(t.Context(), cfg); err != nil {
			return err
		}
	}
	return t.service.Do(t.Context(), method, path, body, reply)
}

func playbookURL(name, rest string) string { return "/v1/playbooks/" + url.PathEscape(name) + rest }

// print writes the reply as JSON if that was asked for, and otherwise the text.
func (t *playbookTool) print(reply any, format string, args ...any) error {
	if t.asJSON {
		return json.NewEncoder(t.OutOrStdout()).Encode(reply)
	}
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i := range lines {
		lines[i] = printable(lines[i])
	}
	_, err := fmt.Fprint(t.OutOrStdout(), strings.Join(lines, "\n"))
	return err
}

func (t *playbookTool) table(playbooks ...playbook.PlaybookSummary) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tKIND\tVERSION\tSTATUS\tHITS\tDESCRIPTION")
	for _, p := range playbooks {
		hits := "-"
		if p.Usage != nil {
			hits = fmt.Sprint(p.Usage.Reuse + p.Usage.Hybrid)
		}
		fmt.Fprintf(table, "%s\t%s\t%d of %d\t%s\t%s\t%s\n", p.Name, p.Kind, p.Version, len(p.Versions), p.Status, hits, strings.Join(strings.Fields(p.Description), " "))
	}
	return errors.Join(table.Flush(), t.print(playbook.PlaybookList{Playbooks: append([]playbook.PlaybookSummary{}, playbooks...)}, "%s", &text))
}

func (t *playbookTool) list([]string) error {
	var all []playbook.PlaybookSummary
	for query := (url.Values{"status": {t.status}, "limit": {"1000"}}); ; {
		var page playbook.PlaybookList
		if err := t.call(http.MethodGet, "/v1/playbooks?"+query.Encode(), nil, &page); err != nil {
			return err
		}
		if all = append(all, page.Playbooks...); page.Next == "" {
			return t.table(all...)
		}
		query.Set("after", page.Next)
	}
}

func (t *playbookTool) search(words []string) error {
	var found playbook.PlaybookList
	query := url.Values{"q": {strings.Join(words, " ")}, "limit": {strconv.Itoa(t.limit)}}
	if err := t.call(http.MethodGet, "/v1/playbooks?"+query.Encode(), nil, &found); err != nil {
		return err
	}
	return t.table(found.Playbooks...)
}

// importFiles sends parts before workflows, since many files take several requests.
func (t *playbookTool) importFiles(paths []string) error {
	var parts, workflows []playbook.Source
	for _, path := range paths {
		sources, err := playbook.ReadPath(path)
		if err != nil {
			return err
		}
		if len(sources) == 0 {
			return fmt.Errorf("%s: holds no .yaml, .yml or .json file", path)
		}
		for _, source := range sources {
			asset, err := playbook.Parse(source.Text)
			switch {
			case err != nil:
				return fmt.Errorf("%s: %w", source.Path, err)
			case asset.Kind == playbook.Workflow:
				workflows = append(workflows, source)
			default:
				parts = append(parts, source)
			}
		}
	}
	var added []playbook.PlaybookSummary
	for files := append(parts, workflows...); len(files) > 0; {
		count := 0
		for size := 0; count < len(files); count++ {
			encoded, _ := json.Marshal(files[count]) // It holds only text.
			if size += len(encoded); size > importBytes && count > 0 {
				break
			}
		}
		var reply playbook.PlaybookList
		if err := t.call(http.MethodPost, "/v1/playbooks", map[string]any{"files": files[:count]}, &reply); err != nil {
			return fmt.Errorf("%w (%d files were imported)", err, len(added))
		}
		added, files = append(added, reply.Playbooks...), files[count:]
	}
	return t.table(added...)
}

func (t *playbookTool) get(name string) (detail playbook.PlaybookDetail, err error) {
	err = t.call(http.MethodGet, playbookURL(name, "?version="+strconv.Itoa(t.version)), nil, &detail)
	return detail, err
}

func (t *playbookTool) show(args []string) error {
	detail, err := t.get(args[0])
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, v := range detail.Versions {
		fmt.Fprintf(&text, "# version %d: %s, from %s\n", v.Version, v.Status, v.Origin)
	}
	return t.print(detail, "%s# %s\n# This is version %d.\n%s\n", &text, describeUsage(*detail.Usage), detail.Version, strings.TrimSpace(detail.Source))
}

func describeUsage(u playbook.PlaybookUsage) string {
	return fmt.Sprintf("reuse %d, hybrid %d, new %d, clarify %d, reject %d; %d served well; shadow agreed %d of %d times; about %d tokens saved",
		u.Reuse, u.Hybrid, u.New, u.Clarify, u.Reject, u.Served, u.Agreed, u.Shadowed, u.TokensSaved)
}

func (t *playbookTool) export(args []string) error {
	detail, err := t.get(args[0])
	if err == nil {
		_, err = fmt.Fprint(t.OutOrStdout(), detail.Source)
	}
	return err
}

func (t *playbookTool) validate(args []string) error {
	if _, err := os.Stat(args[0]); err == nil || filepath.Base(args[0]) != args[0] {
		sources, err := playbook.ReadPath(args[0])
		if err == nil {
			_, err = playbook.Load(sources)
		}
		if err != nil {
			return err
		}
		return t.print(map[string]int{"files": len(sources)}, "ok, files checked: %d\n", len(sources))
	}
	var result playbook.Validation
	if err := t.call(http.MethodPost, playbookURL(args[0], "/validate"), map[string]int{"version": t.version}, &result); err != nil {
		return err
	}
	if len(result.Problems) > 0 {
		return errors.New(strings.Join(result.Problems, "\n"))
	}
	return t.print(result, "ok, version %d, cases replayed: %d\n", result.Version, result.Cases)
}

func (t *playbookTool) change(path string, body any) error {
	var changed playbook.PlaybookSummary
	if err := t.call(http.MethodPost, path, body, &changed); err != nil {
		return err
	}
	return t.table(changed)
}

func (t *playbookTool) promote(args []string) error {
	return t.change(playbookURL(args[0], "/promote"), playbook.Promotion{Version: t.version, To: playbook.Status(t.to), Share: t.share})
}

func (t *playbookTool) retire(args []string) error {
	return t.change(playbookURL(args[0], "/retire"), map[string]int{"version": t.version})
}

func (t *playbookTool) delete(args []string) error {
	if err := t.call(http.MethodDelete, playbookURL(args[0], ""), nil, &struct{}{}); err != nil {
		return err
	}
	return t.print(map[string]string{"deleted": args[0]}, "deleted %s\n", args[0])
}

func (t *playbookTool) learn(args []string) error {
	return t.change("/v1/sessions/"+url.PathEscape(args[0])+"/learn", map[string]string{"intent_id": strings.Join(args[1:], "")})
}

func (t *playbookTool) stats([]string) error {
	var stats playbook.PlaybookStats
	if err := t.call(http.MethodGet, "/v1/playbook-stats", nil, &stats); err != nil {
		return err
	}
	return t.print(stats, "%.0f%% of %d requests were hits\n%s\n", 100*stats.HitRate, stats.Requests, describeUsage(stats.PlaybookUsage))
}
