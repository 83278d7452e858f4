package eval

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFilesAreFoundInAnyLetterCase(t *testing.T) {
	folder := t.TempDir()
	for name, content := range map[string]string{
		"trip.JSONL": `{"seq":1,"event_type":"input"}`,
		"Labels.csv": "conversation,item,label,value\ntrip,,outcome,planned\n",
	} {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	var set Set
	must(t, set.AddPath(folder))
	if len(set.Conversations) != 1 || len(set.Conversations[0].Journal) != 1 || len(set.Labels["trip"]) != 1 {
		t.Errorf("got %+v", set)
	}
}
