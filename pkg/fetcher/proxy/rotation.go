package proxy

import (
	"context"
	"maps"
	"net/url"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Rotation is the built-in Provider. It takes turns among the proxies in each site's
// settings. One that failed rests for all sites; one that a site banned or did not
// answer rests for that site. When all are resting it still lends one.
// The zero Rotation is ready for use.
type Rotation struct {
	mu sync.Mutex
	// Each site has its own position in the rotation. With one for all,
	// sites that alternate would each always get the same proxy.
	turns   [1024]uint64
	resting map[rest]time.Time
	sweepAt int
}

// rest is a proxy's name and the site that it rests for, empty for all.
type rest struct{ proxy, site string }

// Lend prefers a proxy that is not resting, then one that the previous try did not use.
// A sticky site starts from its job's own proxy, the same on every worker, and leaves it only while it rests.
func (p *Rotation) Lend(_ context.Context, r Request) (*url.URL, error) {
	settings := &r.Site.Settings.Proxy
	count := uint64(len(settings.URLs))
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()

	offset := xxh3.HashString(r.Site.Name)
	turn := &p.turns[offset%uint64(len(p.turns))]
	first := offset>>32 + *turn
	if settings.Sticky {
		first = xxh3.HashString(r.Task.Job) >> 32
	}
	var best *url.URL
	var bestCost int
	var skipped uint64
	for i := range count {
		candidate, err := Parse(settings.URLs[(first+i)%count])
		if err != nil {
			return nil, task.AsError(err, task.KindSettings)
		}
		name, cost := Name(candidate), 0
		if now.Before(p.resting[rest{name, ""}]) || now.Before(p.resting[rest{name, r.Site.Name}]) {
			cost = 2
		}
		if name == r.Task.State.LastProxy && (cost > 0 || !settings.Sticky) {
			cost++
		}
		if best == nil || cost < bestCost {
			best, bestCost, skipped = candidate, cost, i
		}
		if cost == 0 {
			break
		}
	}
	if best == nil {
		return nil, task.Errorf(task.KindSettings, "the site's settings list no proxy")
	}
	*turn += skipped + 1
	return best, nil
}

// Return rests a proxy that brought no response.
func (p *Rotation) Return(r Request, proxy *url.URL, outcome Outcome) {
	switch outcome {
	case Failed:
		p.rest(rest{proxy: Name(proxy)}, r.Site.Settings.Proxy.Rest)
	case Unanswered:
		p.Reject(r.Site, Name(proxy))
	}
}

// Reject rests a proxy for one site.
func (p *Rotation) Reject(site fetcher.Site, name string) {
	p.rest(rest{name, site.Name}, site.Settings.Proxy.Rest)
}

func (p *Rotation) rest(key rest, length time.Duration) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.resting == nil {
		p.resting = map[rest]time.Time{}
	}
	if len(p.resting) >= p.sweepAt {
		maps.DeleteFunc(p.resting, func(_ rest, until time.Time) bool { return !now.Before(until) })
		p.sweepAt = 2*len(p.resting) + 64
	}
	p.resting[key] = now.Add(length)
}
