package sites

import (
	"bytes"
	"errors"
	"fmt"
	"net/textproto"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/fetchpoint/fetchpoint/internal/format/strictyaml"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
)

// Layer is the settings given for one pattern, as versioned YAML. The same settings make
// the same bytes, however they were spelt. Secrets stay references.
type Layer []byte

const layerVersion = 1

type storedLayer struct {
	Version  int       `yaml:"v"`
	Settings yaml.Node `yaml:"settings"`
}

// newLayer checks settings that have no aliases, and may change them.
func newLayer(pattern string, given *yaml.Node, known Known) (Layer, error) {
	if strictyaml.IsNull(given) {
		given = strictyaml.Map()
	}
	for name := range strictyaml.Pairs(strictyaml.Find(given, "headers")) {
		name.Value = textproto.CanonicalMIMEHeaderKey(name.Value)
	}
	s := fetcher.DefaultSettings()
	if err := strictyaml.Decode(given, &s); err != nil {
		return nil, err
	}
	if err := checkLayer(pattern, &s, given, known); err != nil {
		return nil, err
	}
	return encode(storedLayer{layerVersion, *canonical(&s, given)}), nil
}

// settings returns the mapping that a layer holds.
func (l Layer) settings() (*yaml.Node, error) {
	var stored storedLayer
	err := yaml.Unmarshal(l, &stored)
	if stored.Version > layerVersion {
		return nil, fmt.Errorf("they have format version %d, and this program reads up to %d", stored.Version, layerVersion)
	}
	if err != nil || stored.Version < 1 || stored.Settings.Kind != yaml.MappingNode {
		return nil, errors.New("they are damaged; apply them again")
	}
	return strictyaml.Expand(&stored.Settings, new(4*maxLayerBytes))
}

// NamesBudget reports whether the layer may put its sites in a budget.
func (l Layer) NamesBudget() bool { return bytes.Contains(l, []byte("budget:")) }

func encode[T storedLayer | *yaml.Node](document T) []byte {
	var out bytes.Buffer
	e := yaml.NewEncoder(&out)
	e.SetIndent(2)
	if err := errors.Join(e.Encode(document), e.Close()); err != nil {
		return fmt.Appendf(nil, "# %v\n", err) // reads as a damaged layer
	}
	return out.Bytes()
}

// Overrides are command-line settings. A nil or empty field is not set.
type Overrides struct {
	Delay       *time.Duration
	Concurrency *int
	Robots      fetcher.RobotsMode
	Downloader  string
}

// Override writes o over the file's `defaults:`, so a site's own entry still wins.
// It works on the zero File. Its errors name the flag.
func (f *File) Override(o Overrides, known Known) error {
	values := map[string]string{"robots": string(o.Robots), "downloader": o.Downloader}
	if o.Delay != nil {
		values["delay"] = o.Delay.String()
	}
	if o.Concurrency != nil {
		values["concurrency"] = strconv.Itoa(*o.Concurrency)
	}
	given := strictyaml.Map()
	for name, value := range values {
		if value != "" {
			given.Content = append(given.Content, strictyaml.Text(name), strictyaml.Text(value))
		}
	}
	if len(given.Content) == 0 {
		return nil
	}
	if layer, ok := f.Layers[Defaults]; ok {
		earlier, err := layer.settings()
		if err != nil {
			return unreadable(Defaults, err)
		}
		for key, value := range strictyaml.Pairs(earlier) {
			if values[key.Value] == "" {
				given.Content = append(given.Content, key, value)
			}
		}
	}
	layer, err := newLayer(Defaults, given, known)
	if err != nil {
		return fmt.Errorf("--%w", err)
	}
	if f.Layers == nil {
		f.Layers = map[string]Layer{}
	}
	f.Layers[Defaults] = layer
	return nil
}

func unreadable(pattern string, cause error) error {
	return fmt.Errorf("cannot read the stored settings of %s: %s", title(pattern), strings.TrimSpace(cause.Error()))
}
