package strictyaml

import "go.yaml.in/yaml/v3"

// MaxNesting bounds how deep maps and lists nest.
const MaxNesting = 32

// nodeCost is what a node counts against a budget besides its text.
const nodeCost = 8

// Expand copies a tree, with aliases and << keys resolved and with no comments or styles.
// It takes the copy's rough size in bytes from budget, and stops when that runs out.
func Expand(node *yaml.Node, budget *int) (*yaml.Node, error) { return expand(node, budget, 0) }

func expand(node *yaml.Node, budget *int, depth int) (*yaml.Node, error) {
	if *budget -= nodeCost + len(node.Value); *budget < 0 {
		return nil, Errorf(node, "too large, once aliases are written out")
	}
	if depth > MaxNesting {
		return nil, Errorf(node, "nested more than %d deep", MaxNesting)
	}
	if node.Kind == yaml.AliasNode {
		return expand(node.Alias, budget, depth+1)
	}
	plain := &yaml.Node{Kind: node.Kind, Tag: node.ShortTag(), Value: node.Value, Line: node.Line}
	if node.Style&yaml.TaggedStyle != 0 && plain.Tag != "!!str" {
		return nil, Errorf(node, "a value that starts with ! needs quotes")
	}
	for _, child := range node.Content {
		copied, err := expand(child, budget, depth+1)
		if err != nil {
			return nil, err
		}
		plain.Content = append(plain.Content, copied)
	}
	if Find(plain, "<<") == nil {
		return plain, nil
	}
	return plain, merge(plain)
}

// merge replaces a mapping's << key with the entries that it brings and the mapping lacks.
func merge(mapping *yaml.Node) error {
	var own, sources []*yaml.Node
	taken := map[string]bool{}
	for key, value := range Pairs(mapping) {
		if key.ShortTag() == "!!merge" {
			sources = append(sources, Items(value)...)
		} else {
			own, taken[key.Value] = append(own, key, value), true
		}
	}
	for _, source := range sources {
		err := EachPair(source, func(key, value *yaml.Node) error {
			if !taken[key.Value] {
				own, taken[key.Value] = append(own, key, value), true
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	mapping.Content = own
	return nil
}
