// Package settings changes and shows a fleet's stored site settings, for the command line and the API.
package settings

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
)

// checker accepts the built-in plugins with sound options, and those that only workers have with any.
type checker struct {
	*plugins.Registry
	custom []string
}

func (c checker) Check(name string, options fetcher.Options) error {
	if slices.Contains(c.custom, name) && !slices.Contains(c.Names(), name) {
		return nil
	}
	return c.Registry.Check(name, options)
}

// Known is what settings may name: the built-in downloaders and plugins, those of some workers, and further ones.
func Known(workers []client.Worker, custom []string) sites.Known {
	downloaders := append([]string{fetcher.HTTP, fetcher.Auto, fetcher.Script, fetcher.Browser, fetcher.WebDriver}, custom...)
	for _, w := range workers {
		downloaders, custom = append(downloaders, w.Downloaders...), append(custom, w.Plugins...)
	}
	slices.Sort(downloaders)
	return sites.Known{Downloaders: slices.Compact(downloaders), Plugins: checker{plugins.NewRegistry(), custom}}
}

// Stored returns the layer of each pattern.
func Stored(ctx context.Context, c *client.Client) (map[string]sites.Layer, error) {
	stored, err := c.Sites(ctx)
	layers := make(map[string]sites.Layer, len(stored))
	for pattern, layer := range stored {
		layers[pattern] = layer
	}
	return layers, err
}

// Preview is for looking at settings where their secrets are not known.
func Preview(layers map[string]sites.Layer) *sites.Table {
	return sites.NewTable(fetcher.DefaultSettings(), layers, nil, nil)
}

// Change stores layers, of which a nil one removes its pattern. It describes the change, which may be "".
func Change(ctx context.Context, c *client.Client, layers map[string]sites.Layer, dryRun bool) (string, error) {
	before, err := some(ctx, c, slices.Collect(maps.Keys(layers)))
	if err != nil {
		return "", err
	}
	after, changes := maps.Clone(before), map[string][]byte{}
	for pattern, layer := range layers {
		if !bytes.Equal(layer, before[pattern]) {
			changes[pattern] = layer
		}
		if after[pattern] = layer; layer == nil {
			delete(after, pattern)
		}
	}
	if !dryRun {
		err = c.PutSites(ctx, changes)
	}
	return sites.Diff(before, after), err
}

// fewPatterns are quicker to read one by one.
const fewPatterns = 50

// some returns at least the stored layers of some patterns.
func some(ctx context.Context, c *client.Client, patterns []string) (map[string]sites.Layer, error) {
	if len(patterns) > fewPatterns {
		return Stored(ctx, c)
	}
	layers := map[string]sites.Layer{}
	for _, pattern := range patterns {
		if layer, err := c.Site(ctx, pattern); err != nil {
			return nil, err
		} else if len(layer) > 0 {
			layers[pattern] = layer
		}
	}
	return layers, nil
}

// ErrNotStored means that a pattern has no entry.
var ErrNotStored = errors.New("no settings are stored")

// Remove is Change for patterns that must all have entries.
func Remove(ctx context.Context, c *client.Client, patterns []string) (string, error) {
	stored, err := some(ctx, c, patterns)
	if err != nil {
		return "", err
	}
	removals := map[string]sites.Layer{}
	for _, pattern := range patterns {
		if removals[pattern] = nil; stored[pattern] == nil {
			return "", fmt.Errorf("%w for %s", ErrNotStored, pattern)
		}
	}
	return Change(ctx, c, removals, false)
}

// Covering returns the layers that decide the settings of a host or pattern: the stored ones, and those of base where there are none.
func Covering(ctx context.Context, c *client.Client, pattern string, base map[string]sites.Layer) (map[string]sites.Layer, error) {
	layers, err := some(ctx, c, sites.Covering(pattern))
	if err == nil && slices.ContainsFunc(slices.Collect(maps.Values(layers)), sites.Layer.NamesBudget) { // whose other members count too
		layers, err = Stored(ctx, c)
	}
	all := map[string]sites.Layer{}
	maps.Copy(all, base)
	maps.Copy(all, layers)
	return all, err
}
