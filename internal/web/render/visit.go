package render

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/text"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	// QuietTime is how long a page must make no request to count as idle.
	QuietTime = 500 * time.Millisecond
	// TimerHorizon is how long after its load event a page's timers still run.
	TimerHorizon = 5 * time.Second

	maxReports     = 20
	maxReportBytes = 500
	// A refresh later than this keeps a page fresh; an earlier one is a redirect.
	maxRefreshSeconds = 5
)

// Visit is one page being rendered. It is safe for concurrent use.
type Visit struct {
	*document
	// abort ends the render with an error.
	abort context.CancelCauseFunc
	// parallel holds a value for each sub-request under way.
	parallel chan struct{}
	// awaiting is what Await is busy with, and actions counts the steps that it has begun. Both are the engine's goroutine's.
	awaiting string
	actions  int

	mu       sync.Mutex
	reports  []string
	movedTo  string
	loaded   []task.URL
	requests int
	received int64
	inFlight int
	lastBusy time.Time
}

func newVisit(doc *document) *Visit {
	return &Visit{document: doc, parallel: make(chan struct{}, max(doc.Settings.Render.Parallel, 1))}
}

// Address is the page's URL with the task's fragment, which client-side routers read.
func (v *Visit) Address() string { return v.URL.String() + task.Fragment(v.request.Task.URL) }

func (v *Visit) rendering() *task.Rendering {
	v.mu.Lock()
	defer v.mu.Unlock()
	return &task.Rendering{Loaded: slices.Clone(v.loaded), Actions: v.actions}
}

// Report adds to the result's script errors.
func (v *Visit) Report(format string, args ...any) {
	report := text.Clip(fmt.Sprintf(format, args...), maxReportBytes)
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.reports) < maxReports && !slices.Contains(v.reports, report) {
		v.reports = append(v.reports, report)
	}
}

func (v *Visit) reported() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.reports)
}

// Navigate records that the page wants to go elsewhere. The engine must stay where it is.
func (v *Visit) Navigate(method, target string) {
	u, err := v.URL.Resolve(target)
	switch {
	case err != nil:
		v.Report("did not go to %s: %v", task.WithoutCredentials(target), err)
	case method != http.MethodGet:
		v.Report("did not submit a form by %s to %s", method, u)
	default:
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.movedTo == "" {
			v.movedTo = u.String() + task.Fragment(target)
		}
	}
}

// Moved reports whether the page has gone elsewhere, so that there is no more to wait for.
func (v *Visit) Moved() bool { return v.destination() != "" }

func (v *Visit) destination() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.movedTo
}

var refreshSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)^\s*(\d+)[\d.]*[\s;,]+(?:url\s*=\s*)?(?:'([^']*)|"([^"]*)|(.*))`)
})

// refreshTarget returns where the content of a meta refresh or Refresh header leads, if it is a redirect.
func refreshTarget(base task.URL, content string) (target string, ok bool) {
	parts := refreshSyntax().FindStringSubmatch(content)
	if parts == nil {
		return target, false
	}
	if seconds, err := strconv.Atoi(parts[1]); err != nil || seconds > maxRefreshSeconds {
		return target, false
	}
	ref := strings.TrimSpace(parts[2] + parts[3] + parts[4])
	u, err := base.Resolve(ref)
	return u.String() + task.Fragment(ref), err == nil && u.String() != base.String()
}

// FollowRefresh moves the page if its Refresh header or meta refresh says so, and reports whether it has moved.
func (v *Visit) FollowRefresh(meta string) bool {
	for _, content := range []string{v.Document.Header.Get("Refresh"), meta} {
		if target, ok := refreshTarget(v.URL, content); ok {
			v.Navigate(http.MethodGet, target)
		}
	}
	return v.Moved()
}

// TooLarge is the error for a DOM that exceeds the site's max_size.
func (v *Visit) TooLarge() error {
	return task.Errorf(task.KindTooLarge, "the rendered page is larger than %d bytes", v.Settings.MaxSize)
}

// OutOfMemory is the error for a page that exceeds the site's render.max_memory.
func (v *Visit) OutOfMemory() error {
	return task.Errorf(task.KindRender, "the page used more than %d MiB of memory", v.Settings.Render.MaxMemory>>20)
}

// LimitMemory ends the render if used passes render.max_memory before stop is called.
func (v *Visit) LimitMemory(used func() int64) (stop func()) {
	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		ticker := time.NewTicker(100 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				if used() > int64(v.Settings.Render.MaxMemory) {
					v.abort(v.OutOfMemory())
					return
				}
			}
		}
	})
	return func() {
		close(done)
		watcher.Wait()
	}
}
