// Package strictyaml reads YAML that people write. It refuses unknown keys and durations
// without a unit, and its errors give a line and quote no text that could be a secret.
package strictyaml

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"
)

// Error is a fault at one place in a document.
type Error struct {
	Line int
	// Path is the keys that lead to the place, joined with dots.
	Path    string
	Message string
}

// Errorf makes an Error at a node.
func Errorf(at *yaml.Node, format string, args ...any) *Error {
	return &Error{Line: at.Line, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Path == "" {
		return e.Message
	}
	return e.Path + ": " + e.Message
}

// Under places err below a key. An error with no line of its own gets at's.
func Under(key string, at *yaml.Node, err error) *Error {
	inner, ok := errors.AsType[*Error](err)
	if !ok {
		inner = Errorf(at, "%v", err)
	}
	return &Error{Line: inner.Line, Path: strings.Trim(key+"."+inner.Path, "."), Message: inner.Message}
}

// Decode stores a node without aliases in what target points to. Structs and maps keep the
// entries that the node does not name, and lists are replaced. Maps and lists are never
// changed in place, so target may be a shallow copy. One value stands for a list of one.
func Decode(node *yaml.Node, target any) error {
	pointer := reflect.ValueOf(target)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return fmt.Errorf("cannot decode into %T, which is no pointer", target)
	}
	if err := decode(node, pointer.Elem()); err != nil {
		return Under("", node, err)
	}
	return nil
}

func decode(node *yaml.Node, out reflect.Value) error {
	if IsNull(node) && out.Kind() != reflect.Interface {
		return errors.New("has no value")
	}
	switch target := out.Addr().Interface().(type) {
	case *yaml.Node:
		*target = *node
		return nil
	case yaml.Unmarshaler:
		return target.UnmarshalYAML(node)
	case encoding.TextUnmarshaler:
		if node.Kind != yaml.ScalarNode {
			return errors.New("must be a single value")
		}
		return target.UnmarshalText([]byte(strings.TrimSpace(node.Value)))
	case *time.Duration:
		var err error
		*target, err = ParseDuration(node.Value)
		return err
	}
	switch out.Kind() {
	case reflect.Pointer:
		out.Set(reflect.New(out.Type().Elem()))
		return decode(node, out.Elem())
	case reflect.Struct:
		return decodeStruct(node, out)
	case reflect.Map:
		return decodeMap(node, out)
	case reflect.Slice:
		return decodeList(node, out)
	}
	return decodeScalar(node, out)
}

// ParseDuration reads a duration, which needs a unit unless it is zero.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%.20q is not a duration: write a number and a unit (ms, s, m or h), such as 500ms or 1.5s", text)
	}
	return d, nil
}

// FormatDuration writes 1h, not 1h0m0s.
func FormatDuration(d time.Duration) string {
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

func decodeScalar(node *yaml.Node, out reflect.Value) error {
	want := "a number"
	switch {
	case out.Kind() == reflect.Interface:
		return node.Decode(out.Addr().Interface())
	case out.Kind() == reflect.String:
		if node.Kind != yaml.ScalarNode {
			return errors.New("must be text; put it in quotes if it holds a colon or starts with a bracket")
		}
		out.SetString(node.Value)
		return nil
	case out.Kind() == reflect.Bool:
		want = "true or false"
	case out.CanInt() || out.CanUint():
		want = "a whole number"
	}
	// Quotes around a number or a switch change nothing, and a leading zero does not mean octal.
	bare := yaml.Node{Kind: node.Kind, Value: strings.TrimSpace(node.Value)}
	if digits := strings.TrimLeft(bare.Value, "0"); digits != "" && '1' <= digits[0] && digits[0] <= '9' {
		bare.Value = digits
	}
	cutsFraction := bare.ShortTag() == "!!float" && !out.CanFloat()
	if node.Kind != yaml.ScalarNode || IsNull(&bare) || cutsFraction || bare.Decode(out.Addr().Interface()) != nil {
		return errors.New("must be " + want)
	}
	return nil
}

func decodeStruct(node *yaml.Node, out reflect.Value) error {
	fields := fieldsOf(out.Type())
	return EachPair(node, func(key, value *yaml.Node) error {
		at := slices.Index(fields.names, key.Value)
		if at < 0 {
			return Errorf(key, "%v", Unknown("key", key.Value, fields.names))
		}
		if err := decode(value, out.FieldByIndex(fields.indexes[at])); err != nil {
			return Under(key.Value, key, err)
		}
		return nil
	})
}

func decodeMap(node *yaml.Node, out reflect.Value) error {
	merged := reflect.MakeMap(out.Type())
	for name, value := range out.Seq2() {
		merged.SetMapIndex(name, value)
	}
	out.Set(merged)
	return EachPair(node, func(key, value *yaml.Node) error {
		name, entry := reflect.New(out.Type().Key()).Elem(), reflect.New(out.Type().Elem()).Elem()
		if err := errors.Join(decode(key, name), decode(value, entry)); err != nil {
			return Under(leadingWord(key.Value), key, err)
		}
		merged.SetMapIndex(name, entry)
		return nil
	})
}

func decodeList(node *yaml.Node, out reflect.Value) error {
	items := Items(node)
	list := reflect.MakeSlice(out.Type(), len(items), len(items))
	for i, item := range items {
		if err := decode(item, list.Index(i)); err != nil {
			return Under("", item, err)
		}
	}
	out.SetZero()
	if len(items) > 0 {
		out.Set(list)
	}
	return nil
}

type fields struct {
	names   []string
	indexes [][]int
}

var fieldsByType sync.Map

func fieldsOf(t reflect.Type) *fields {
	if known, ok := fieldsByType.Load(t); ok {
		return known.(*fields)
	}
	all := new(fields)
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if name == "" {
			name = strings.ToLower(field.Name)
		}
		if field.IsExported() && !field.Anonymous && name != "-" {
			all.names, all.indexes = append(all.names, name), append(all.indexes, field.Index)
		}
	}
	fieldsByType.Store(t, all)
	return all
}
