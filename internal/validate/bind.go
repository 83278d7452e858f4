package validate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
)

const maxBindings = 256

// Bind replaces each ${expression} in the string values of template. A string that is one whole binding takes
// the value's type. Substituted text is never expanded again, and $${ stands for a literal ${.
// A binding without a value is an error; `${a ?? "default"}` makes it optional.
func Bind(template json.RawMessage, env map[string]any) (json.RawMessage, error) {
	if len(template) == 0 {
		return template, nil
	}
	b := binder{env: env}
	bound, err := mapStrings(template, b.value)
	if err != nil {
		return nil, err
	}
	if !b.changed {
		return template, nil
	}
	return encode(bound)
}

// BindText is Bind for plain text. Values other than strings are written as JSON.
func BindText(template string, env map[string]any) (string, error) {
	pieces, err := split(template)
	if err != nil {
		return "", err
	}
	return (&binder{env: env}).join(pieces)
}

// Template reports whether the bindings of a template are well formed.
func Template(template json.RawMessage) error {
	if len(template) == 0 {
		return nil
	}
	_, err := mapStrings(template, func(text string) (any, error) {
		pieces, err := split(text)
		for _, p := range pieces {
			if p.binding && err == nil {
				err = Compile(p.text)
			}
		}
		return text, err
	})
	return err
}

// References returns, sorted, the dotted paths that the bindings of template name, such as stages.search.output.
// Malformed bindings name none; Bind reports them.
func References(template json.RawMessage) []string {
	var paths []string
	_, _ = mapStrings(template, func(text string) (any, error) {
		paths = append(paths, TextReferences(text)...)
		return text, nil
	})
	slices.Sort(paths)
	return slices.Compact(paths)
}

// TextReferences is References for plain text.
func TextReferences(template string) []string {
	var paths []string
	pieces, _ := split(template)
	for _, p := range pieces {
		if !p.binding {
			continue
		}
		if compiled, err := programFromSrc(p.text); err == nil {
			paths = append(paths, compiled.paths...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// binder fills in one template, within one allowance of bindings and bytes.
type binder struct {
	env             map[string]any
	bindings, bytes int
	changed         bool
}

func (b *binder) value(text string) (any, error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	b.changed = true
	pieces, err := split(text)
	if err != nil {
		return nil, err
	}
	if len(pieces) == 1 && pieces[0].binding {
		return b.evaluate(pieces[0].text)
	}
	return b.join(pieces)
}

func (b *binder) join(pieces []piece) (string, error) {
	var out strings.Builder
	for _, p := range pieces {
		text := p.text
		if p.binding {
			value, err := b.evaluate(p.text)
			if err != nil {
				return "", err
			}
			if json.Unmarshal(value, &text) != nil {
				text = string(value)
			}
		}
		out.WriteString(text)
	}
	return out.String(), nil
}

func (b *binder) evaluate(expression string) (json.RawMessage, error) {
	if b.bindings++; b.bindings > maxBindings {
		return nil, fmt.Errorf("more than %d bindings", maxBindings)
	}
	value, err := Eval(expression, b.env)
	if err != nil {
		return nil, err
	}
	encoded, err := encode(value)
	if err != nil {
		return nil, located(expression, err)
	}
	if string(encoded) == "null" {
		return nil, fmt.Errorf("`${%s}` has no value (write $${ for a literal ${)", expression)
	}
	if b.bytes += len(encoded); b.bytes > maxValueBytes {
		return nil, fmt.Errorf("the bound values are longer than %d bytes", maxValueBytes)
	}
	return encoded, nil
}

type piece struct {
	text    string
	binding bool
}

func split(template string) ([]piece, error) {
	var pieces []piece
	for template != "" {
		before, after, found := strings.Cut(template, "${")
		if literal, escaped := strings.CutSuffix(before, "$"); escaped && found {
			pieces, template = append(pieces, piece{text: literal + "${"}), after
			continue
		}
		if before != "" {
			pieces = append(pieces, piece{text: before})
		}
		if !found {
			break
		}
		end := closingBrace(after)
		if end < 0 {
			return pieces, fmt.Errorf("`${%.40s` has no closing } (write $${ for a literal ${)", after)
		}
		pieces, template = append(pieces, piece{text: after[:end], binding: true}), after[end+1:]
	}
	return pieces, nil
}

// closingBrace finds the end of an expression, which may hold braces and quoted text of its own.
func closingBrace(text string) int {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0 && quote != '`' && c == '\\':
			i++
		case quote != 0:
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return i
		case c == '}':
			depth--
		}
	}
	return -1
}

func mapStrings(document json.RawMessage, change func(string) (any, error)) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	var tree any
	if !json.Valid(document) || decoder.Decode(&tree) != nil {
		return nil, fmt.Errorf("`%.40s` is not valid JSON", document)
	}
	return mapLeaves(tree, func(leaf any) (any, error) {
		if text, ok := leaf.(string); ok {
			return change(text)
		}
		return leaf, nil
	})
}

// mapLeaves changes decoded JSON in place. Keys go in order, so that the first error is always the same.
func mapLeaves(tree any, change func(any) (any, error)) (_ any, err error) {
	switch node := tree.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			if node[key], err = mapLeaves(node[key], change); err != nil {
				return nil, err
			}
		}
	case []any:
		for i := range node {
			if node[i], err = mapLeaves(node[i], change); err != nil {
				return nil, err
			}
		}
	default:
		return change(tree)
	}
	return tree, nil
}

func encode(value any) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}

// pathCollector holds the longest path that starts at each name of an expression. The walk visits children first.
type pathCollector map[ast.Node]string

func pathsIn(root ast.Node) []string {
	paths := pathCollector{}
	ast.Walk(&root, paths)
	return slices.Sorted(maps.Values(paths))
}

func (paths pathCollector) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		paths[n] = n.Value
	case *ast.VariableDeclaratorNode:
		maps.DeleteFunc(paths, func(_ ast.Node, path string) bool { return strings.HasPrefix(path+".", n.Name+".") })
	case *ast.ChainNode:
		paths.extend(n.Node, n, "")
	case *ast.MemberNode:
		switch property := n.Property.(type) {
		case *ast.StringNode:
			paths.extend(n.Node, n, "."+property.Value)
		case *ast.IntegerNode:
			paths.extend(n.Node, n, "."+strconv.Itoa(property.Value))
		}
	}
}

func (paths pathCollector) extend(from, to ast.Node, suffix string) {
	if path, ok := paths[from]; ok {
		delete(paths, from)
		paths[to] = path + suffix
	}
}
