package validate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const (
	maxSchemaBytes = 64 << 10
	maxValueBytes  = 1 << 20
	maxSteps       = 100_000
	shownProblems  = 5
	problemRunes   = 300
	schemaURL      = "mem:///schema.json"
)

var (
	errTooCostly  = fmt.Errorf("the check takes more than %d steps", maxSteps)
	english       = message.NewPrinter(language.English)
	schemaFromSrc = cached(compileSchema)
)

// Schema reports whether Args can use schema.
func Schema(schema json.RawMessage) error {
	_, err := schemaFromSrc(string(schema))
	return err
}

// Args checks args against a JSON Schema, and names each wrong field with what it should be.
// An absent schema allows any JSON; absent or null args count as {}.
func Args(schema, args json.RawMessage) error {
	if len(args) > maxValueBytes {
		return fmt.Errorf("args: longer than %d bytes", maxValueBytes)
	}
	var value any
	if len(bytes.TrimSpace(args)) > 0 {
		if err := json.Unmarshal(args, &value); err != nil {
			return fmt.Errorf("args: not valid JSON: %w", err)
		}
	}
	if value == nil {
		value = map[string]any{}
	}
	compiled, err := schemaFromSrc(string(schema))
	if err != nil {
		return err
	}
	return compiled.check(value)
}

// meteredSchema counts the subschemas that a check visits, since a few references can make that number exponential.
type meteredSchema struct {
	mu     sync.Mutex
	schema *jsonschema.Schema
	steps  int
}

// Validate is called by the library for every subschema. It offers no way to stop but a panic, which check recovers.
func (m *meteredSchema) Validate(*jsonschema.ValidatorContext, any) {
	if m.steps++; m.steps > maxSteps {
		panic(errTooCostly)
	}
}

func (m *meteredSchema) check(value any) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("args: %v", cause)
		}
	}()
	m.steps = 0
	return explain("args", m.schema.Validate(value))
}

func compileSchema(source string) (*meteredSchema, error) {
	if len(source) > maxSchemaBytes {
		return nil, fmt.Errorf("schema: longer than %d bytes", maxSchemaBytes)
	}
	var document any
	if err := json.Unmarshal([]byte(cmp.Or(source, "null")), &document); err != nil {
		return nil, fmt.Errorf("schema: not valid JSON: %w", err)
	}
	if document == nil {
		document = true
	}
	metered := &meteredSchema{}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // knows no scheme, so nothing is ever fetched
	compiler.AssertFormat()
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL: "mem:///meter",
		Compile: func(*jsonschema.CompilerContext, map[string]any) (jsonschema.SchemaExt, error) {
			return metered, nil
		},
	})
	err := compiler.AddResource(schemaURL, document)
	if err == nil {
		metered.schema, err = compiler.Compile(schemaURL)
	}
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("schema: refers to %q, but must be self-contained", outside.URL)
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = invalid.Err
	}
	return metered, explain("schema", err)
}

// explain flattens the library's tree of causes into a short list whose order never varies.
func explain(subject string, err error) error {
	if err == nil {
		return nil
	}
	tree, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return fmt.Errorf("%s: %w", subject, err)
	}
	problems := leaves(subject, tree, nil)
	slices.Sort(problems)
	problems = slices.Compact(problems)
	if more := len(problems) - shownProblems; more > 0 {
		problems = append(problems[:shownProblems], fmt.Sprintf("and %d more", more))
	}
	return errors.New(strings.Join(problems, "; "))
}

func leaves(subject string, node *jsonschema.ValidationError, found []string) []string {
	for _, cause := range node.Causes {
		found = leaves(subject, cause, found)
	}
	if len(node.Causes) > 0 {
		return found
	}
	if extra, ok := node.ErrorKind.(*kind.AdditionalProperties); ok {
		slices.Sort(extra.Properties)
	}
	path := strings.Join(append([]string{subject}, node.InstanceLocation...), ".")
	return append(found, fmt.Sprintf("%.*s", problemRunes, path+": "+node.ErrorKind.LocalizedString(english)))
}
