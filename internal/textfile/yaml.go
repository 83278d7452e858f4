package textfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

// DecodeYAML reads YAML, or JSON, into a value with json tags. An unknown field is an error, which gives its line.
// So is valid YAML of which a part would be dropped or changed without a word.
func DecodeYAML(text string, into any) error {
	if err := findLoss(lexer.Tokenize(text)); err != nil {
		return err
	}
	if err := yaml.UnmarshalWithOptions([]byte(text), into, yaml.DisallowUnknownField(), yaml.UseJSONUnmarshaler()); err != nil {
		return errors.New(yaml.FormatError(err, false, false))
	}
	return nil
}

var (
	leadingZero = regexp.MustCompile(`^[-+]?0\d`)
	digitFirst  = regexp.MustCompile(`^\d`)
)

func findLoss(tokens token.Tokens) error {
	var begun, ended bool
	// open holds the braces and brackets around the current token.
	var open []token.Type
	for _, t := range tokens {
		problem := ""
		switch t.Type {
		case token.DocumentHeaderType, token.DocumentEndType:
			ended = begun
			continue
		case token.CommentType:
			if t.PreviousType() == token.StringType && t.Prev.Position.Line == t.Position.Line && digitFirst.MatchString(t.Value) {
				problem = `" #" starts a comment, which cuts this text short; put the text in quotes`
			}
		case token.MappingStartType, token.SequenceStartType:
			open = append(open, t.Type)
		case token.MappingEndType, token.SequenceEndType:
			open = open[:max(len(open)-1, 0)]
		case token.TagType:
			if !strings.HasPrefix(t.Value, "!!") {
				problem = fmt.Sprintf("%.40s would be dropped as a YAML tag; put the value in quotes", t.Value)
			}
		case token.IntegerType, token.OctetIntegerType:
			if leadingZero.MatchString(t.Value) {
				problem = fmt.Sprintf("%.40s would be read as another number; put it in quotes, or leave out the leading zero", t.Value)
			}
		default:
		}
		if len(open) > 0 && open[len(open)-1] == token.MappingStartType && isBareEntry(t) {
			problem = fmt.Sprintf("the comma before %.40q ends a value; put a text in quotes, and write a number without commas", t.Value)
		}
		// A directive, such as %YAML 1.2, stands before the document that it belongs to.
		if t.Type != token.CommentType && (tokens[0].Type != token.DirectiveType || t.Position.Line > tokens[0].Position.Line) {
			if begun = true; ended {
				problem = "holds several YAML documents; a file may hold only one"
			}
		}
		if problem != "" {
			return fmt.Errorf("[%d:%d] %s", t.Position.Line, t.Position.Column, problem)
		}
	}
	return nil
}

// isBareEntry finds the 500 of {maximum: 1,500}, which is a key with no value.
func isBareEntry(t *token.Token) bool {
	return t.Indicator == token.NotIndicator && t.PreviousType() == token.CollectEntryType &&
		(t.NextType() == token.CollectEntryType || t.NextType() == token.MappingEndType)
}
