package knowledge

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestSearchNamesTheSource(t *testing.T) {
	base, err := Open(folder(t, map[string]string{
		"policy.md": "\ufeff# Travel\r\nBook trains early.\r\n\r\n## Refunds\r\nPaid within a week.\r\n",
		"差旅.TXT":    "酒店每晚不得超过六百元。", ".hidden.md": "refunds refunds", "scan.pdf": "%PDF",
	}))
	if err != nil || !slices.Equal(base.Skipped, []string{"scan.pdf"}) {
		t.Fatal(base, err)
	}
	for query, want := range map[string]Passage{
		"when is my refund paid": {"policy.md", 4, "Refunds", "## Refunds\nPaid within a week."},
		"酒店标准":                   {"差旅.TXT", 1, "", "酒店每晚不得超过六百元。"},
	} {
		if got, err := base.Search(t.Context(), query, 3); err != nil || !slices.Equal(got, []Passage{want}) {
			t.Errorf("%q found %+v, %v", query, got, err)
		}
	}
}

func TestUnreadableFileIsNamed(t *testing.T) {
	if _, err := Open(folder(t, map[string]string{"old.txt": "ok\ncaf\xe9"})); err == nil || !strings.Contains(err.Error(), "old.txt: line 2") {
		t.Errorf("got %v", err)
	}
}

func FuzzPassagesLoseNothing(f *testing.F) {
	f.Add("# a\n\n" + strings.Repeat("a汉字", 900) + "\n\n\n#\nb")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "")
		var got []string
		for _, p := range passages("a.md", text) {
			if got = append(got, strings.Fields(p.Text)...); len(p.Text) > passageBytes {
				t.Errorf("a passage has %d bytes", len(p.Text))
			}
		}
		if strings.Join(got, "") != strings.Join(strings.Fields(text), "") {
			t.Errorf("%q became %q", text, got)
		}
	})
}
