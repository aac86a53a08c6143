package sites

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/fetchpoint/fetchpoint/internal/format/strictyaml"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
)

// canonical writes the settings that given names, or all of them if it is nil,
// in the order of their fields and with one spelling for each value.
func canonical(s *fetcher.Settings, given *yaml.Node) *yaml.Node {
	return nodeOf(reflect.ValueOf(s).Elem(), given)
}

func nodeOf(value reflect.Value, given *yaml.Node) *yaml.Node {
	switch v := value.Interface().(type) {
	case time.Duration:
		return strictyaml.Text(strictyaml.FormatDuration(v))
	case encoding.TextMarshaler:
		text, _ := v.MarshalText() // the units never fail
		return &yaml.Node{Kind: yaml.ScalarNode, Value: string(text)}
	case fetcher.Plugin:
		if v.Options.IsZero() {
			return strictyaml.Text(v.Name)
		}
		withOptions, _ := v.MarshalYAML()
		return withOptions.(*yaml.Node)
	case map[string]string:
		mapping := strictyaml.Map()
		for _, name := range slices.Sorted(maps.Keys(v)) {
			mapping.Content = append(mapping.Content, strictyaml.Text(name), strictyaml.Text(v[name]))
		}
		return mapping
	}
	switch value.Kind() {
	case reflect.Struct:
		mapping := strictyaml.Map()
		for i := range value.NumField() {
			name := value.Type().Field(i).Tag.Get("yaml")
			if part := strictyaml.Find(given, name); name != "-" && (given == nil || part != nil) {
				mapping.Content = append(mapping.Content, strictyaml.Text(name), nodeOf(value.Field(i), part))
			}
		}
		return mapping
	case reflect.Slice:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value.Seq2() {
			list.Content = append(list.Content, nodeOf(item, nil))
		}
		return list
	case reflect.String:
		return strictyaml.Text(value.String())
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value)}
}
