package lifecycle

import (
	"net/http"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Stake is what would be lost by giving up on a site too soon. A site that was working, or has a large
// backlog, is worth the whole of its give_up. Of a list of domain names, most dead ones never come back.
type Stake struct {
	// Reached is set if the site has lately given any sound answer, and Served if one was for a page.
	Reached, Served bool
	Backlog         int
	// Offline is set while this worker reaches no host at all, so that its failures prove little.
	Offline bool
}

// SmallBacklog is the most tasks of a site that count as a few.
const SmallBacklog = 10

const (
	// A host with nothing at stake gets so many tries, and fewer if each takes a whole timeout.
	quickTries, slowTries = 3, 2
	noSuchNameWait        = 20 * time.Second
	leastProbeTimeout     = 10 * time.Second
)

// outageLimits says how long a host that cannot be reached is waited for.
func outageLimits(settings *fetcher.Settings, stake Stake, cause *task.Error, timedOut bool) ratelimit.Limits {
	limits := ratelimit.Limits{GiveUp: settings.GiveUp.Unreachable}
	if settings.GiveUp.UnreachableFixed || stake.Reached {
		return limits
	}
	if cause.Kind == task.KindDNS && cause.Definite {
		limits.GiveUp = min(limits.GiveUp, noSuchNameWait)
	}
	switch {
	case stake.Backlog > SmallBacklog, stake.Offline:
	case timedOut:
		limits.Tries = slowTries
	default:
		limits.Tries = quickTries
	}
	return limits
}

// ProbeTimeout is how long a probe waits for an answer's head. A silent host with nothing at
// stake has had the whole of that time once, and its second try only rules out a passing fault.
func ProbeTimeout(settings *fetcher.Settings, stake Stake, outage *ratelimit.Outage) time.Duration {
	whole, last := settings.Timeouts.Header, &task.Error{Kind: task.Kind(outage.Kind)}
	maybeSilent := last.Kind == task.KindTimeout || last.Kind == task.KindRobotsUnavailable
	if !maybeSilent || outageLimits(settings, stake, last, true).Tries == 0 {
		return whole
	}
	return shortProbe(whole)
}

func shortProbe(whole time.Duration) time.Duration {
	return min(max(whole/3, leastProbeTimeout), whole)
}

// SilentHostPatience is about how long a host that never answers, and has nothing at stake, keeps its task from the start of a try.
func SilentHostPatience(settings *fetcher.Settings, first bool) time.Duration {
	if !first {
		return shortProbe(settings.Timeouts.Header)
	}
	return settings.Timeouts.Header + shortProbe(settings.Timeouts.Header)
}

// refusalTries is how often a site may refuse with a status before it is given up, or zero if only time decides.
// A 429 comes from a server that works.
func refusalTries(settings *fetcher.Settings, stake Stake, status int) int {
	if status < http.StatusInternalServerError || settings.GiveUp.ThrottledFixed || stake.Served || stake.Backlog > SmallBacklog {
		return 0
	}
	return quickTries
}

// NeedsStake reports whether Assess will look at a request's Stake, which takes time to find out.
func NeedsStake(response *task.FetchResult) bool {
	return response != nil && response.Status == http.StatusServiceUnavailable
}
