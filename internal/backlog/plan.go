package backlog

import (
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
)

// SegmentSizeFor says how a seeder should pack a window of at most so many parcels. The zero size means not at all.
func SegmentSizeFor(set broker.WorkingSet, parcels int) broker.SegmentSize {
	if set.Cramped || parcels < set.Target/100 || set.Parcels+parcels <= set.Target {
		return broker.SegmentSize{}
	}
	return set.SegmentSize()
}

// Lane is the scheduled work of one job, priority and downloader.
type Lane struct {
	Job        string
	Priority   int
	Downloader string
	Tasks      int64
	// DueSites wait for nothing but a worker.
	DueSites int64
}

// Shelf is the segments of a job that have one label.
type Shelf struct {
	Job string
	Label
	// Cancelled tasks need only their results, so nothing waits for them to be due.
	Cancelled bool
	// For a label with a site: the tasks that it has scheduled at this priority or above, and how many it should have.
	SiteTasks, SiteTarget int
}

// Plan decides which segments to unpack. It goes by the sites that are due, so those that are slow, dead or paused hold up no others.
type Plan struct {
	Set   broker.WorkingSet
	Lanes []Lane
	// Downloader is that of most tasks that name none.
	Downloader string
	Now        time.Time
}

// Wants reports whether to unpack a segment from a shelf now.
func (p *Plan) Wants(s *Shelf) bool {
	var tasks, due int64
	for i := range p.Lanes {
		if lane := &p.Lanes[i]; lane.Job == s.Job && (s.Cancelled || lane.Priority >= s.Priority && lane.Downloader == p.downloaderOf(s)) {
			tasks, due = tasks+lane.Tasks, due+lane.DueSites
		}
	}
	target := p.Set.Target
	enough := int64(max(target/10, 1))
	switch {
	case p.Set.Full:
		return false
	case s.Cancelled:
		return tasks < 5*enough
	case s.Due > minuteOf(p.Now)+1, s.Site != "" && s.SiteTasks >= s.SiteTarget:
		return false
	case tasks < enough && p.Set.Parcels < 10*target: // other jobs may have filled the working set
		return true
	case s.Site != "": // a large site decides when its job ends, so it does not wait for the others to run short
		return p.Set.Parcels < 3*target
	}
	return due < enough && p.Set.Parcels < 6*target && p.Set.Sites < 5*target
}

func (p *Plan) downloaderOf(s *Shelf) string {
	if s.Downloader != "" {
		return s.Downloader
	}
	return p.Downloader
}

// Note counts what has been unpacked from a shelf.
func (p *Plan) Note(s *Shelf, u *Unpacked) {
	p.Set.Parcels, p.Set.Sites, s.SiteTasks = p.Set.Parcels+u.Parcels, p.Set.Sites+u.Sites, s.SiteTasks+u.Tasks
	p.Lanes = append(p.Lanes, Lane{s.Job, s.Priority, p.downloaderOf(s), int64(u.Tasks), int64(u.Sites)})
}

// SiteTarget is about five seconds of a site's tasks.
func SiteTarget(delay time.Duration, concurrency int) int {
	return min(max(concurrency*int(5*time.Second/max(delay, time.Millisecond)), 256), 32<<10)
}
