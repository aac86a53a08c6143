package frontier

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	// maxSitemaps ends a set of sitemap indexes that lead to each other without end.
	maxSitemaps = 1_000_000
	// A batch ends at about batchBytes of entry. With one task of maxKeptTask, that fits in half a megabyte.
	batchBytes  = 192 << 10
	changeBytes = 40
	maxKeptTask = 192 << 10
	// maxKeptBytes bounds all the tasks that a set keeps for later.
	maxKeptBytes = 64 << 20
)

// Outbox takes the tasks that are to be stored with a batch's entry.
type Outbox interface {
	Add(site string, t *task.Task) error
	Full() bool
}

// Batch is changes that have been made to a Set, and are not yet stored. End it with Keep or Undo.
type Batch struct {
	set     *Set
	outbox  Outbox
	before  summary
	changes []change
	undo    []change
	bytes   int
	// planned has, for each visit, how many of its links have been dealt with.
	planned map[*Visit]int
}

// Begin starts a batch.
func (s *Set) Begin(outbox Outbox) *Batch {
	return &Batch{set: s, outbox: outbox, before: s.summary, planned: map[*Visit]int{}}
}

// Keep ends a batch whose entry, if it has one, has been stored under a sequence number.
func (b *Batch) Keep(seq uint64) {
	for v, count := range b.planned {
		v.stored = count
	}
	if !b.set.summary.examples.equal(&b.before.examples) {
		b.set.summary.examplesAt = seq
	}
}

// Undo ends a batch that has not been stored.
func (b *Batch) Undo() {
	for _, c := range slices.Backward(b.undo) {
		b.set.put(c)
	}
	b.set.summary, b.set.budgets.releasedAt = b.before, 0
}

func (b *Batch) put(c change) {
	b.changes, b.undo = append(b.changes, c), append(b.undo, b.set.put(c))
	b.bytes += changeBytes + len(c.Task)
}

func (b *Batch) full() bool { return b.bytes >= batchBytes || b.outbox.Full() }

// Add plans a visit. It reports false if the batch is full, and the visit must be added to the next one too.
// A visit that is planned again, as after a crash, changes nothing.
func (b *Batch) Add(v *Visit) (complete bool) {
	own := b.enter(v)
	b.set.summary.counts.Pages = v.Budget.Pages
	if standing := own.standingFor(v); standing != v.Best || v.links == nil {
		v.Best, v.links, v.stored = standing, nil, 0
	}
	v.Declined = v.Page == Moved && b.set.leadsTo(Hash(v.MovedTo), own.URL) || v.Page == Unchanged && v.Best.Depth < v.Depth
	if v.Declined {
		return true
	}
	if v.links == nil && v.Links != nil {
		v.links = v.Links(v.Best)
	}
	for i := v.stored; i < len(v.links); i++ {
		if b.full() {
			b.planned[v] = i
			return false
		}
		v.Err = cmp.Or(v.Err, b.addLink(&v.links[i], own.Record, v.Budget))
	}
	b.planned[v] = len(v.links)
	if v.Ends {
		b.end(v, b.set.get(own.URL))
	}
	return b.revisit() && b.release(v.Budget)
}

// enter returns what is known of a visit's own URL, which is new if no seeder has entered it.
func (b *Batch) enter(v *Visit) change {
	own := b.set.get(Hash(v.URL))
	if !own.Record.Status.admitted() || own.Record.Share == 0 {
		own.Record, own.Task = record{Status: ended, Standing: v.Standing, Share: IDOf(v.Site), Host: IDOf(v.Site)}, nil
		if v.Crawled {
			own.Record.Status = queued
		}
		b.put(own)
	}
	return own
}

// standingFor is the best standing that a visit's task can serve. That of a leaf lacks the rules of a page.
func (c *change) standingFor(v *Visit) Standing {
	best := v.Standing
	if !v.Leaf && !c.Record.Leaf {
		best.Depth, best.Seed = min(v.Depth, c.Record.Depth), v.Seed || c.Record.Seed
	}
	return best
}

func (b *Batch) addLink(link *Link, from record, budget Budget) error {
	known := b.set.get(Hash(link.URL))
	switch status := known.Record.Status; {
	case link.LeftOut != 0:
		b.leaveOut(known, link.URL, link.LeftOut)
		return nil
	case status >= held && !link.improvesOn(known.Record.Standing):
		return nil
	case status.admitted():
		b.improve(known, link)
		return nil
	}
	r := record{Status: known.Record.Status, Standing: link.Standing, Share: from.Share, Host: IDOf(link.Site)}
	if link.Leaf {
		r.Host = from.Host // a site's assets are its own, wherever they are
	}
	if link.Sitemap {
		budget = Budget{Pages: maxSitemaps}
	}
	r.Status, r.Reason = b.set.budgets.allows(r, budget)
	if r.Status == held && (link.Sitemap || !link.Crawled) { // no end of a task would give these their turn
		r.Status, r.Reason = queued, 0
	}
	switch r.Status {
	case queued:
		return b.queue(known.URL, r, link)
	case held:
		if encoded := b.keep(link.Task()); encoded != nil {
			b.put(change{URL: known.URL, Record: r, Task: encoded})
			return nil
		}
	}
	b.leaveOut(known, link.URL, r.Reason)
	return nil
}

func (b *Batch) queue(url uint64, r record, link *Link) error {
	if err := b.outbox.Add(link.Site, link.Task()); err != nil {
		return err
	}
	if !link.Crawled {
		r.Status = ended
	}
	b.put(change{URL: url, Record: r})
	return nil
}

// keep encodes a task that is for later, or returns nil if there is no room for it.
func (b *Batch) keep(t *task.Task) []byte {
	encoded, err := task.AppendTask(nil, t)
	if err != nil || len(encoded) > maxKeptTask || b.set.taskBytes > maxKeptBytes {
		return nil
	}
	return encoded
}

// leaveOut notes a URL that is not followed, unless it is known to be, or to have a weightier reason.
func (b *Batch) leaveOut(known change, url string, why Reason) {
	summary := &b.set.summary
	switch r := known.Record; {
	case r.Status >= held, r.Status == leftOut && r.Reason >= why:
	case summary.counts.LeftOut[why] >= maxCounted:
		summary.counts.More[why] = true
	default:
		b.put(change{URL: known.URL, Record: record{Status: leftOut, Reason: why}})
		summary.examples.LeftOut[why].offer(url)
	}
}

// improve gives a URL that is queued already a better standing. A task that has yet to end will
// find that out for itself, unless it is a leaf's. In other cases the page must be fetched again.
func (b *Batch) improve(known change, link *Link) {
	r := &known.Record
	r.Promoted = r.Promoted || r.Leaf
	r.Standing, known.Task = link.Standing, nil
	if r.Status == read || r.Status == queued && r.Promoted {
		again := link.Task()
		again.State.Key += revisitInfix + strconv.Itoa(int(link.Depth))
		known.Task = b.keep(again)
	}
	b.put(known)
}

// end records that a visit's task is over.
func (b *Batch) end(v *Visit, own change) {
	r, before := &own.Record, own
	if v.Page != NoPage {
		r.Status = read
	} else if r.Status == queued {
		r.Status = ended
	}
	if v.Page == NoPage && r.Status != read || v.Page != NoPage && !r.improvesOn(v.Best) {
		r.Promoted, own.Task = false, nil
	}
	if v.Page == Moved {
		own.MovedTo = Hash(v.MovedTo)
	}
	if v.Page == HTML && v.Best.Seed && v.WantsPages {
		r.Reason = b.whyNoneFollowed(v)
		if r.Reason != 0 {
			b.set.summary.examples.Seeds[r.Reason].offer(v.URL)
		}
	}
	if *r != before.Record || own.MovedTo != before.MovedTo || len(own.Task) != len(before.Task) {
		b.put(own)
	}
}

// whyNoneFollowed returns the commonest reason for which a page's links to pages were left out, or zero if any is followed.
func (b *Batch) whyNoneFollowed(v *Visit) Reason {
	var counts [reasons]int
	for i := range v.links {
		link := &v.links[i]
		r := b.set.records[Hash(link.URL)]
		switch {
		case link.Leaf || link.URL == v.URL:
		case r.Status >= held && link.LeftOut == 0:
			return 0
		default:
			counts[cmp.Or(link.LeftOut, r.Reason)]++
		}
	}
	if most := slices.Max(counts[:]); most > 0 {
		return Reason(slices.Index(counts[:], most))
	}
	return NoLinks
}
