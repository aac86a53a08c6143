// Package frontier decides which of the URLs that a crawl finds are queued: each once, at its least
// depth, and within budgets that its seeds' sites share. It counts what it leaves out. It does no I/O.
//
// A crawl's seen set is a log of entries, and each worker has a copy, a Set. A worker plans what
// its tasks have found as a Batch, and stores the batch's entry and tasks together, unless another
// worker has added an entry meanwhile. Then it undoes the batch, catches up and plans again.
package frontier

import (
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Hash identifies a URL in a seen set or a baseline.
func Hash(url string) uint64 { return xxh3.HashString(url) }

// Key is the key of the task for a URL that was found.
func Key(frontier, url string) string { return frontier + "~" + strconv.FormatUint(Hash(url), 36) }

// WasFound reports whether a key is one that Key made.
func WasFound(key string) bool { return strings.Contains(key, "~") }

const revisitInfix = "~again"

// IsRevisit reports whether a key is that of a task whose page already has a result, and is fetched again for its links alone.
func IsRevisit(key string) bool { return strings.Contains(key, revisitInfix) }

// SiteID identifies a site, together with its www form, in a budget. It is never zero.
type SiteID uint32

// IDOf returns the SiteID of a site's name.
func IDOf(site string) SiteID {
	return max(SiteID(xxh3.HashString(strings.TrimPrefix(site, "www."))), 1)
}

// Standing is a URL's place in its crawl.
type Standing struct {
	// Depth counts the links from a seed.
	Depth int32
	// Seed is set for a seed, and for where one has moved to.
	Seed bool
	// Leaf is set for an asset, or another URL whose links to pages are not followed.
	Leaf bool
}

// improvesOn reports whether a page would lead further in this standing than in the other.
func (s Standing) improvesOn(other Standing) bool {
	return !s.Leaf && (other.Leaf || s.Depth < other.Depth)
}

// Link is a URL that a task has found.
type Link struct {
	URL, Site string
	// LeftOut is why the crawl's rules keep it out, if they do.
	LeftOut Reason
	Standing
	// Crawled is set if its task will end with a Visit.
	Crawled bool
	// Sitemap is set for a sitemap, which the budgets of pages do not hold back.
	Sitemap bool
	// Task makes its task, with its key.
	Task func() *task.Task
}

// Budget is the most URLs in a crawl, and on one site of it. PerSite is zero for no limit.
type Budget struct{ Pages, PerSite int }

// Visit is what one task tells its frontier.
type Visit struct {
	URL, Site string
	// Standing is what the task itself knows.
	Standing
	Budget Budget
	// Links, if not nil, returns what the task has found, given its standing.
	Links func(Standing) []Link
	// Crawled is set for a task of a crawl or sitemap. Its last visit Ends it.
	Crawled, Ends bool
	Page          PageKind
	// MovedTo is the target of a Moved page.
	MovedTo string
	// WantsPages is set unless the crawl is for its seeds' assets alone.
	WantsPages bool

	// Best is set by planning to the best standing that is known.
	Best Standing
	// Declined is set by planning if the task is not to end after all: its redirect closes a loop,
	// or its page is Unchanged and needed whole, as it is nearer a seed than the task knew.
	Declined bool
	// Err is set by planning if a task that was found cannot be queued.
	Err error

	// links are those for Best, and the first stored of them are in a batch that was kept.
	links  []Link
	stored int
}

// PageKind says whether a task's answer has links that a better standing would follow further.
type PageKind uint8

// The values of PageKind.
const (
	NoPage PageKind = iota
	HTML
	Moved
	Unchanged
)
