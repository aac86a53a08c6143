package frontier

import (
	"maps"
	"slices"
)

// budgets counts what each seed's site has used of a crawl's budget. The sites that are still at
// work have equal shares of all that the finished ones have left.
type budgets struct {
	used   int
	byHost map[SiteID]int
	shares map[SiteID]share
	// active counts the shares that are at work, and activeUsed what they have used.
	active, activeUsed int
	queued             int
	// waiting has each share's held URLs in the order found. It may also list ones that no longer are.
	waiting map[SiteID][]uint64
	// releasedAt is the level at which no held URL was left to queue.
	releasedAt int
}

type share struct{ used, queued, held int }

func (s share) active() bool { return s.queued+s.held > 0 }

func newBudgets() budgets {
	return budgets{byHost: map[SiteID]int{}, shares: map[SiteID]share{}, waiting: map[SiteID][]uint64{}}
}

// count adds a record, or with a sign of -1 takes it away.
func (b *budgets) count(url uint64, r record, sign int) {
	if r.Status < held {
		return
	}
	s := b.shares[r.Share]
	if s.active() {
		b.active, b.activeUsed = b.active-1, b.activeUsed-s.used
	}
	switch r.Status {
	case held:
		s.held += sign
		if sign > 0 {
			b.waiting[r.Share] = append(b.waiting[r.Share], url)
		} else if s.held == 0 {
			delete(b.waiting, r.Share)
		}
	case queued:
		s.queued, b.queued = s.queued+sign, b.queued+sign
		fallthrough
	default:
		s.used, b.used = s.used+sign, b.used+sign
		b.byHost[r.Host] += sign
	}
	if s.active() {
		b.active, b.activeUsed = b.active+1, b.activeUsed+s.used
	}
	b.shares[r.Share] = s
}

// level is the most that an active share may use. What does not divide evenly is given out once all else has ended.
func (b *budgets) level(budget Budget) int {
	level := (budget.Pages - (b.used - b.activeUsed)) / max(b.active, 1)
	if b.queued == 0 {
		level++
	}
	return level
}

// allows says what becomes of a URL: it is queued or held, or else left out for a reason.
func (b *budgets) allows(r record, budget Budget) (status, Reason) {
	s, left := b.shares[r.Share], budget.Pages-b.used
	switch {
	case budget.PerSite > 0 && b.byHost[r.Host] >= budget.PerSite:
		return leftOut, OverSiteBudget
	case left <= 0:
		return leftOut, OverBudget
	case !s.active() || s.used < b.level(budget):
		return queued, 0
	case r.Status == held, s.held < max(b.level(budget), left/max(len(b.waiting), 1)): // more could hardly be used
		return held, OverBudget
	}
	return leftOut, OverBudget
}

// waitingShares lists the shares with held URLs, if any of those may now be queued.
func (b *budgets) waitingShares(budget Budget) []SiteID {
	if len(b.waiting) == 0 || b.used >= budget.Pages || b.level(budget) == b.releasedAt && b.queued > 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(b.waiting))
}
