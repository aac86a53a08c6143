// Package sites reads site settings from YAML, and works out which apply to each host.
package sites

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fetchpoint/fetchpoint/internal/format/strictyaml"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
)

// The limits of a file. The last two count settings with their aliases written out.
const (
	MaxFileBytes     = 16 << 20
	maxLayerBytes    = 512 << 10
	maxExpandedBytes = 64 << 20
)

// File is a parsed settings file.
type File struct {
	// Layers holds the entries that the file names, by Pattern.
	Layers map[string]Layer
}

// Known is what a file may name. A field left empty accepts any well-formed name.
type Known struct {
	Downloaders []string
	Plugins     PluginChecker
}

// PluginChecker refuses an unknown plugin or bad options. *plugins.Registry is one.
type PluginChecker interface {
	Check(name string, options fetcher.Options) error
}

// Parse reads and checks a settings file. Its errors start with name and the line.
func Parse(name string, data []byte, known Known) (*File, error) {
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("%s: a settings file may have up to %d MiB", name, MaxFileBytes>>20)
	}
	p := parser{known: known, layers: map[string]Layer{}, lines: map[string]int{}, budget: maxExpandedBytes}
	err := p.read(data)
	if fault, ok := errors.AsType[*strictyaml.Error](err); ok {
		return nil, fmt.Errorf("%s:%d: %w", name, fault.Line, fault)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &File{Layers: p.layers}, nil
}

type parser struct {
	known  Known
	layers map[string]Layer
	lines  map[string]int
	budget int
}

func (p *parser) read(data []byte) error {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return errors.New("the file is empty; it needs a `defaults:` or `sites:` section")
	}
	documents := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return explainSyntax(err, text)
		}
		if root := document.Content[0]; !strictyaml.IsNull(root) {
			if err := strictyaml.EachPair(root, p.section); err != nil {
				return err
			}
		}
	}
}

func (p *parser) section(key, value *yaml.Node) error {
	switch {
	case key.Value == "defaults":
		return p.add(Defaults, key, value)
	case key.Value == "sites" && !strictyaml.IsNull(value):
		return strictyaml.EachPair(value, p.site)
	case key.Value == "sites", strings.HasPrefix(key.Value, "x-"): // x- keys hold anchors
		return nil
	}
	return strictyaml.Errorf(key, "%v; settings go below one of those, indented",
		strictyaml.Unknown("section", key.Value, []string{"defaults", "sites"}))
}

func (p *parser) site(key, value *yaml.Node) error {
	pattern, err := Pattern(key.Value)
	if err == nil && pattern == Defaults {
		err = errors.New("settings for every site go in the top-level `defaults:` section")
	}
	if err != nil {
		return strictyaml.Under("sites", key, err)
	}
	return p.add(pattern, key, value)
}

func (p *parser) add(pattern string, key, value *yaml.Node) error {
	if line, repeated := p.lines[pattern]; repeated {
		return strictyaml.Errorf(key, "%s is already set on line %d", title(pattern), line)
	}
	p.lines[pattern] = key.Line
	left := maxLayerBytes
	given, err := strictyaml.Expand(value, &left)
	if p.budget -= maxLayerBytes - left; p.budget < 0 {
		return strictyaml.Errorf(key, "the settings exceed %d MiB once aliases are written out", maxExpandedBytes>>20)
	}
	if err == nil {
		p.layers[pattern], err = newLayer(pattern, given, p.known)
	}
	if err != nil {
		fault := strictyaml.Under("", key, err)
		fault.Path = strings.TrimSuffix(title(pattern)+": "+fault.Path, ": ")
		return fault
	}
	return nil
}
