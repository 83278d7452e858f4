package web

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
)

const replySchema = "responses.2*.content.*.schema"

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
	routes := api.server.routes()
	for name, example := range gjson.ParseBytes(must(os.ReadFile("testdata/wire/calls.json"))).Map() {
		path, _, _ := strings.Cut(example.Get("path").Str, "?")
		i := slices.IndexFunc(routes, func(r route) bool {
			return r.method == example.Get("method").Str && regexp.MustCompile("^"+r.example("[^/]+")+"$").MatchString(path)
		})
		if i < 0 {
			t.Fatalf("%s has no route", name)
		}
		if request := example.Get("request"); request.IsObject() || request.IsArray() {
			if err := decode(name, []byte(request.Raw), reflect.New(routes[i].endpoint.request).Interface()); err != nil {
				t.Error(err)
			}
		}
		switch status, reply := int(example.Get("status").Int()), example.Get("reply"); {
		case status == routes[i].endpoint.status:
			api.validate(api.operation(routes[i]).Get(replySchema).Raw, reply.Raw)
		case status != 204 && status != statusOf[blackboard.Code(reply.Get("error.code").Str)]:
			t.Errorf("%s has the wrong status", name)
		}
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
	operation := a.operation(r)
	if body != "" {
		a.validate(operation.Get("requestBody.content.*.schema").Raw, body)
	}
	got := a.want(r.endpoint.status, r.method, r.example(parameter), body)
	a.validate(operation.Get(replySchema).Raw, got.text)
	return got
}

func (a describedAPI) operation(r route) gjson.Result {
	return a.document.Get("paths").Map()[r.path].Get(strings.ToLower(r.method))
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
