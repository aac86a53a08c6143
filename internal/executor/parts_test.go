package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/lifecycle"
	"github.com/fetchpoint/fetchpoint/internal/scheduler"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestHowAChainsErrorIsObserved(t *testing.T) {
	reset, offline := task.Errorf(task.KindReset, "why"), storageError(errors.New("offline"))
	for _, c := range []struct {
		err         error
		interrupted bool
		event       lifecycle.Event
		blame       lifecycle.Blame
		kind        task.Kind
	}{
		{nil, true, lifecycle.Answered, lifecycle.BlamePage, ""},
		{reset, false, lifecycle.Errored, lifecycle.BlamePage, task.KindReset},
		{reset, true, lifecycle.Stopped, lifecycle.BlamePage, ""},
		{errors.New("a point's"), false, lifecycle.Errored, lifecycle.BlamePage, task.KindPlugin},
		{storageError(context.DeadlineExceeded), false, lifecycle.Errored, lifecycle.BlamePage, task.KindPlugin},
		{fmt.Errorf("login: %w", offline), false, lifecycle.Errored, lifecycle.BlameStorage, task.KindResources},
		{storageError(scheduler.ErrLapsed), false, lifecycle.Stopped, lifecycle.BlamePage, ""},
		{fmt.Errorf("%w: no disk", fetcher.ErrOverloaded), false, lifecycle.Errored, lifecycle.BlameWorker, task.KindResources},
		{observed(lifecycle.Observation{Event: lifecycle.Obsolete}), true, lifecycle.Obsolete, lifecycle.BlamePage, ""},
	} {
		o := observe(nil, c.err, c.interrupted)
		if kind := cmp.Or(o.Cause, new(task.Error)).Kind; o.Event != c.event || o.Blame != c.blame || kind != c.kind {
			t.Errorf("%v, interrupted %t: event %d, blame %d, kind %q", c.err, c.interrupted, o.Event, o.Blame, kind)
		}
	}
	if _, shown := errors.AsType[*task.Error](offline); shown {
		t.Error("a point would take an error of NATS for the task's own")
	}
}

func TestATroubledJobIsLeftAloneForLongerEachTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j jobTrouble
		var waits []time.Duration
		for range 7 {
			began := time.Now()
			j.backOff("a", "why", began)
			j.backOff("a", "why", began)
			for j.stops("a", clock.System) {
				time.Sleep(time.Millisecond)
			}
			waits = append(waits, time.Since(began))
			time.Sleep(time.Millisecond)
		}
		if got := fmt.Sprint(waits); got != "[250ms 500ms 1s 2s 4s 5s 5s]" {
			t.Errorf("the waits were %s", got)
		}
		release := j.hold("b", "no room")
		time.Sleep(time.Hour)
		if got := j.notices(time.Now()); !j.stops("b", clock.System) || j.stops("c", clock.System) || !slices.Equal(got, []string{"job b is held up: no room"}) {
			t.Errorf("with a write in hand, the notices are %q", got)
		}
		release()
		if j.stops("b", clock.System) || len(j.notices(time.Now())) > 0 || len(j.jobs) > 0 {
			t.Errorf("trouble that is over is remembered: %v", j.jobs)
		}
	})
}

// oneKey is a State that holds one value.
type oneKey struct {
	State
	mu       sync.Mutex
	value    []byte
	revision uint64
}

func (s *oneKey) HasCookies(context.Context, string) (bool, error) { return true, nil }

func (s *oneKey) Get(context.Context, string, string) ([]byte, uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.value, s.revision, nil
}

func (s *oneKey) Swap(_ context.Context, _, _ string, value []byte, revision uint64) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if revision != s.revision {
		return 0, broker.ErrChanged
	}
	s.value, s.revision = value, revision+1
	return s.revision, nil
}

func TestCookiesThatAreSetAtOnceAreAllKept(t *testing.T) {
	state, u := new(oneKey), task.URL{Scheme: "http", Host: "a.test", Target: "/"}
	jars := []*jar{{state: state, clock: clock.System}, {state: state, clock: clock.System}}
	var setters sync.WaitGroup
	for i := range 20 {
		setters.Go(func() {
			if err := jars[i%2].SetCookies(t.Context(), u, []string{fmt.Sprint("c", i, "=1")}); err != nil {
				t.Error(err)
			}
		})
	}
	setters.Wait()
	jars[0].forget()
	if kept, err := jars[0].Cookies(t.Context(), u); len(kept) != 20 {
		t.Errorf("kept %v, error %v", kept, err)
	}
}

func TestACrawledPageWaitsOnlyForPagesNearerItsSeed(t *testing.T) {
	var stages pageStages
	seed, sibling, stranger := &pageStage{frontier: "f"}, &pageStage{frontier: "f", depth: 1}, &pageStage{frontier: "other"}
	for _, stage := range []*pageStage{seed, sibling, stranger} {
		stages.enter(stage)
	}
	if got := stages.enter(&pageStage{frontier: "f", depth: 1}); !slices.Equal(got, []*pageStage{seed}) {
		t.Errorf("it waits for %v", got)
	}
	stages.leave(seed)
	if got := stages.enter(&pageStage{frontier: "f", depth: 1}); len(got) > 0 {
		t.Errorf("it still waits for %v", got)
	}
}
