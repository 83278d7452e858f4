package eval

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
)

func TestAnExportedTestSetImportsAsItsLabels(t *testing.T) {
	set := played(t, "testdata")
	var sheet bytes.Buffer
	must(t, set.Export(&sheet))
	for _, row := range []string{"trip,w2,ruling,replace|amend,model-labelled,new,'=改去罗马", "card,,think,,,,", "card,1,root_cause,address,model-labelled,address,"} {
		if !strings.Contains(sheet.String(), row) {
			t.Errorf("no row has %q in:\n%s", row, &sheet)
		}
	}
	var again Labels
	must(t, again.Import("sheet", bytes.ReplaceAll(sheet.Bytes(), []byte("\n"), []byte("\r\n"))))
	if !reflect.DeepEqual(again, set.Labels) {
		t.Errorf("got %v, want %v", again, set.Labels)
	}
}

func TestBadLabelsNameTheirLine(t *testing.T) {
	const header = "Conversation,item,label,value\n\n"
	for content, want := range map[string]string{
		"":                              "l: the file is empty",
		"conversation;item;label;value": `l:1: there is no column "conversation"`,
		header + "a,w1,rulling,new":     `l:3: "rulling" is no label`,
		header + "a,w1,ruling,stop":     `l:3: "stop" is no ruling`,
		header + "a,,ruling,new":        "l:3: ruling needs an item",
		header + "a,w1,goal,1":          "l:3: goal is about the whole",
		header + "a,,goal,80":           "l:3: goal is \"80\"",
		header + "a,,goal,0,8":          "l:3: the row has 5 cells",
		header + "a,,plan_has,rome|":    "l:3: plan_has is \"rome|\"",
		header + "a,,reply_has,;":       "l:3: reply_has is \";\"",
		header + ",,goal,1":             "l:3: the row names no conversation",
		header + `a,,goal,"1`:           "line 3",
	} {
		assertError(t, new(Labels).Import("l", []byte(content)), want)
	}
}

func FuzzLabels(f *testing.F) {
	f.Add("conversation,item,label,value\n-a,w1,ruling,new|noop\nb,,plan_has,\"=1,'2\"")
	f.Fuzz(func(t *testing.T, content string) {
		var labels, again Labels
		if labels.Import("l", []byte(content)) != nil {
			return
		}
		var sheet bytes.Buffer
		must(t, labels.Write(&sheet))
		if must(t, again.Import("l", sheet.Bytes())); !reflect.DeepEqual(labels, again) {
			t.Errorf("%q came back as %q", labels, again)
		}
	})
}
