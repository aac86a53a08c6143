package frontier

// Set is one worker's copy of a seen set. It is not safe for concurrent use.
type Set struct {
	records map[uint64]record
	// tasks are those of held URLs and of revisits that are not yet due, and taskBytes their size.
	tasks     map[uint64][]byte
	taskBytes int
	movedTo   map[uint64]uint64
	summary   summary

	// The rest follows from the records.
	budgets budgets
	// promoted and stale list pages that were read in a worse standing than they now have: as
	// leaves, and too deep. They may also list ones for which that no longer holds.
	promoted, stale []uint64
}

// NewSet returns an empty set.
func NewSet() *Set {
	return &Set{records: map[uint64]record{}, tasks: map[uint64][]byte{}, movedTo: map[uint64]uint64{}, budgets: newBudgets()}
}

type status uint8

const (
	unknown status = iota
	leftOut
	// held URLs are over their share of the budget, and wait for other sites to leave some of theirs.
	held
	queued
	ended
	// read is ended for a page with links.
	read
)

func (s status) admitted() bool { return s >= queued }

// record is what is known of one URL.
type record struct {
	Status status
	// Reason is why a URL is left out. For a seed that is read, it is why none of its links was followed.
	Reason Reason
	// Promoted is set for a page that was queued as a leaf.
	Promoted bool
	Standing
	// Share is the seed's site, from whose share of the budget the URL is paid, and Host the site that it
	// counts for. They are zero for a URL of a version 1 entry, whose standing is not known.
	Share, Host SiteID
}

// change replaces all that a set holds for a URL.
type change struct {
	URL     uint64
	Record  record
	Task    []byte
	MovedTo uint64
}

func (s *Set) get(url uint64) change {
	return change{URL: url, Record: s.records[url], Task: s.tasks[url], MovedTo: s.movedTo[url]}
}

// put makes a change, and returns the one that undoes it.
func (s *Set) put(c change) (undo change) {
	undo = s.get(c.URL)
	s.budgets.count(c.URL, undo.Record, -1)
	s.budgets.count(c.URL, c.Record, +1)
	s.summary.count(undo.Record, -1)
	s.summary.count(c.Record, +1)
	s.taskBytes += len(c.Task) - len(undo.Task)
	setOrDelete(s.records, c.URL, c.Record, c.Record.Status != unknown)
	setOrDelete(s.tasks, c.URL, c.Task, len(c.Task) > 0)
	setOrDelete(s.movedTo, c.URL, c.MovedTo, c.MovedTo != 0)
	switch {
	case !c.awaitsRevisit():
	case c.Record.Promoted:
		s.promoted = append(s.promoted, c.URL)
	default:
		s.stale = append(s.stale, c.URL)
	}
	return undo
}

func (c *change) awaitsRevisit() bool { return c.Record.Status == read && len(c.Task) > 0 }

func setOrDelete[K comparable, V any](m map[K]V, key K, value V, keep bool) {
	if keep {
		m[key] = value
	} else {
		delete(m, key)
	}
}

// Has reports whether a URL has been queued.
func (s *Set) Has(url string) bool { return s.records[Hash(url)].Status.admitted() }

// leadsTo reports whether the permanent redirects from one URL come to another.
func (s *Set) leadsTo(from, to uint64) bool {
	const maxHops = 100 // the most that redirects.max allows
	for hops := 0; from != 0 && from != to && hops < maxHops; hops++ {
		from = s.movedTo[from]
	}
	return from == to
}
