package validate

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func expect(t *testing.T, subject string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%.80s: got error %v, want %q", subject, err, want)
	}
}

func TestArgsNamesEveryWrongField(t *testing.T) {
	schema := json.RawMessage(`{"type":"object","required":["path"],"additionalProperties":false,"properties":{
		"path":{"type":"string"},"day":{"format":"date"},"rows":{"items":{"type":"integer","minimum":1}}}}`)
	for args, want := range map[string]string{
		`{"path":"a","rows":[1],"day":"2027-01-02"}`: "",
		``:                             "args: missing property 'path'",
		`{"path":1,"rows":[1,0]}`:      "args.path: got number, want string; args.rows.1: minimum: got 0, want 1",
		`{"path":"a","z":1,"b":2}`:     "additional properties 'b', 'z' not allowed",
		`{"path":"a","day":"Tuesday"}`: "args.day: 'Tuesday' is not valid date",
		`{"path":`:                     "not valid JSON",
		`{"rows":[1e999999999]}`:       "not valid JSON",
		`{"rows":[0,0,0,0,0,0,0,0,0]}`: "and 5 more",
	} {
		expect(t, args, Args(schema, json.RawMessage(args)), want)
	}
	expect(t, "no schema", Args(nil, json.RawMessage(`[1]`)), "")
	expect(t, "bad schema", Schema(json.RawMessage(`{"type":"text"}`)), "schema.type")
}

func TestSchemaReadsNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(path, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, "file reference", Schema(fmt.Appendf(nil, `{"$ref":"file://%s"}`, filepath.ToSlash(path))), "self-contained")
}

func TestExponentialSchemaIsCutShort(t *testing.T) {
	for _, draft := range []string{"", `"$schema":"http://json-schema.org/draft-07/schema#",`} {
		definitions := `"d40":{"type":"object"}`
		for i := range 40 {
			definitions += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/definitions/d%d"},{"$ref":"#/definitions/d%[2]d"}]}`, i, i+1)
		}
		schema := `{` + draft + `"$ref":"#/definitions/d0","definitions":{` + definitions + `}}`
		expect(t, "doubling references", Args(json.RawMessage(schema), nil), "steps")
	}
}

func sampleEnv() map[string]any {
	env, _ := Decode(json.RawMessage(`{"room":"a \"b\" ${count}","count":3,"date":"2027-01-02","id":9007199254740993,
		"stages":{"find-hotel":{"output":{"price":12.5,"tags":["x","y"]}}}}`)).(map[string]any)
	return env
}

func TestHolds(t *testing.T) {
	for expression, want := range map[string]string{
		`count > 2 && count % 2 == 1 && date startsWith "2027"`: "",
		`all(stages.find-hotel.output.tags, len(#) == 1)`:       "",
		`count(1..4, # > 2) == 2 && sum(1..3, # * 2) == 12`:     "",
		`join(keys({b: 1, a: 2, c: 3})) == "abc"`:               "",
		`count > 3`:    "does not hold",
		`count`:        "neither true nor false",
		`missing.x`:    "cannot fetch",
		`count >`:      "unexpected token",
		`now() != nil`: "no function now",
		`let a = 1..999; all(a, all(a, all(a, true)))`: "steps",
		`len(1..99999999) > 0`:                         "budget",
	} {
		expect(t, expression, Holds(expression, sampleEnv()), want)
	}
}

func TestBind(t *testing.T) {
	for template, want := range map[string]string{
		`{"n":"${count}","big":12345678901234567890}`: `{"big":12345678901234567890,"n":3}`,
		`["${id}","${date}"]`:                         `[9007199254740993,"2027-01-02"]`,
		`"<${room}>"`:                                 `"<a \"b\" ${count}>"`,
		`"$${count} $ ${count}$"`:                     `"${count} $ 3$"`,
		`"${stages.find-hotel.output.tags}"`:          `["x","y"]`,
		`"is ${ {a: '}'} }"`:                          `"is {\"a\":\"}\"}"`,
		`"${missing ?? 1}"`:                           `1`,
		`{"b": 1, "${count}": 2}`:                     `{"b": 1, "${count}": 2}`,
	} {
		if got, err := Bind(json.RawMessage(template), sampleEnv()); err != nil || string(got) != want {
			t.Errorf("%s gives %s, %v; want %s", template, got, err, want)
		}
	}
	for template, want := range map[string]string{
		`"${missing}"`: "has no value", `"${count"`: "no closing", `"${1/0}"`: "Inf", `{`: "not valid JSON",
		`"` + strings.Repeat("${count}", 300) + `"`:            "bindings",
		`"` + strings.Repeat("${repeat('a',500000)}", 3) + `"`: "longer than",
	} {
		_, err := Bind(json.RawMessage(template), sampleEnv())
		expect(t, template, err, want)
	}
}

func TestReferences(t *testing.T) {
	got := References(json.RawMessage(`{"a":["${stages.search.output} $${no}","${len(stages['b c']?.output[0]) + n}"],
		"b":"${let x = stages.find-hotel.output; x.price} ${n}"}`))
	if want := []string{"n", "stages.b c.output.0", "stages.find-hotel.output", "stages.search.output"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzBindText(f *testing.F) {
	for _, seed := range []string{"a ${count} $${b}", "$$${", "${'\\'}'}", "${{}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = BindText(text, sampleEnv())
		if got, err := BindText(strings.ReplaceAll(text, "${", "$${"), nil); err != nil || got != text {
			t.Errorf("escaped %q came back as %q, %v", text, got, err)
		}
	})
}
