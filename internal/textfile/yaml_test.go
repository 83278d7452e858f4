package textfile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
)

func TestYAMLThatWouldLoseAPartIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\n---\na: 2\n":                   "[3:1] holds several YAML documents",
		"---\na: 1\n...\n---\n# more\nb: 2\n": "[6:1] holds several YAML documents",
		"{\"a\": 1}\n--- {\"a\": 2}\n":        "several YAML documents",
		"a: 1\nzip: 02134\n":                  "[2:6] 02134 would be read as another number",
		"a: [-010]":                           "-010 would be read",
		"a: {maximum: 1,500}":                 `the comma before "500"`,
		"a: {b: [1], text: one, two, c: 1}":   `the comma before "two"`,
		"goal: Close ticket #12\n":            "starts a comment",
		"when: !done && ready\n":              "!done would be dropped",
	} {
		var value any
		if err := DecodeYAML(text, &value); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: want %q, got %v, %v", text, want, value, err)
		}
	}
}

func TestOrdinaryYAMLIsRead(t *testing.T) {
	for text, want := range map[string]string{
		"# title\n---\na: 1\n---\n# end\n":            `{"a":1}`,
		"%YAML 1.2\n---\na: 1\n...\n":                 `{"a":1}`,
		"a: |\n  x\n  ---\n  y #1\n":                  `{"a":"x\n---\ny #1\n"}`,
		`a: ["02134", 0, 0.5, 10, "x #1", !!str 5]`:   `{"a":["02134",0,0.5,10,"x #1","5"]}`,
		"a: {b: [x, y, z], c: \"p, q\", d: {}, }":     `{"a":{"b":["x","y","z"],"c":"p, q","d":{}}}`,
		"a: x # 12 at most\n#3 is next\nb: x != 1 \n": `{"a":"x","b":"x != 1"}`,
	} {
		var value any
		err := DecodeYAML(text, &value)
		if got, _ := json.Marshal(value); err != nil || string(got) != want {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

// Learned playbooks are written with this library.
func TestWrittenYAMLIsReadBack(t *testing.T) {
	for _, text := range []string{"02134", "089", "ticket #12", "!done", "{a, b}", "a\n---\nb", "---"} {
		written, _ := yaml.Marshal(map[string]string{"a": text})
		var read map[string]string
		if err := DecodeYAML(string(written), &read); err != nil || read["a"] != text {
			t.Errorf("%s: got %q, %v", written, read, err)
		}
	}
}
