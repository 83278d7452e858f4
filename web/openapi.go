package web

import (
	"encoding/json"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

type object = map[string]any

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

// describe returns the OpenAPI document of the routes.
func describe(routes []route) ([]byte, error) {
	schemas := newSchemaSet()
	paths := map[string]object{}
	for _, r := range routes {
		if paths[r.path] == nil {
			paths[r.path] = object{}
		}
		paths[r.path][strings.ToLower(r.method)] = r.operation(schemas)
	}
	schemas.of(reflect.TypeFor[clientFrame]())
	refusal := object{"description": "A refusal", "content": content(mediaJSON, schemas.of(reflect.TypeFor[errorReply]()))}
	if schemas.err != nil {
		return nil, schemas.err
	}
	bearer := func(description string) object {
		return object{"type": "http", "scheme": "bearer", "description": description}
	}
	document, err := json.MarshalIndent(object{
		"openapi": "3.1.0",
		"info":    object{"title": "task-agent", "version": "1", "description": "Times are Unix seconds. With no API key set, no call needs credentials."},
		"paths":   paths,
		"components": object{
			"schemas":   schemas.named,
			"responses": object{"Refusal": refusal},
			"securitySchemes": object{
				"operatorKey":       bearer("TASK_AGENT_API_KEY"),
				"workerKey":         bearer("TASK_AGENT_WORKER_KEY. It reaches a session's routes only under push dispatch."),
				"sessionToken":      bearer("From createToken, for that session alone"),
				"sessionTokenInURL": object{"type": "apiKey", "in": "query", "name": "token"},
			},
		},
	}, "", "  ")
	return append(document, '\n'), err
}

func (r route) operation(schemas *schemaSet) object {
	e := r.endpoint
	responses := object{
		strconv.Itoa(e.status): object{"description": http.StatusText(e.status), "content": content(e.media, schemas.of(e.response))},
		"default":              object{"$ref": "#/components/responses/Refusal"},
	}
	if e.orEmpty != "" {
		responses["204"] = object{"description": e.orEmpty}
	}
	operation := object{"operationId": r.name, "summary": r.summary, "security": r.roles.security(), "responses": responses}
	if e.request != nil {
		operation["requestBody"] = object{"required": true, "content": content(mediaJSON, schemas.of(e.request))}
	}
	var parameters []object
	for _, match := range pathParameter.FindAllStringSubmatch(r.path, -1) {
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, p := range e.query {
		parameters = append(parameters, object{"name": p.name, "in": "query", "description": p.description, "schema": object{"type": p.kind}})
	}
	if parameters != nil {
		operation["parameters"] = parameters
	}
	return operation
}

func content(media string, schema any) object { return object{media: object{"schema": schema}} }

func (r role) security() []object {
	if r&anyone != 0 {
		return []object{}
	}
	schemes := []object{{"operatorKey": []string{}}}
	if r&(worker|pushWorker) != 0 {
		schemes = append(schemes, object{"workerKey": []string{}})
	}
	if r&user != 0 {
		schemes = append(schemes, object{"sessionToken": []string{}}, object{"sessionTokenInURL": []string{}})
	}
	return schemes
}
