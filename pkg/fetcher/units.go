package fetcher

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/fetchpoint/fetchpoint/internal/format/strictyaml"
)

// ByteSize is a number of bytes, written with a unit: 500MB, 32MiB.
type ByteSize int64

// A comma is refused, since 1,5MB means different sizes to different people.
var byteSizeForm = regexp.MustCompile(`^(0|[0-9.]+ *[a-zA-Z]+)$`)

// UnmarshalText reads a size, which needs a unit unless it is zero.
func (b *ByteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size > math.MaxInt64/2 || !byteSizeForm.Match(text) {
		return fmt.Errorf("%.20q is not a size: write a number and a unit, such as 900B, 500MB or 1.5GiB", text)
	}
	*b = ByteSize(size)
	return nil
}

// MarshalText writes the size exactly, in the largest unit that divides it.
func (b ByteSize) MarshalText() ([]byte, error) {
	for _, unit := range [...]struct {
		name string
		size ByteSize
	}{{"GiB", 1 << 30}, {"GB", 1e9}, {"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"kB", 1e3}} {
		if b != 0 && b%unit.size == 0 {
			return fmt.Appendf(nil, "%d%s", b/unit.size, unit.name), nil
		}
	}
	return fmt.Appendf(nil, "%dB", b), nil
}

// Rate is a quota of requests, written as 600/1m. The zero Rate is no quota, written as none.
type Rate struct {
	Requests int
	Per      time.Duration
}

const noRate = "none"

// Interval returns the time that the quota allows for each request, rounded up; zero with no quota.
func (r Rate) Interval() time.Duration {
	if r.Requests <= 0 || r.Per <= 0 {
		return 0
	}
	return (r.Per-1)/time.Duration(r.Requests) + 1
}

// UnmarshalText reads 600/1m, 10/s or none.
func (r *Rate) UnmarshalText(text []byte) error {
	if string(text) == noRate {
		*r = Rate{}
		return nil
	}
	count, period, _ := strings.Cut(strings.ReplaceAll(string(text), " ", ""), "/")
	if slices.Contains([]string{"s", "m", "h"}, period) {
		period = "1" + period
	}
	requests, countErr := strconv.Atoi(count)
	per, periodErr := strictyaml.ParseDuration(period)
	if countErr != nil || periodErr != nil || requests <= 0 || per == 0 {
		return fmt.Errorf("%.20q is not a rate: write requests/duration, such as 600/1m or 5000/24h, or none", text)
	}
	*r = Rate{requests, per}
	return nil
}

// MarshalText writes what UnmarshalText reads.
func (r Rate) MarshalText() ([]byte, error) {
	if r.Requests == 0 {
		return []byte(noRate), nil
	}
	return fmt.Appendf(nil, "%d/%s", r.Requests, strictyaml.FormatDuration(r.Per)), nil
}

// StatusRange is the HTTP statuses from Low to High, written as 404, 500-504 or 2xx.
type StatusRange struct{ Low, High int }

// UnmarshalText reads 404, 500-504 or 2xx.
func (r *StatusRange) UnmarshalText(text []byte) error {
	low, high, isRange := strings.Cut(strings.ToLower(strings.ReplaceAll(string(text), " ", "")), "-")
	if class, isClass := strings.CutSuffix(low, "xx"); isClass && !isRange {
		low, high = class+"00", class+"99"
	} else if !isRange {
		high = low
	}
	r.Low, _ = strconv.Atoi(low) // zero, and so refused, if it is no number
	r.High, _ = strconv.Atoi(high)
	if r.Low < 100 || r.High < r.Low || r.High > 999 {
		return fmt.Errorf("%.20q is not a status: write 404, 500-504 or 2xx", text)
	}
	return nil
}

// MarshalText writes the shortest form.
func (r StatusRange) MarshalText() ([]byte, error) {
	switch {
	case r.Low == r.High:
		return fmt.Appendf(nil, "%d", r.Low), nil
	case r.Low%100 == 0 && r.High == r.Low+99:
		return fmt.Appendf(nil, "%dxx", r.Low/100), nil
	}
	return fmt.Appendf(nil, "%d-%d", r.Low, r.High), nil
}

// StatusSet is a list of status ranges.
type StatusSet []StatusRange

// Has reports whether status is in the set.
func (s StatusSet) Has(status int) bool {
	return slices.ContainsFunc(s, func(r StatusRange) bool { return r.Low <= status && status <= r.High })
}

// UnmarshalYAML reads a list, or ranges with commas between them.
func (s *StatusSet) UnmarshalYAML(node *yaml.Node) error {
	*s = nil
	for _, item := range strictyaml.Items(node) {
		for text := range strings.SplitSeq(item.Value, ",") {
			var r StatusRange
			if err := r.UnmarshalText([]byte(text)); err != nil {
				return strictyaml.Under("", item, err)
			}
			*s = append(*s, r)
		}
	}
	return nil
}

// MarshalYAML writes a list whose plain statuses have no quotes.
func (s StatusSet) MarshalYAML() (any, error) {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, r := range s {
		text, _ := r.MarshalText()
		list.Content = append(list.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: string(text)})
	}
	return list, nil
}
