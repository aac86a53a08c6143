package fleet

import (
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// summary is a result's outcome, kind of error, status and attempts, such as "failed/reset 0 x3".
func summary(r *task.FetchResult) string {
	outcome := string(r.Outcome)
	if r.Error != nil {
		outcome += "/" + string(r.Error.Kind)
	}
	return fmt.Sprintf("%s %d x%d", outcome, r.Status, r.Attempts)
}

// want asserts how each result's summary starts.
func (f *fleet) want(start string, results ...*task.FetchResult) {
	if f.Helper(); len(results) == 0 {
		f.Error("there are no results")
	}
	for _, r := range results {
		if !strings.HasPrefix(summary(r), start) {
			f.Errorf("%.100s: %s (%v), want %s", r.URL, summary(r), r.Error, start)
			return
		}
	}
}

func (f *fleet) wantMessage(part string, r *task.FetchResult) {
	if f.Helper(); r.Error == nil || !strings.Contains(r.Error.Message, part) {
		f.Errorf("%.100s: the error %v lacks %q", r.URL, r.Error, part)
	}
}

func equal[T any](f *fleet, what string, got, want T) {
	if f.Helper(); !reflect.DeepEqual(got, want) {
		f.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (f *fleet) wantPolite(delay time.Duration) {
	if f.Helper(); len(f.TooSoon(delay)) > 0 {
		early := f.TooSoon(delay)
		f.Errorf("%d requests came too soon, the first for %s%s", len(early), early[0].Host, early[0].Target)
	}
}

// wantGap asserts that a request came at least so long after the answer to an earlier one.
func (f *fleet) wantGap(least time.Duration, earlier, later testenv.Visit) {
	if f.Helper(); later.Arrived.Sub(earlier.Answered) < least {
		f.Errorf("%s came %v after %s, want at least %v", later.Target, later.Arrived.Sub(earlier.Answered), earlier.Target, least)
	}
}

// visitsTo returns the requests whose target starts with a prefix.
func (f *fleet) visitsTo(prefix string) []testenv.Visit {
	return slices.DeleteFunc(f.Visits(), func(v testenv.Visit) bool { return !strings.HasPrefix(v.Target, prefix) })
}

// asked returns the targets requested of a site, in order.
func (f *fleet) asked(site int) (targets []string) {
	for _, v := range f.Visits() {
		if v.Host == f.Hosts[site] {
			targets = append(targets, v.Target)
		}
	}
	return targets
}

func (f *fleet) awaitVisits(prefix string, count int) {
	f.Helper()
	testenv.Eventually(f, fmt.Sprint(count, " requests for ", prefix), func() bool { return len(f.visitsTo(prefix)) >= count })
}

func textOf(r *task.FetchResult) string {
	text, _ := r.Page.Text()
	return text
}

// answer serves a status and a body, with headers given as names and values in turn.
func answer(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Add(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// redirect goes to the URL in the query.
func redirect(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { answer(status, "", "Location", r.URL.RawQuery)(w, r) }
}

func hangUp(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	panic(http.ErrAbortHandler)
}

// inTurn uses each handler once, and the last from then on.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var calls atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) { handlers[min(int(calls.Add(1)), len(handlers))-1](w, r) }
}

// gate holds requests until it is opened.
func gate(then http.HandlerFunc) (handler http.HandlerFunc, open func()) {
	opened := make(chan struct{})
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-opened:
			then(w, r)
		case <-r.Context().Done():
		}
	}, sync.OnceFunc(func() { close(opened) })
}
