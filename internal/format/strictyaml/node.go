package strictyaml

import (
	"fmt"
	"iter"
	"strings"

	"go.yaml.in/yaml/v3"
)

// IsNull reports whether a node is absent, or written without a value.
func IsNull(node *yaml.Node) bool {
	return node == nil || node.IsZero() || node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// Text returns a node that holds a string.
func Text(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

// Map returns a mapping of alternating keys and values.
func Map(pairs ...*yaml.Node) *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Content: pairs} }

// Items returns a list's entries, or else the node as a list of one.
func Items(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

// Pairs yields a mapping's keys and values, and nothing for any other node or nil.
func Pairs(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; node != nil && node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
			if !yield(node.Content[i], node.Content[i+1]) {
				return
			}
		}
	}
}

// Find returns the value at a path of keys, or nil.
func Find(node *yaml.Node, path ...string) *yaml.Node {
	if len(path) == 0 {
		return node
	}
	for key, value := range Pairs(node) {
		if key.Value == path[0] {
			return Find(value, path[1:]...)
		}
	}
	return nil
}

// EachPair visits a mapping, and refuses any other node and a repeated key.
func EachPair(node *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode {
		return Errorf(node, "must be a set of `name: value` lines, with a space after each colon")
	}
	lines := make(map[string]int, len(node.Content)/2)
	for key, value := range Pairs(node) {
		if key.Kind != yaml.ScalarNode {
			return Errorf(key, "a key must be plain text")
		}
		if line, repeated := lines[key.Value]; repeated {
			return Errorf(key, "%q is already set on line %d", leadingWord(key.Value), line)
		}
		lines[key.Value] = key.Line
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

// MapText returns a copy of a tree in which change has replaced each scalar value.
// change also gets the keys that lead to the value.
func MapText(node *yaml.Node, change func(path []string, text string) string) *yaml.Node {
	return mapText(node, nil, change)
}

func mapText(node *yaml.Node, path []string, change func([]string, string) string) *yaml.Node {
	if node.Kind == yaml.ScalarNode {
		if text := change(path, node.Value); text != node.Value {
			return Text(text)
		}
		return node
	}
	changed := *node
	changed.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		switch {
		case node.Kind != yaml.MappingNode:
			child = mapText(child, path, change)
		case i%2 == 1:
			child = mapText(child, append(path, node.Content[i-1].Value), change)
		}
		changed.Content[i] = child
	}
	return &changed
}

// Unknown says that name is not one of the choices, and which one was probably meant.
func Unknown(what, name string, choices []string) error {
	typed, name := folded(name), leadingWord(name)
	for _, choice := range choices {
		if oneTypoApart(typed, folded(choice)) {
			return fmt.Errorf("unknown %s %q: did you mean %s?", what, name, choice)
		}
	}
	if len(choices) == 0 {
		return fmt.Errorf("unknown %s %q: there are none to choose from", what, name)
	}
	return fmt.Errorf("unknown %s %q: the choices are %s", what, name, strings.Join(choices, ", "))
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func folded(name string) string { return separators.Replace(strings.ToLower(name)) }

// oneTypoApart allows one letter added, dropped or changed, or two swapped.
func oneTypoApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}

// leadingWord cuts a key short where a mistyped separator may have joined a secret to it.
func leadingWord(key string) string {
	if end := strings.IndexAny(key, ":= "); end >= 0 {
		key = key[:end+1] + "…"
	}
	return fmt.Sprintf("%.60s", key)
}
