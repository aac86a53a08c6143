package fetcher

import (
	"encoding/json"
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/fetchpoint/fetchpoint/internal/format/strictyaml"
)

// Plugin is one point of a site's chain, written as `name` or `name: {options}`.
type Plugin struct {
	Name    string
	Options Options
}

// UnmarshalYAML reads either form.
func (p *Plugin) UnmarshalYAML(node *yaml.Node) error {
	switch {
	case node.Kind == yaml.ScalarNode:
		*p = Plugin{Name: node.Value}
		return nil
	case node.Kind == yaml.MappingNode && len(node.Content) == 2:
		*p = Plugin{Name: node.Content[0].Value}
		return p.Options.UnmarshalYAML(node.Content[1])
	}
	return errors.New("write each plugin as `- name`, or as `- name:` with its options indented further below it")
}

// MarshalYAML writes the shorter form that fits.
func (p Plugin) MarshalYAML() (any, error) {
	if p.Options.IsZero() {
		return p.Name, nil
	}
	return strictyaml.Map(strictyaml.Text(p.Name), p.Options.node), nil
}

// Options are a plugin's own settings. The zero value has none.
type Options struct{ node *yaml.Node }

// maxOptionsBytes bounds options once their aliases are written out.
const maxOptionsBytes = 1 << 20

// ParseOptions reads options from YAML or JSON, for settings made in Go.
func ParseOptions(text string) (Options, error) {
	var o Options
	err := yaml.Unmarshal([]byte(text), &o)
	return o, err
}

// Decode stores the options in the struct that target points to, by its yaml tags, and
// leaves other fields as they are. It refuses unknown keys and durations without a unit.
func (o Options) Decode(target any) error {
	if o.IsZero() {
		return nil
	}
	return strictyaml.Decode(o.node, target)
}

// IsZero reports whether there are no options.
func (o Options) IsZero() bool { return o.node == nil }

// MapText returns a copy in which change has replaced each value.
func (o Options) MapText(change func(string) string) Options {
	if o.IsZero() {
		return o
	}
	return Options{strictyaml.MapText(o.node, func(_ []string, text string) string { return change(text) })}
}

// UnmarshalYAML keeps a copy of the node.
func (o *Options) UnmarshalYAML(node *yaml.Node) (err error) {
	if o.node = nil; !strictyaml.IsNull(node) {
		o.node, err = strictyaml.Expand(node, new(maxOptionsBytes))
	}
	return err
}

// MarshalJSON writes the options with their keys in order, and null for none.
func (o Options) MarshalJSON() ([]byte, error) { return appendJSON(nil, o.node), nil }

func appendJSON(out []byte, node *yaml.Node) []byte {
	if strictyaml.IsNull(node) {
		return append(out, "null"...)
	}
	if node.Kind == yaml.ScalarNode {
		return append(out, scalarJSON(node)...)
	}
	brackets := "[]"
	if node.Kind == yaml.MappingNode {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, child := range node.Content {
		if i > 0 && (node.Kind != yaml.MappingNode || i%2 == 0) {
			out = append(out, ',')
		}
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			out = append(append(out, scalarJSON(strictyaml.Text(child.Value))...), ':')
		} else {
			out = appendJSON(out, child)
		}
	}
	return append(out, brackets[1])
}

// scalarJSON keeps as text what JSON would not read as it is written, such as the PIN 0123.
func scalarJSON(node *yaml.Node) []byte {
	var on bool
	if node.ShortTag() == "!!bool" && node.Decode(&on) == nil {
		text, _ := json.Marshal(on)
		return text
	}
	if node.ShortTag() != "!!str" && json.Valid([]byte(node.Value)) {
		return []byte(node.Value)
	}
	text, _ := json.Marshal(node.Value)
	return text
}
