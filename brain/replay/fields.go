package replay

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/taskagent/task-agent/brain"
)

// Attributes are the fields of the structs behind a step, by their JSON names, so that a field that is added to an
// input can be written and exported at once. The first struct that has a name gets it; `input.output` names another.

type field struct {
	name, qualified string
	index           []int
}

var fieldsByType sync.Map

func fieldsOf(of reflect.Type) []field {
	if known, ok := fieldsByType.Load(of); ok {
		return known.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(of) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if !f.IsExported() || name == "-" || f.Anonymous && name == "" {
			continue
		}
		if name == "" {
			name = f.Name
		}
		fields = append(fields, field{name, strings.ToLower(of.Name()) + "." + name, f.Index})
	}
	fieldsByType.Store(of, fields)
	return fields
}

// findField looks in targets, which are pointers to structs.
func findField(targets []any, name string) (reflect.Value, bool) {
	for _, target := range targets {
		value := reflect.ValueOf(target).Elem()
		for _, f := range fieldsOf(value.Type()) {
			if f.name == name || f.qualified == name {
				return value.FieldByIndex(f.index), true
			}
		}
	}
	return reflect.Value{}, false
}

func setFields(targets []any, attrs []attr) error {
	for _, a := range attrs {
		value, ok := findField(targets, a.name)
		if !ok {
			return fmt.Errorf("there is no attribute %.40q; there are %s", a.name, fieldNames(targets))
		}
		if err := setField(value, a.value); err != nil {
			return fmt.Errorf("%s cannot be %.60s: %w", a.name, a.value, err)
		}
	}
	return nil
}

func fieldNames(targets []any) string {
	var names []string
	for _, target := range targets {
		for _, f := range fieldsOf(reflect.TypeOf(target).Elem()) {
			if !slices.Contains(names, f.name) {
				names = append(names, f.name)
			}
		}
	}
	return strings.Join(names, ", ")
}

func setField(value reflect.Value, written string) (err error) {
	value.SetZero()
	switch pointer := value.Addr().Interface().(type) {
	case *time.Duration:
		*pointer, err = time.ParseDuration(written)
		return err
	case **brain.Fault:
		if !isJSON(written) {
			*pointer = &brain.Fault{Cause: brain.Cause(written)}
			return nil
		}
	}
	if value.Kind() == reflect.String {
		value.SetString(unquote(written))
		return nil
	}
	if value.CanInt() {
		if number, err := strconv.ParseInt(written, 10, value.Type().Bits()); err == nil {
			value.SetInt(number)
			return nil
		}
	}
	decoder := json.NewDecoder(strings.NewReader(written))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(value.Addr().Interface()); err == nil && decoder.InputOffset() < int64(len(written)) {
		return fmt.Errorf("%q is left over", written[decoder.InputOffset():])
	}
	return err
}

// changedFields returns the attributes that turn defaults into targets; with no defaults, every field.
func changedFields(targets, defaults []any) []attr {
	var attrs []attr
	for i, target := range targets {
		whole := reflect.ValueOf(target).Elem()
		for _, f := range fieldsOf(whole.Type()) {
			value := whole.FieldByIndex(f.index)
			if defaults != nil && reflect.DeepEqual(value.Interface(), reflect.ValueOf(defaults[i]).Elem().FieldByIndex(f.index).Interface()) {
				continue
			}
			name := f.name
			if _, taken := findField(targets[:i], name); taken {
				name = f.qualified
			}
			attrs = append(attrs, attr{name, fieldText(value)})
		}
	}
	return attrs
}

func fieldText(value reflect.Value) string {
	if length, ok := value.Interface().(time.Duration); ok {
		return length.String()
	}
	if value.Kind() == reflect.String {
		return toWord(value.String())
	}
	return toJSON(value.Interface())
}
