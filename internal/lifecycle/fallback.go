package lifecycle

import (
	"net/http"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// A task whose URL came without a scheme tries HTTPS, and then HTTP. The step between is kept among its
// redirects, as one with no status. Unless HTTP answers, the task's next try starts with HTTPS again.

// fallsBack reports whether HTTPS has failed for a reason that a browser would go on from: no bad certificate is one.
func (d *decider) fallsBack() bool {
	t, cause := &d.Next.Task, d.o.Cause
	if !t.SchemeGuessed() || cause == nil || !cause.Unsent || cause.Definite || d.o.Retry != nil {
		return false
	}
	switch cause.Kind {
	case task.KindConnect, task.KindTimeout, task.KindReset, task.KindTLS, task.KindProxy:
		return strings.HasPrefix(t.URL, "https://") && !d.p.Site.HasCredentials(t)
	}
	return false
}

func (d *decider) fallBack() Action {
	t := &d.Next.Task
	plain := "http" + strings.TrimPrefix(t.URL, "https")
	t.State.Redirects = []task.Redirect{{URL: t.URL, Method: http.MethodGet, Location: plain, FetchedAt: d.now}}
	d.Next.Redirected = true
	return Redirect
}

// FallingBack reports whether a task's next request is its first over HTTP.
func FallingBack(t *task.Task) bool { return len(t.State.Redirects) == 1 && fellBack(t) }

func fellBack(t *task.Task) bool {
	return len(t.State.Redirects) > 0 && t.State.Redirects[0].Status == 0 && t.State.AsGet
}

func (d *decider) undoFallback() {
	if t := &d.Next.Task; FallingBack(t) {
		t.State.Redirects, d.Next.Redirected = nil, false
	}
}
