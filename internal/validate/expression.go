package validate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
)

const (
	maxExpressionBytes = 4096
	// stepName cannot be written in an expression, so nothing can shadow it.
	stepName = "count step"
)

var (
	programFromSrc = cached(compileExpression)
	impure         = []string{"now", "timezone", "values", "toPairs"}
	// Stage keys often hold hyphens, which would otherwise read as subtractions.
	hyphenatedStage = regexp.MustCompile(`\bstages\.(\w+(?:-\w+)+)\.`)
)

type program struct {
	code  *vm.Program
	loops bool
	paths []string
}

// Compile reports whether expression is well formed. The language is expr-lang's, without
// what reads the clock (now, timezone) or depends on a map's order (values, toPairs).
func Compile(expression string) error {
	_, err := programFromSrc(expression)
	return err
}

// Holds returns nil only if expression is true in env.
func Holds(expression string, env map[string]any) error {
	value, err := Eval(expression, env)
	if err != nil {
		return err
	}
	holds, ok := value.(bool)
	if !ok {
		return fmt.Errorf("`%s` gives neither true nor false", expression)
	}
	if !holds {
		return fmt.Errorf("`%s` does not hold", expression)
	}
	return nil
}

// Eval computes expression. A name that env lacks is nil. JSON belongs in env as Decode returns it.
func Eval(expression string, env map[string]any) (any, error) {
	compiled, err := programFromSrc(expression)
	if err != nil {
		return nil, err
	}
	if compiled.loops {
		env = withStepLimit(env)
	}
	value, err := expr.Run(compiled.code, env)
	return value, located(expression, err)
}

// Decode turns JSON into a value for an env, keeping whole numbers exact. Absent or invalid JSON is nil.
func Decode(raw json.RawMessage) any {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return nil
	}
	value, _ = mapLeaves(value, func(leaf any) (any, error) {
		number, ok := leaf.(json.Number)
		if !ok {
			return leaf, nil
		}
		if whole, err := strconv.Atoi(number.String()); err == nil {
			return whole, nil
		}
		fraction, _ := number.Float64() // out of range is infinite
		return fraction, nil
	})
	return value
}

func withStepLimit(env map[string]any) map[string]any {
	steps := 0
	limited := map[string]any{}
	maps.Copy(limited, env)
	limited[stepName] = func() (bool, error) {
		if steps++; steps > maxSteps {
			return false, errTooCostly
		}
		return true, nil
	}
	return limited
}

func compileExpression(expression string) (*program, error) {
	if len(expression) > maxExpressionBytes {
		return nil, fmt.Errorf("an expression is longer than %d bytes", maxExpressionBytes)
	}
	source := hyphenatedStage.ReplaceAllString(expression, `stages["$1"].`)
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, located(expression, err)
	}
	if name := unknownFunction(tree.Node); name != "" {
		return nil, located(expression, fmt.Errorf("there is no function %s", name))
	}
	compiled := &program{paths: pathsIn(tree.Node)}
	compiled.code, err = expr.Compile(source, expr.Optimize(false), expr.Patch(compiled), expr.Function("keys", sortedKeys))
	return compiled, located(expression, err)
}

// Visit makes every round of a loop count as a step, and lets a value share its name with a function, as count may.
func (p *program) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.PredicateNode:
		p.loops = true
		step := &ast.CallNode{Callee: &ast.IdentifierNode{Value: stepName}}
		n.Node = &ast.SequenceNode{Nodes: []ast.Node{step, n.Node}}
	case *ast.IdentifierNode:
		if _, shadowed := builtin.Index[n.Value]; shadowed && n.Value != "keys" {
			ast.Patch(node, &ast.MemberNode{Node: &ast.IdentifierNode{Value: "$env"}, Property: &ast.StringNode{Value: n.Value}})
		}
	}
}

// unknownFunction returns the name of a function that root calls and the language lacks, or "".
func unknownFunction(root ast.Node) (name string) {
	ast.Find(root, func(node ast.Node) bool {
		switch call := node.(type) {
		case *ast.BuiltinNode:
			if slices.Contains(impure, call.Name) {
				name = call.Name
			}
		case *ast.CallNode:
			if callee, ok := call.Callee.(*ast.IdentifierNode); ok {
				name = callee.Value
			}
		}
		return false
	})
	return name
}

func sortedKeys(args ...any) (any, error) {
	if len(args) == 1 {
		if object, ok := args[0].(map[string]any); ok {
			return slices.Sorted(maps.Keys(object)), nil
		}
	}
	return nil, errors.New("keys takes one object")
}

// located puts the library's error, which draws the source over several lines, on one.
func located(expression string, err error) error {
	if err == nil {
		return nil
	}
	reason := err.Error()
	if inSource, ok := errors.AsType[*file.Error](err); ok {
		reason = inSource.Message
	}
	return fmt.Errorf("`%s`: %.*s", strings.TrimSpace(expression), problemRunes, reason)
}
