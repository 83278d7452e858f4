package brain

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/tailscale/hujson"
)

// maxDepth bounds the nesting of a field's value, such as a stage's args.
const maxDepth = 32

var errTooDeep = fmt.Errorf("the JSON is nested more than %d deep; flatten it", maxDepth)

// readObject reads the one JSON object in text, whose values may nest depth deep. Numbers stay as written.
func readObject(text string, depth int) (map[string]any, error) {
	source, err := cutObject(text, depth)
	if err != nil {
		return nil, err
	}
	tree, err := hujson.Parse(source)
	if err != nil {
		return nil, fmt.Errorf("the JSON is not valid (%.120s); quote every key and string, and escape quotes inside strings",
			strings.TrimPrefix(err.Error(), "hujson: "))
	}
	value, err := plainValue(tree)
	fields, _ := value.(map[string]any)
	return fields, err
}

// cutObject takes an object out of the fences or words around it, and escapes the control characters in its strings.
func cutObject(text string, limit int) ([]byte, error) {
	start := strings.IndexByte(text, '{')
	if start < 0 || strings.Contains(text[:start], `":`) {
		return nil, errors.New("the tag holds no JSON object; write one, in braces, inside the tag")
	}
	source := make([]byte, 0, len(text)-start)
	depth, inString := 0, false
	for i := start; i < len(text); i++ {
		c, from := text[i], i
		switch {
		case inString && c < ' ':
			source = fmt.Appendf(source, `\u%04x`, c)
			continue
		case inString && c == '\\' && i+1 < len(text):
			i++
		case c == '"':
			inString = !inString
		case inString:
		case strings.HasPrefix(text[i:], "//"):
			i = endOf(text, i, "\n")
		case strings.HasPrefix(text[i:], "/*"):
			i = endOf(text, i+2, "*/")
		case c == '{' || c == '[':
			if depth++; depth > limit+1 {
				return nil, errTooDeep
			}
		case c == '}' || c == ']':
			depth--
		}
		source = append(source, text[from:i+1]...)
		if depth > 0 {
			continue
		}
		rest := text[i+1:]
		if strings.Contains(rest, "{") || strings.Contains(rest, `":`) {
			return nil, errors.New("more JSON follows the object; write exactly one object in each tag")
		}
		if strings.Count(text[:start], "[") > strings.Count(text[:start], "]")+strings.Count(rest, "]") {
			break
		}
		return source, nil
	}
	return nil, errors.New("the JSON is cut off or has an unbalanced quote; write the whole object again")
}

// endOf returns the index of the last byte of the first end at or after from, or of the text.
func endOf(text string, from int, end string) int {
	if at := strings.Index(text[from:], end); at >= 0 {
		return from + at + len(end) - 1
	}
	return len(text) - 1
}

func plainValue(tree hujson.Value) (any, error) {
	switch node := tree.Value.(type) {
	case *hujson.Object:
		fields := make(map[string]any, len(node.Members))
		for _, member := range node.Members {
			value, err := plainValue(member.Value)
			if err != nil {
				return nil, err
			}
			name, _ := member.Name.Value.(hujson.Literal)
			if err := setOnce(fields, name.String(), value); err != nil {
				return nil, err
			}
		}
		return fields, nil
	case *hujson.Array:
		items := make([]any, len(node.Elements))
		for i, element := range node.Elements {
			var err error
			if items[i], err = plainValue(element); err != nil {
				return nil, err
			}
		}
		return items, nil
	case hujson.Literal:
		switch node.Kind() {
		case '"':
			return node.String(), nil
		case '0':
			return json.Number(node), nil
		case 't', 'f':
			return node.Bool(), nil
		}
	}
	return nil, nil
}

// setOnce refuses a second, different value, since either could be the one meant.
func setOnce(fields map[string]any, name string, value any) error {
	if earlier, ok := fields[name]; ok && !reflect.DeepEqual(earlier, value) {
		return fmt.Errorf("%.40q is given twice; give it once", name)
	}
	fields[name] = value
	return nil
}

var (
	rawType         = reflect.TypeFor[json.RawMessage]()
	unmarshalerType = reflect.TypeFor[json.Unmarshaler]()
	separators      = strings.NewReplacer("_", "", "-", "", " ", "")
)

func fold(name string) string { return separators.Replace(strings.ToLower(strings.TrimSpace(name))) }

// conform reshapes the value of the field name to suit a Go type, where its meaning is certain.
func conform(name string, value any, to reflect.Type) (any, error) {
	for to.Kind() == reflect.Pointer {
		to = to.Elem()
	}
	text, isText := value.(string)
	text = strings.TrimSpace(text)
	switch {
	case to == rawType && strings.HasPrefix(text, "{"):
		fields, err := readObject(text, maxDepth-1)
		if err != nil {
			return nil, fmt.Errorf("in %q, %w", name, err)
		}
		return fields, nil
	case value == nil, isText && text == "" && to.Kind() != reflect.String && to.Kind() != reflect.Interface:
		return nil, nil
	case reflect.PointerTo(to).Implements(unmarshalerType):
		return value, nil
	}
	switch to.Kind() {
	case reflect.Struct:
		if fields, ok := value.(map[string]any); ok {
			return conformFields(fields, to)
		}
		return nil, fmt.Errorf("%q must be an object", name)
	case reflect.Slice:
		return conformList(name, value, to.Elem())
	case reflect.String:
		switch value.(type) {
		case string, json.Number, bool:
			return fmt.Sprint(value), nil
		}
		return nil, fmt.Errorf("%q must hold text, not a list or an object", name)
	case reflect.Bool:
		switch fold(fmt.Sprint(value)) {
		case "true", "yes", "1":
			return true, nil
		case "false", "no", "0":
			return false, nil
		}
		return nil, fmt.Errorf("%q must be true or false", name)
	case reflect.Int, reflect.Int64, reflect.Float64:
		if isText && json.Valid([]byte(text)) {
			return json.RawMessage(text), nil
		}
	}
	return value, nil
}

func conformList(name string, value any, element reflect.Type) (any, error) {
	items, ok := value.([]any)
	if !ok {
		items = []any{value}
	}
	list := make([]any, 0, len(items))
	for _, item := range items {
		// Models write limits as {"budget":800}. Only people and models read them, so the pairs can stand as text.
		if pairs, ok := item.(map[string]any); ok && name == "constraints" && element.Kind() == reflect.String {
			for _, key := range slices.Sorted(maps.Keys(pairs)) {
				list = append(list, fmt.Sprintf("%s: %v", key, pairs[key]))
			}
			continue
		}
		item, err := conform(name, item, element)
		if err != nil {
			return nil, err
		}
		if item != nil {
			list = append(list, item)
		}
	}
	return list, nil
}

func conformFields(fields map[string]any, to reflect.Type) (any, error) {
	folded := make(map[string]any, len(fields))
	clashes := map[string]error{}
	for name, value := range fields {
		if name = fold(name); value != nil && clashes[name] == nil {
			clashes[name] = setOnce(folded, name, value)
		}
	}
	conformed := make(map[string]any, len(fields))
	for _, field := range fieldsOf(to) {
		if folded[field.folded] == nil {
			continue
		}
		if err := clashes[field.folded]; err != nil {
			return nil, err
		}
		value, err := conform(field.name, folded[field.folded], field.kind)
		if err != nil {
			return nil, err
		}
		if value != nil {
			conformed[field.name] = value
		}
	}
	return conformed, nil
}

type jsonField struct {
	name, folded string
	kind         reflect.Type
}

var knownFields sync.Map // of reflect.Type to []jsonField

func fieldsOf(structure reflect.Type) []jsonField {
	if known, ok := knownFields.Load(structure); ok {
		return known.([]jsonField)
	}
	var fields []jsonField
	for _, field := range reflect.VisibleFields(structure) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && !field.Anonymous {
			name = field.Name
		}
		if name != "" && name != "-" && field.IsExported() {
			fields = append(fields, jsonField{name, fold(name), field.Type})
		}
	}
	knownFields.Store(structure, fields)
	return fields
}
