package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryWayOfSavingGivesTheSameText(t *testing.T) {
	for name, saved := range map[string]string{
		"plain":     "a\n中\n",
		"CRLF":      "a\r\n中\r\n",
		"CR":        "a\r中\r",
		"UTF-8 BOM": "\xef\xbb\xbfa\n中\n",
		"UTF-16LE":  "\xff\xfea\x00\r\x00\n\x00\x2d\x4e\n\x00",
		"UTF-16BE":  "\xfe\xff\x00a\x00\n\x4e\x2d\x00\n",
	} {
		if text, err := Decode([]byte(saved)); text != "a\n中\n" || err != nil {
			t.Errorf("%s: got %q, %v", name, text, err)
		}
	}
}

func TestAnotherEncodingNamesFileAndLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.txt")
	if err := os.WriteFile(path, []byte("ok\r\ncaf\xe9\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path); err == nil || !strings.Contains(err.Error(), "notes.txt: line 2 ") {
		t.Fatalf("got %v", err)
	}
}
