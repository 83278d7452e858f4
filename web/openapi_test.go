package web

import (
	"encoding/json"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"
)

var update = flag.Bool("update", false, "write openapi.json again")

func TestOpenAPIFileIsCurrent(t *testing.T) {
	served := start(t).want(200, "GET", "/openapi.json", "").text
	if *update {
		if err := os.WriteFile("openapi.json", []byte(served), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if strings.ReplaceAll(string(must(os.ReadFile("openapi.json"))), "\r\n", "\n") != served {
		t.Error("routes or types have changed; run: go test ./web -run OpenAPI -update")
	}
}

func TestEveryRouteIsInTheManual(t *testing.T) {
	manual := string(must(os.ReadFile("../docs/api.md")))
	for _, r := range start(t).server.routes() {
		if row := "`" + r.method + " " + strings.Replace(r.path, sessionPath, "S", 1) + "`"; !strings.Contains(manual, row) {
			t.Errorf("docs/api.md lacks %s", row)
		}
	}
}

func TestTheClientsWireExamplesFitTheDescription(t *testing.T) {
	api := described(start(t))
	for _, frame := range gjson.ParseBytes(must(os.ReadFile("testdata/wire/frames.json"))).Array() {
		api.check("Frame", frame.Raw)
	}
}

// describedAPI makes calls by operation id, and checks what passes against the served description.
type describedAPI struct {
	node
	document gjson.Result
}

func described(n node) describedAPI {
	return describedAPI{n, n.want(200, "GET", "/openapi.json", "").Result}
}

// call fills a path's parameter with the demo session, or else with the given value.
func (a describedAPI) call(name, parameter, body string) reply {
	a.t.Helper()
	routes := a.server.routes()
	r := routes[slices.IndexFunc(routes, func(r route) bool { return r.name == name })]
	operation := a.document.Get("paths").Map()[r.path].Get(strings.ToLower(r.method))
	if body != "" {
		a.validate(operation.Get("requestBody.content.*.schema").Raw, body)
	}
	got := a.want(r.endpoint.status, r.method, r.example(parameter), body)
	a.validate(operation.Get("responses.2*.content.*.schema").Raw, got.text)
	return got
}

func (r route) example(parameter string) string {
	return pathParameter.ReplaceAllString(strings.Replace(r.path, sessionPath, demo, 1), parameter)
}

func (a describedAPI) check(name, value string) {
	a.t.Helper()
	a.validate(`{"$ref":"#/components/schemas/`+name+`"}`, value)
}

func (a describedAPI) validate(schema, value string) {
	a.t.Helper()
	whole := `{"allOf":[` + schema + `],"$defs":` + a.document.Get("components.schemas").Raw + `}`
	var parsed jsonschema.Schema
	if err := json.Unmarshal([]byte(strings.ReplaceAll(whole, "#/components/schemas/", "#/$defs/")), &parsed); err != nil {
		a.t.Fatal(err)
	}
	// Closing the objects shows up a field that is sent but not described.
	for _, definition := range parsed.Defs {
		definition.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
	}
	if err := must(parsed.Resolve(nil)).Validate(gjson.Parse(value).Value()); err != nil {
		a.t.Errorf("%.400s does not fit its description: %v", value, err)
	}
}
