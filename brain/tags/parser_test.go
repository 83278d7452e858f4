package tags

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

var knownTag = regexp.MustCompile(`(?i)</?(reply|stage_task|reasoning|think|intent|final_summary|keep)>`)

// read parses text in pieces of the given sizes, checks the streamed text, and lists the ends of tags as "tag:text",
// with "?" for an unclosed one.
func read(t testing.TB, plain bool, text string, size func() int) []string {
	t.Helper()
	var ends []string
	var shown strings.Builder
	valid := utf8.ValidString(text)
	take := func(events []Event) {
		for _, e := range events {
			switch {
			case e.Dropped:
				shown.Reset()
				ends = append(ends, "dropped")
			case !e.Closed:
				if !Spoken(e.Tag) || e.Text == "" || valid && !utf8.ValidString(e.Text) {
					t.Fatalf("bad streamed event %+v", e)
				}
				shown.WriteString(e.Text)
			default:
				if Spoken(e.Tag) {
					if !strings.HasPrefix(e.Text, shown.String()) || knownTag.MatchString(e.Text) {
						t.Fatalf("%.300q: streamed %.300q, then closed with %.300q", text, shown.String(), e.Text)
					}
					shown.Reset()
				}
				ends = append(ends, e.Tag+map[bool]string{false: ":", true: "?"}[e.Unclosed]+e.Text)
			}
		}
	}
	p := NewParser(plain)
	for rest := text; rest != ""; {
		n := min(size(), len(rest))
		take(p.Write(rest[:n]))
		rest = rest[n:]
	}
	take(p.Close())
	if shown.Len() > 0 {
		t.Fatalf("%q was streamed and never ended", shown.String())
	}
	return ends
}

func readEveryWay(t testing.TB, plain bool, text string) []string {
	t.Helper()
	whole := read(t, plain, text, func() int { return len(text) })
	random := rand.New(rand.NewPCG(1, uint64(len(text))))
	for _, size := range []func() int{func() int { return 1 }, func() int { return 1 + random.IntN(9) }} {
		if split := read(t, plain, text, size); !slices.Equal(split, whole) {
			t.Fatalf("%.300q\nwhole %.300q\nsplit %.300q", text, whole, split)
		}
	}
	return whole
}

const (
	a      = `{"goal":"a"}`
	stageA = "<stage_task>" + a + "</stage_task>"
	gaveA  = "stage_task:" + a
)

// Each case is the answer, then what it gives.
var taggedCases = [][]string{
	{"<intent>{}</intent><reply> Hi,  你好 \n</reply>" + stageA, "intent:{}", "reply:Hi,  你好", gaveA},
	{`< Stage-Task id="1" n=2 >` + a + `</ STAGETASK ><final summary>x</Final_Summary>`, gaveA, "final_summary:x"},
	{"```xml\n" + stageA + "\n<reply>Hi\n```\n", gaveA, "reply?Hi"},
	{"<reply>run\n```\nls\n```</reply>", "reply:run\n```\nls\n```"},
	{"<reply>a < b, <b>c</b>, x < goal and y > z, {n} {\"n\":1} <</reply>", `reply:a < b, <b>c</b>, x < goal and y > z, {n} {"n":1} <`},
	{"<think>\n<reply>no</reply><reasoning>x</reasoning>" + stageA + "</think><reply>yes</reply>", "reply:yes"},
	{"Maybe " + stageA + " or <reply>no</think><reply>yes</reply>", "reply:yes"},
	{"Maybe " + a + "\n</think><reply>yes</reply>", "reply:yes"},
	{"Hm.\n<reply>no</think><reply>yes</reply>", "dropped", "reply:yes"},
	{"Sure: <keep>k</keep><reasoning>a <reply> b</reasoning>", "keep:k", "reasoning:a <reply> b"},
	{"Sure: <reply>yes</reply>" + stageA, "reply:yes", gaveA},
	{`<stage_task>{"goal":"x </stage_task> \"<reply>y"}</stage_task>`, `stage_task:{"goal":"x </stage_task> \"<reply>y"}`},
	{`<stage_task>{"goal":"5" nail"}</stage_task>` + stageA + stageA, `stage_task:{"goal":"5" nail"}`, gaveA, gaveA},
	{`<stage_task>{"goal":"x}</stage_task><final_summary>ok</final_summary>`, `stage_task:{"goal":"x}`, "final_summary:ok"},
	{`<stage_task>{"goal":"x` + stageA, `stage_task?{"goal":"x`, gaveA},
	{"<reasoning>use <reply> and\n" + stageA + "</reasoning>", "reasoning:use <reply> and\n" + stageA},
	{"<reasoning>a <reply> next " + stageA + "<final_summary>ok", "reasoning?a <reply> next", gaveA, "final_summary?ok"},
	{"<reasoning>x" + stageA + "<reasoning>y</reasoning>", "reasoning?x", gaveA, "reasoning:y"},
	{"<reasoning>then <final_summary> secret", "reasoning?then <final_summary> secret"},
	{"<reply>Hi <reasoning>secret</reasoning>there</reply>", "reasoning:secret", "reply:Hi there"},
	{"<reply>Hi " + stageA + " there</reply>", "reply?Hi", gaveA, "reply:there"},
	{"<reply>Hi " + a + "</reply>", "stage_task:", "reply:Hi"},
	{"<reply>Send\n```json\n" + a + "\n```\nor `<goal>x</goal>`.</reply>", "reply:Send\n```json\n" + a + "\n```\nor `<goal>x</goal>`."},
	{"<reply>`x` " + a + "</reply>", "stage_task:", "reply:`x`"},
	{"<reply>Hi\n```xml\n" + stageA, "reply?Hi\n```xml", gaveA},
	{"<reply><re</goal>ply></reply>", "reply:<re…ply>"},
	{"<reply>Hi</rep", "reply?Hi"},
	{"<stage_task>" + a + stageA, "stage_task?" + a, gaveA},
	{"<stage_task>" + a + "<stage_task>\n<stage_task>" + a + "<stage_task/><reply>ok</reply>", "stage_task?" + a, "stage_task?" + a, "reply:ok"},
	{"<stage_task>" + a + "<stage_task>b<stage_task>", "stage_task?" + a, "stage_task?b", "stage_task?"},
	{a + "</stage_task>" + stageA + "</stage_task>", gaveA, gaveA},
	{"goal: a</stage_task>", "stage_task:goal: a"},
	{"```json\n" + a + "\n```\n{\"n\":1} {\"goal\":\"b", gaveA, `stage_task?{"goal":"b`},
	{`{"relation":"noop"}</intent>words`, `intent:{"relation":"noop"}`},
	{`<keep>a</keep><keep key="b"/><keep key=c></keep>`, "keep:a", "keep:b", "keep:c"},
}

var plainCases = [][]string{
	{" On it,  好的。\n", "text:On it,  好的。"},
	{"NONE", "text:"}, {" none。\n", "text:"}, {"**None**.", "text:"}, {"", "text:"},
	{"None left", "text:None left"}, {"No", "text:No"}, {"No, ne", "text:No, ne"},
	{"<think>hm</think>NONE", "text:"},
	{"Let me see</think>\nOn it", "dropped", "text:On it"},
	{"<think>never ends", "text:"},
	{"<reply>On it</reply>" + stageA, gaveA, "text:On it"},
	{"On it " + a, "text:On it"},
	{"Saved `{\"relation\":\"aunt\"}`.", "text:Saved `{\"relation\":\"aunt\"}`."},
	{"1 < 2 <b> <", "text:1 < 2 <b> <"},
}

func TestAnswers(t *testing.T) {
	for plain, cases := range map[bool][][]string{false: taggedCases, true: plainCases} {
		for _, c := range cases {
			if got := readEveryWay(t, plain, c[0]); !slices.Equal(got, c[1:]) {
				t.Errorf("%s\n got %q\nwant %q", c[0], got, c[1:])
			}
		}
	}
}

func TestTextAndStagesComeAtOnce(t *testing.T) {
	p := NewParser(false)
	for _, step := range []struct {
		text string
		want []Event
	}{
		{"Here it is:\n<reply>Hello ", []Event{{Tag: Reply, Text: "Hello"}}},
		{"you\xe4\xbd", []Event{{Tag: Reply, Text: " you"}}},
		{"\xa0</re", []Event{{Tag: Reply, Text: "你"}}},
		{"ply>", []Event{{Tag: Reply, Text: "Hello you你", Closed: true}}},
		{stageA, []Event{{Tag: StageTask, Text: a, Closed: true}}},
	} {
		if got := p.Write(step.text); !slices.Equal(got, step.want) {
			t.Fatalf("%q gave %+v", step.text, got)
		}
	}
}

func TestLongBodyIsCutAndSparesTheNext(t *testing.T) {
	long := strings.Repeat("好", MaxBody/2)
	for _, text := range []string{
		"<reply>" + long + "</reply>", "<reasoning>" + long + "</reasoning>",
		`<stage_task>{"goal":"` + long + `"}</stage_task>`, `<stage_task>{"goal":"` + long + `</stage_task>`,
	} {
		got := readEveryWay(t, false, text+stageA)
		_, body, unclosed := strings.Cut(got[0], "?")
		if len(got) != 2 || got[1] != gaveA || !unclosed || len(body) > MaxBody || !utf8.ValidString(body) {
			t.Errorf("%.20q gave %.40q", text, got)
		}
	}
}

var scraps = []string{
	"<reply>", "</reply>", "<stage_task>", "</stage_task>", "<reasoning>", "</reasoning>", "<think>", "</think>",
	"<final_summary>", "<keep k='", "/>", "<", ">", "<re", "ply>", `"`, `\`, "{", "}", `"goal":`, ",", "\n", " ", "\u3000",
	"```", "好", "none", "x", "<goal>", stageA,
}

func TestAnySplitOfAnyTextGivesTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 3))
	for range 5000 {
		var text strings.Builder
		for range random.IntN(24) {
			text.WriteString(scraps[random.IntN(len(scraps))])
		}
		readEveryWay(t, random.IntN(3) == 0, text.String())
	}
}

func TestBrokenStageSparesTheOthers(t *testing.T) {
	const whole = `{"key":"k","goal":"say \"hi\"","after":["a"],"args":{"n":1}}`
	for at := range len(whole) {
		for _, broken := range []string{whole[:at], whole[:at] + whole[at+1:], whole[:at] + `"` + whole[at:]} {
			for _, end := range []string{"</stage_task>", "\n"} {
				got := readEveryWay(t, false, stageA+"<stage_task>"+broken+end+stageA+"<reply>ok</reply>")
				if len(got) != 4 || got[0] != gaveA || got[2] != gaveA || got[3] != "reply:ok" {
					t.Errorf("%s%s gave %q", broken, end, got)
				}
			}
		}
	}
}

func TestStreamingDoesNotAllocate(t *testing.T) {
	for _, start := range []string{"<reply>", "<reasoning>", `<stage_task>{"goal":"`} {
		p := NewParser(false)
		p.Write(start)
		if n := testing.AllocsPerRun(2000, func() { p.Write(" a <b> word") }); n != 0 {
			t.Errorf("%s: %v allocations a token", start, n)
		}
	}
}

func FuzzParser(f *testing.F) {
	for _, c := range slices.Concat(taggedCases, plainCases) {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		readEveryWay(t, false, text)
		readEveryWay(t, true, text)
	})
}

// BenchmarkParser shows linear time: a text's speed is the same at both sizes, also where text is read again.
func BenchmarkParser(b *testing.B) {
	for name, unit := range map[string]string{
		"plan": stageA + "<reply>Some words for the user.</reply>", "brackets": "<{", "thoughts": "\n<think><reasoning>",
		"quotes": `<stage_task>"`, "escapes": `<stage_task>\"`,
	} {
		for _, size := range []int{16 << 10, 128 << 10} {
			text := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					p := NewParser(false)
					for i := 0; i < len(text); i += 4 {
						p.Write(text[i:min(i+4, len(text))])
					}
					p.Close()
				}
			})
		}
	}
}
