package fetcher

import (
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
)

// ByteSize is a number of bytes, written with a unit: 500MB, 32MiB.
type ByteSize int64

// Rate is a quota of requests, written as 600/1m. The zero Rate is no quota.
type Rate struct {
	Requests int
	Per      time.Duration
}

// StatusRange is the HTTP statuses from Low to High, written as 404, 500-504 or 2xx.
type StatusRange struct{ Low, High int }

// StatusSet is a list of status ranges.
type StatusSet []StatusRange

// Has reports whether status is in the set.
func (s StatusSet) Has(status int) bool {
	return slices.ContainsFunc(s, func(r StatusRange) bool { return r.Low <= status && status <= r.High })
}

// Plugin is one point of a site's chain, written as `name` or `name: {options}`.
type Plugin struct {
	Name    string
	Options Options
}

// Options are a plugin's own settings.
type Options struct{ node *yaml.Node }
