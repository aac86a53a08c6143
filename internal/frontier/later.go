package frontier

import "github.com/fetchpoint/fetchpoint/pkg/task"

// revisit queues the pages whose links must be read again, and reports false if the batch is full first.
// A depth that was too great matters only once the crawl has left something out for its depth.
func (b *Batch) revisit() bool {
	s := b.set
	tooDeep := s.summary.counts.LeftOut[TooDeep] > 0 || s.summary.counts.More[TooDeep]
	return b.revisitAll(&s.promoted) && (!tooDeep || b.revisitAll(&s.stale))
}

func (b *Batch) revisitAll(urls *[]uint64) bool {
	for ; len(*urls) > 0; *urls = (*urls)[1:] {
		if b.full() {
			return false
		}
		if known := b.set.get((*urls)[0]); known.awaitsRevisit() {
			b.queueKept(known)
		}
	}
	return true
}

// release queues the held URLs for which there is room now, and reports false if the batch is full first.
func (b *Batch) release(budget Budget) bool {
	budgets := &b.set.budgets
	for shares := budgets.waitingShares(budget); shares != nil; shares = budgets.waitingShares(budget) {
		level, changes := budgets.level(budget), len(b.changes)
		for _, id := range shares {
			if !b.releaseShare(id, budget) {
				return false
			}
		}
		budgets.releasedAt = level
		if len(b.changes) == changes {
			break
		}
	}
	return true
}

func (b *Batch) releaseShare(id SiteID, budget Budget) bool {
	budgets := &b.set.budgets
	for len(budgets.waiting[id]) > 0 {
		if b.full() {
			return false
		}
		known := b.set.get(budgets.waiting[id][0])
		if known.Record.Status != held || known.Record.Share != id {
			budgets.waiting[id] = budgets.waiting[id][1:]
			continue
		}
		switch status, why := budgets.allows(known.Record, budget); {
		case status == queued:
			b.queueKept(known)
		case why == OverSiteBudget:
			b.put(change{URL: known.URL, Record: record{Status: leftOut, Reason: why}})
			b.set.summary.examples.LeftOut[why].offer(keptURL(known.Task))
		default:
			return true
		}
	}
	return true
}

// queueKept queues the task that a set has kept for a URL. One that cannot be is given up.
func (b *Batch) queueKept(known change) {
	t, err := task.DecodeTask(known.Task)
	if err == nil {
		u, _ := task.ParseURL(t.URL) // one that is no URL goes to the site of invalid tasks
		err = b.outbox.Add(siteOrNone(u), t)
	}
	switch r := &known.Record; {
	case err == nil:
		r.Status, r.Reason, r.Promoted = queued, 0, false
	case r.Status == held:
		r.Status = leftOut
	}
	known.Task = nil
	b.put(known)
}

func siteOrNone(u task.URL) string {
	if u.Host == "" {
		return task.NoSite
	}
	return u.Site()
}

func keptURL(encoded []byte) string {
	t, _ := task.DecodeTask(encoded) // it is only for show
	return t.URL
}
