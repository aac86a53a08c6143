package frontier

import (
	"slices"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Report says what one or more crawls have left out.
type Report struct {
	// LeftOut counts the URLs that were found and not fetched.
	LeftOut []Tally `json:"left_out"`
	// IdleSeeds counts the seeds from which no link was followed, by the commonest reason among their links.
	IdleSeeds []Tally `json:"idle_seeds"`
	// CutByDefault is set if a crawl has left URLs out for a budget of task.DefaultMaxPages.
	CutByDefault bool `json:"cut_by_default"`
}

// Tally counts the URLs with one reason, and shows a few.
type Tally struct {
	// Reason is scope, pattern, logout, nofollow, depth, site_budget or budget, and for a seed also no_links.
	Reason string `json:"reason"`
	Count  int64  `json:"count"`
	// More is set if there were more than could be counted.
	More     bool     `json:"more"`
	Examples []string `json:"examples"`
}

// Add includes a crawl, given the last entry of its log and a way to read another, which may return nil.
func (r *Report) Add(last []byte, read func(seq uint64) ([]byte, error)) error {
	e, err := decodeEntry(last)
	if err != nil || e.Counts == nil {
		return err
	}
	shown := e
	if e.Examples == nil && e.ExamplesAt != 0 {
		data, err := read(e.ExamplesAt)
		if err == nil && data != nil {
			shown, err = decodeEntry(data)
		}
		if err != nil {
			return err
		}
	}
	var some examples
	if shown.Examples != nil {
		some = *shown.Examples
	}
	for why := range Reason(reasons) {
		r.LeftOut = addTally(r.LeftOut, why, e.Counts.LeftOut[why], e.Counts.More[why], some.LeftOut[why])
		r.IdleSeeds = addTally(r.IdleSeeds, why, e.Counts.Seeds[why], false, some.Seeds[why])
	}
	r.CutByDefault = r.CutByDefault || e.Counts.LeftOut[OverBudget] > 0 && e.Counts.Pages == task.DefaultMaxPages
	return nil
}

func addTally(tallies []Tally, why Reason, count int32, more bool, some sample) []Tally {
	if count == 0 && !more {
		return tallies
	}
	i := slices.IndexFunc(tallies, func(t Tally) bool { return t.Reason == why.String() })
	if i < 0 {
		i, tallies = len(tallies), append(tallies, Tally{Reason: why.String(), Examples: []string{}})
	}
	t := &tallies[i]
	t.Count, t.More = t.Count+int64(count), t.More || more
	for _, e := range some[:min(len(some), maxExamples-len(t.Examples))] {
		t.Examples = append(t.Examples, e.URL)
	}
	return tallies
}
