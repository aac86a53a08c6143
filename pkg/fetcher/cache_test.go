package fetcher

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type resource struct{ closed atomic.Int32 }

func (r *resource) Close() error { r.closed.Add(1); return nil }

func newResource() (*resource, error) { return new(resource), nil }

func get(t *testing.T, c *Cache[int, *resource], key int) (*resource, func()) {
	t.Helper()
	r, release, err := c.Get(key, newResource)
	if err != nil {
		t.Fatal(err)
	}
	return r, release
}

func TestCacheBuildsOnceAndHoldsNoLockMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewCache[int, *resource](time.Minute, 0)
		defer c.Close()
		var builds atomic.Int32
		var callers sync.WaitGroup
		finish, only := make(chan struct{}), new(resource)
		for range 20 {
			callers.Go(func() {
				r, release, err := c.Get(1, func() (*resource, error) { builds.Add(1); <-finish; return only, nil })
				if r != only || err != nil {
					t.Errorf("got %p, %v", r, err)
				}
				release()
			})
		}
		synctest.Wait()
		_, release := get(t, c, 2)
		release()
		close(finish)
		if callers.Wait(); builds.Load() != 1 {
			t.Errorf("built %d times", builds.Load())
		}
	})
}

func TestCacheKeepsNoFailedBuild(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewCache[int, *resource](0, 0)
		defer c.Close()
		broken := errors.New("broken")
		if _, _, err := c.Get(1, func() (*resource, error) { return nil, broken }); !errors.Is(err, broken) {
			t.Errorf("got %v", err)
		}
		go func() {
			defer func() { _ = recover() }()
			_, _, _ = c.Get(1, func() (*resource, error) { time.Sleep(time.Second); panic("boom") })
		}()
		synctest.Wait()
		if _, _, err := c.Get(1, newResource); !errors.Is(err, errBuildPanicked) {
			t.Errorf("a caller waiting for a build that panicked got %v", err)
		}
		_, release := get(t, c, 1)
		release()
	})
}

func TestCacheClosesIdleValuesButNoneInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewCache[int, *resource](time.Minute, 0)
		idle, release := get(t, c, 1)
		release()
		busy, release := get(t, c, 2)
		time.Sleep(59 * time.Second)
		if idle.closed.Load() != 0 {
			t.Error("closed early")
		}
		time.Sleep(time.Hour)
		c.Close()
		if idle.closed.Load() != 1 || busy.closed.Load() != 0 {
			t.Errorf("idle closed %d times, busy %d", idle.closed.Load(), busy.closed.Load())
		}
		if release(); busy.closed.Load() != 1 {
			t.Error("a value released after Close stays open")
		}
		if _, _, err := c.Get(1, newResource); !errors.Is(err, ErrCacheClosed) {
			t.Errorf("got %v", err)
		}
	})
}

func TestCacheEvictsByAgeBeforeItIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewCache[int, *resource](time.Minute, 0)
		defer c.Close()
		first, release := get(t, c, 1)
		release()
		time.Sleep(2 * time.Minute)
		second, release := get(t, c, 1)
		if release(); first == second || first.closed.Load() != 1 {
			t.Error("the idle value was kept")
		}
	})
}

func TestCacheEvictsTheLeastRecentlyUsed(t *testing.T) {
	c := NewCache[int, *resource](0, 2)
	defer c.Close()
	seen := map[int]*resource{}
	for _, key := range []int{1, 2, 1, 3} {
		r, release := get(t, c, key)
		seen[key] = r
		release()
	}
	for key, want := range map[int]int32{1: 0, 2: 1, 3: 0} {
		if got := seen[key].closed.Load(); got != want {
			t.Errorf("%d was closed %d times", key, got)
		}
	}
}

func TestCacheClosesEachValueOnceUnderChurn(t *testing.T) {
	c := NewCache[int, *resource](time.Millisecond, 3)
	var all sync.Map
	var users sync.WaitGroup
	for user := range 8 {
		users.Go(func() {
			for i := range 2000 {
				r, release, _ := c.Get((i+user)%7, newResource)
				if all.Store(r, true); r.closed.Load() != 0 {
					t.Error("closed while in use")
				}
				release()
			}
		})
	}
	users.Wait()
	c.Close()
	for r := range all.Range {
		if n := r.(*resource).closed.Load(); n != 1 {
			t.Fatalf("closed %d times", n)
		}
	}
}

func BenchmarkCacheMiss(b *testing.B) {
	c := NewCache[int, *resource](time.Minute, 10_000)
	defer c.Close()
	b.ReportAllocs()
	for key := 0; b.Loop(); key++ {
		_, release, _ := c.Get(key, newResource)
		release()
	}
}
