package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/taskagent/task-agent/brain/worker"
)

const maxNumberBits = 8192

var (
	typography  = strings.NewReplacer("×", "*", "÷", "/", "−", "-", "（", "(", "）", ")")
	errTooLarge = errors.New("a number is too large")
	errByZero   = errors.New("division by zero")
	errNotMaths = errors.New("use only numbers, + - * / % ^, brackets, abs, sqrt, floor, ceil, round, min and max")
)

type calculateArgs struct {
	Expression string `json:"expression" jsonschema:"such as round((12.5 + 3) * 2^3 / 7, 2)"`
}

type calculated struct {
	Value      json.Number `json:"value"`
	expression string
}

func (c calculated) String() string { return c.expression + " = " + c.Value.String() }

// Calculate returns the calculate tool. It works in exact fractions, so that sums of money are right and nothing overflows.
func Calculate() worker.Tool {
	return worker.Query("calculate", "Work out an arithmetic expression. Gives {value}.", calculate)
}

func calculate(_ context.Context, args calculateArgs) (calculated, error) {
	tree, err := parser.Parse(typography.Replace(args.Expression))
	if err != nil {
		return calculated{}, worker.Errorf(worker.BadArguments, "%v", err)
	}
	value, err := evaluate(tree.Node)
	if err != nil {
		return calculated{}, worker.Errorf(worker.BadArguments, "%v", err)
	}
	text := new(big.Float).SetPrec(128).SetRat(value).Text('g', 16)
	if decimals, exact := value.FloatPrec(); exact && decimals <= 30 {
		text = value.FloatString(decimals)
	}
	return calculated{json.Number(text), args.Expression}, nil
}

func evaluate(node ast.Node) (*big.Rat, error) {
	switch n := node.(type) {
	case *ast.IntegerNode:
		return big.NewRat(int64(n.Value), 1), nil
	case *ast.FloatNode:
		return decimal(n.Value)
	case *ast.UnaryNode:
		return apply(n.Operator, &ast.IntegerNode{}, n.Node)
	case *ast.BinaryNode:
		return apply(n.Operator, n.Left, n.Right)
	case *ast.BuiltinNode:
		return apply(n.Name, n.Arguments...)
	case *ast.CallNode:
		return apply(n.Callee.String(), n.Arguments...)
	}
	return nil, errNotMaths
}

func apply(operation string, operands ...ast.Node) (result *big.Rat, err error) {
	values := make([]*big.Rat, len(operands))
	for i, operand := range operands {
		if values[i], err = evaluate(operand); err != nil {
			return nil, err
		}
	}
	switch {
	case operation == "min" && len(values) > 0:
		return slices.MinFunc(values, (*big.Rat).Cmp), nil
	case operation == "max" && len(values) > 0:
		return slices.MaxFunc(values, (*big.Rat).Cmp), nil
	case len(values) == 1:
		return unary(operation, values[0])
	case len(values) != 2:
		return nil, errNotMaths
	}
	if result, err = binary(operation, values[0], values[1]); err == nil && bits(result) > maxNumberBits {
		return nil, errTooLarge
	}
	return result, err
}

func unary(operation string, x *big.Rat) (*big.Rat, error) {
	switch operation {
	case "abs":
		return x.Abs(x), nil
	case "sqrt":
		return power(x, big.NewRat(1, 2))
	case "round":
		return binary(operation, x, new(big.Rat))
	case "floor":
		return floor(x), nil
	case "ceil":
		return x.Neg(floor(x.Neg(x))), nil
	}
	return nil, errNotMaths
}

func binary(operation string, x, y *big.Rat) (*big.Rat, error) {
	if y.Sign() == 0 && (operation == "/" || operation == "%") {
		return nil, errByZero
	}
	switch operation {
	case "+":
		return x.Add(x, y), nil
	case "-":
		return x.Sub(x, y), nil
	case "*":
		return x.Mul(x, y), nil
	case "/":
		return x.Quo(x, y), nil
	case "%":
		return x.Sub(x, y.Mul(y, floor(new(big.Rat).Quo(x, y)))), nil
	case "^", "**":
		return power(x, y)
	case "round":
		if !y.IsInt() || y.Sign() < 0 || y.Cmp(big.NewRat(30, 1)) > 0 {
			return nil, errors.New("round takes 0 to 30 decimals")
		}
		x.SetString(x.FloatString(int(y.Num().Int64())))
		return x, nil
	}
	return nil, errNotMaths
}

func power(x, y *big.Rat) (*big.Rat, error) {
	if x.Sign() == 0 && y.Sign() < 0 {
		return nil, errByZero
	}
	base, _ := x.Float64()
	exponent, _ := y.Float64()
	if !y.IsInt() || math.Abs(exponent)*float64(bits(x)) > maxNumberBits {
		return decimal(math.Pow(base, exponent))
	}
	if y.Sign() < 0 {
		x.Inv(x)
	}
	times := new(big.Int).Abs(y.Num())
	return x.SetFrac(new(big.Int).Exp(x.Num(), times, nil), new(big.Int).Exp(x.Denom(), times, nil)), nil
}

// decimal takes a float for the shortest decimal that gives it, so that 0.1 is a tenth.
func decimal(value float64) (*big.Rat, error) {
	if math.IsInf(value, 0) {
		return nil, errTooLarge
	}
	if exact, ok := new(big.Rat).SetString(strconv.FormatFloat(value, 'g', -1, 64)); ok {
		return exact, nil
	}
	return nil, fmt.Errorf("the result is not a real number (%v)", value)
}

func floor(x *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom())) }

func bits(x *big.Rat) int { return x.Num().BitLen() + x.Denom().BitLen() }
