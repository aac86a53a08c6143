package frontier

import (
	"slices"

	"github.com/fetchpoint/fetchpoint/internal/base/text"
)

// Reason is why a link is not followed. Where several apply, the greatest stands. The numbers are stored.
type Reason uint8

// The values of Reason.
const (
	OutOfScope Reason = iota + 1
	Pattern
	Logout
	Nofollow
	TooDeep
	OverSiteBudget
	OverBudget
	// NoLinks is only ever why nothing was followed from a seed.
	NoLinks

	reasons = 16
)

func (r Reason) String() string {
	return [reasons]string{"", "scope", "pattern", "logout", "nofollow", "depth", "site_budget", "budget", "no_links"}[r]
}

const (
	// maxCounted bounds the URLs that are remembered for each reason, as a site can have endless links.
	maxCounted      = 100_000
	maxExamples     = 3
	maxExampleBytes = 500
)

// summary is what a crawl has left out.
type summary struct {
	counts   counts
	examples examples
	// examplesAt is the sequence number of the entry that has the examples.
	examplesAt uint64
}

// counts has the URLs left out, and the seeds from which nothing was followed, by reason.
type counts struct {
	LeftOut, Seeds [reasons]int32
	// More is set for a reason with more than maxCounted.
	More [reasons]bool
	// Pages is the crawl's budget.
	Pages int
}

func (s *summary) count(r record, sign int32) {
	switch {
	case r.Reason == 0:
	case r.Status.admitted():
		s.counts.Seeds[r.Reason] += sign
	default:
		s.counts.LeftOut[r.Reason] += sign
	}
}

type examples struct{ LeftOut, Seeds [reasons]sample }

func (e *examples) equal(other *examples) bool {
	same := func(a, b sample) bool { return slices.Equal(a, b) }
	return slices.EqualFunc(e.LeftOut[:], other.LeftOut[:], same) && slices.EqualFunc(e.Seeds[:], other.Seeds[:], same)
}

// sample is a few URLs. It is replaced and never changed, so that a copy of a summary can restore it.
type sample []example

type example struct {
	Hash uint64
	URL  string
}

func (s *sample) offer(url string) {
	if len(*s) < maxExamples && !slices.ContainsFunc(*s, func(e example) bool { return e.Hash == Hash(url) }) {
		*s = append(slices.Clip(*s), example{Hash(url), text.Clip(url, maxExampleBytes)})
	}
}

// refreshExamples drops those that have been followed after all, and shows a held URL if nothing else is over the budget.
func (s *Set) refreshExamples() {
	prune := func(some *sample, why Reason, admitted bool) {
		outdated := func(e example) bool {
			r := s.records[e.Hash]
			return r.Reason != why || r.Status.admitted() != admitted
		}
		if slices.ContainsFunc(*some, outdated) {
			*some = slices.DeleteFunc(slices.Clone(*some), outdated)
		}
	}
	for why := range Reason(reasons) {
		prune(&s.summary.examples.LeftOut[why], why, false)
		prune(&s.summary.examples.Seeds[why], why, true)
	}
	if overBudget := &s.summary.examples.LeftOut[OverBudget]; len(*overBudget) == 0 {
		for _, urls := range s.budgets.waiting {
			for _, url := range slices.Backward(urls) {
				if s.records[url].Status == held {
					overBudget.offer(keptURL(s.tasks[url]))
					return
				}
			}
		}
	}
}
