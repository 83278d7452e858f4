package config

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/internal/textfile"
)

var update = flag.Bool("update", false, "rewrite .env.example and the tables of docs/settings.md")

const tablesMarker = "<!-- Written by `go test ./internal/config -update` from here on. -->\n"

func TestExampleAndDocsListEverySetting(t *testing.T) {
	var example, tables strings.Builder
	example.WriteString("# Copy to .env and fill in what you need. An empty value takes the default. See docs/settings.md.\n")
	for _, group := range new(Config).groups() {
		fmt.Fprintf(&example, "\n## %s\n\n", group.title)
		fmt.Fprintf(&tables, "\n## %s\n\n| Name | Default | Meaning |\n|---|---|---|\n", group.title)
		for _, setting := range group.settings {
			note, cell := "", ""
			if setting.preset != "" {
				note, cell = " Default: "+setting.preset, "`"+setting.preset+"`"
			}
			fmt.Fprintf(&example, "# %s.%s\n%s=\n", strings.ReplaceAll(setting.meaning, "`", ""), note, setting.name)
			fmt.Fprintf(&tables, "| `%s` | %s | %s |\n", setting.name, cell, setting.meaning)
		}
	}
	page, err := textfile.Read("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(page, tablesMarker)
	for path, want := range map[string]string{
		"../../.env.example":     example.String(),
		"../../docs/settings.md": introduction + tablesMarker + tables.String(),
	} {
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := textfile.Read(path); got != want {
			t.Errorf("%s is out of step with the code: run `go test ./internal/config -update`", path)
		}
	}
}
