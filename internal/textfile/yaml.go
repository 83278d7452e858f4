package textfile

import (
	"errors"

	"github.com/goccy/go-yaml"
)

// DecodeYAML reads YAML, or JSON, into a value with json tags. An unknown field is an error, which gives its line.
func DecodeYAML(text string, into any) error {
	if err := yaml.UnmarshalWithOptions([]byte(text), into, yaml.DisallowUnknownField(), yaml.UseJSONUnmarshaler()); err != nil {
		return errors.New(yaml.FormatError(err, false, false))
	}
	return nil
}
