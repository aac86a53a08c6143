package scheduler

import (
	"slices"
	"strconv"
	"strings"
)

// Span is a run of tasks in one parcel.
type Span struct {
	// Seq is the parcel's place in the task stream. The tasks are From up to, but not, To.
	Seq      uint64
	From, To int
	// Crashes counts the workers that died while they held these tasks.
	Crashes int
}

// Len returns the number of tasks.
func (s Span) Len() int { return s.To - s.From }

func (s *Span) code(c *codec) {
	number(c, &s.Seq)
	number(c, &s.From)
	number(c, &s.To)
	number(c, &s.Crashes)
}

// Class sorts a site's parcels into queues.
type Class struct {
	Job      string
	Priority int
	// Downloader is empty for tasks that use their site's.
	Downloader string
	// Front tasks, such as retries and redirects, go before the rest of their job's.
	Front bool
}

func (k *Class) code(c *codec) {
	text(c, &k.Job)
	number(c, &k.Priority)
	text(c, &k.Downloader)
	c.flag(&k.Front)
}

// Lane is the work, across all sites, that has one job, priority and downloader.
type Lane struct {
	Job        string
	Priority   int
	Downloader string
}

// set names the lane's sorted set of sites.
func (l Lane) set() string {
	return "lane:" + l.Job + ":" + strconv.Itoa(l.Priority) + ":" + l.Downloader
}

func parseLane(set string) (lane Lane, ok bool) {
	parts := strings.SplitN(set, ":", 4)
	if len(parts) != 4 {
		return lane, false
	}
	priority, err := strconv.Atoi(parts[2])
	return Lane{Job: parts[1], Priority: priority, Downloader: parts[3]}, err == nil
}

// pageSpans is the size of the pages that keep the middle of a long queue out of its site's record.
const pageSpans = 64

// queue is Head, then a chain of pages, then Tail. A page is named after its first parcel.
type queue struct {
	Class
	// Needs is the downloader under which the queue is listed.
	Needs string
	// Tasks counts all that are queued, leased or not yet due.
	Tasks      int
	Head, Tail []Span
	NextPage   uint64
}

type page struct {
	Spans []Span
	Next  uint64
}

func pageKey(seq uint64) string { return internalKey + "page:" + strconv.FormatUint(seq, 36) }

func (p *page) code(c *codec) {
	list(c, &p.Spans, (*Span).code)
	number(c, &p.Next)
}

func (q *queue) code(c *codec) {
	q.Class.code(c)
	text(c, &q.Needs)
	number(c, &q.Tasks)
	list(c, &q.Head, (*Span).code)
	list(c, &q.Tail, (*Span).code)
	number(c, &q.NextPage)
}

func (q *queue) lane() Lane { return Lane{Job: q.Job, Priority: q.Priority, Downloader: q.Needs} }

// first returns the sequence of the next parcel, or zero if none is queued.
func (q *queue) first() uint64 {
	switch {
	case len(q.Head) > 0:
		return q.Head[0].Seq
	case q.NextPage != 0:
		return q.NextPage
	case len(q.Tail) > 0:
		return q.Tail[0].Seq
	}
	return 0
}

// push adds a span at the back, and returns a page to store if the tail has grown too long.
func (q *queue) push(s Span) (full *page) {
	q.Tail = append(q.Tail, s)
	if len(q.Tail) <= pageSpans {
		return nil
	}
	full = &page{Spans: q.Tail[:pageSpans], Next: s.Seq}
	q.Tail = []Span{s}
	if q.NextPage == 0 {
		q.NextPage = full.Spans[0].Seq
	}
	return full
}

// absorb moves the next page to the head.
func (q *queue) absorb(p *page) {
	q.Head = append(q.Head, p.Spans...)
	q.NextPage = p.Next
	if p.Next == q.Tail[0].Seq {
		q.NextPage = 0
	}
}

// front returns the spans that can be taken without reading a page.
func (q *queue) front() []Span {
	if len(q.Head) == 0 && q.NextPage == 0 {
		q.Head, q.Tail = q.Tail, nil
	}
	return q.Head
}

// take removes up to limit tasks from the front. One that has crashed a worker goes alone.
func (q *queue) take(limit int) (taken []Span) {
	for limit > 0 && len(q.front()) > 0 {
		part := q.Head[0]
		if part.Crashes > 0 {
			if len(taken) > 0 {
				break
			}
			limit = 1
		}
		part.To = min(part.To, part.From+limit)
		q.Head[0].From = part.To
		if q.Head[0].Len() == 0 {
			q.Head = q.Head[1:]
		}
		taken, limit = append(taken, part), limit-part.Len()
	}
	return taken
}

// cut brings a task that chance picks to the front, with those that follow it in its parcel.
// It picks among those in the record, and so not from the pages of a long queue.
func (q *queue) cut(chance uint64) {
	head := q.front()
	pinned := 0
	if q.NextPage != 0 {
		pinned = 1 // the last page names the tail's first span
	}
	candidates := slices.Concat(head, q.Tail[pinned:])
	before, after := splitSpans(candidates, int(chance%uint64(countTasks(candidates))))
	picked, i := after[0], len(candidates)-len(after)
	skipped := before[i:] // the start of the same span, if any
	if i < len(head) {
		q.Head = slices.Delete(q.Head, i, i+1)
	} else {
		i += pinned - len(head)
		q.Tail = slices.Delete(q.Tail, i, i+1)
	}
	q.Head = slices.Concat([]Span{picked}, q.Head, skipped)
}

func countTasks(spans []Span) (tasks int) {
	for _, s := range spans {
		tasks += s.Len()
	}
	return tasks
}

// giveBack puts spans at the front again.
func (q *queue) giveBack(spans []Span) {
	for _, s := range slices.Backward(spans) {
		if len(q.Head) > 0 && q.Head[0] == (Span{s.Seq, s.To, q.Head[0].To, s.Crashes}) {
			q.Head[0].From = s.From
		} else {
			q.Head = slices.Insert(q.Head, 0, s)
		}
	}
}
