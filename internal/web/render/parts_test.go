package render

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// slowEngine takes 20 seconds a page.
type slowEngine struct{}

func (slowEngine) Render(context.Context, *Visit) (Snapshot, error) {
	time.Sleep(20 * time.Second)
	return Snapshot{}, nil
}
func (slowEngine) Usable() bool { return true }
func (slowEngine) Close()       {}

func TestWaitingIsOutsideTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := New(Config{Capacity: 2, Start: func(context.Context, int) (Engine, error) { return slowEngine{}, nil }})
		defer d.Close()
		settings := fetcher.DefaultSettings() // 30 seconds a page
		doc := &document{Settings: &settings, Document: new(Response), request: new(fetcher.Request)}
		start := time.Now()
		var pages sync.WaitGroup
		for range 6 {
			pages.Go(func() {
				if err := d.render(t.Context(), doc).err; err != nil {
					t.Error(err)
				}
			})
		}
		pages.Wait()
		if took := time.Since(start); took != time.Minute {
			t.Errorf("six pages, two at a time, took %s", took)
		}
	})
}

func TestLifetime(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	at := func(offset time.Duration) string { return now.Add(offset).Format(http.TimeFormat) }
	for headers, want := range map[string]time.Duration{
		"":                                   0,
		"Cache-Control: private, Max-Age=60": time.Minute,
		"Cache-Control: max-age=60|Age: 45":  15 * time.Second,
		"Cache-Control: max-age=99999999999999999999999":   maxLifetime,
		"Cache-Control: max-age=-5":                        0,
		"Cache-Control: max-age=60, no-store":              0,
		"Cache-Control: no-cache, max-age=60":              0,
		"Cache-Control: max-age=60|Vary: Origin, Cookie":   0,
		"Cache-Control: max-age=60|Vary: Accept-Encoding":  time.Minute,
		"Cache-Control: max-age=0|Expires: " + at(1e11):    0,
		"Expires: " + at(time.Minute):                      time.Minute,
		"Expires: 0|Last-Modified: " + at(-time.Hour):      0,
		"Last-Modified: " + at(-time.Hour):                 6 * time.Minute,
		"Date: " + at(-time.Minute) + "|Expires: " + at(0): time.Minute,
	} {
		response := &Response{Status: http.StatusOK, Header: http.Header{}}
		for header := range strings.SplitSeq(headers, "|") {
			name, value, _ := strings.Cut(header, ": ")
			response.Header.Add(name, value)
		}
		if got := lifetime(response, now); got != want {
			t.Errorf("%q: got %s, want %s", headers, got, want)
		}
	}
}

func freshResponse(size int) *Response {
	return &Response{Status: http.StatusOK, Header: http.Header{"Cache-Control": {"max-age=60"}}, Body: make([]byte, size)}
}

func TestCacheKeepsToItsLimit(t *testing.T) {
	const limit = 20_000
	rapid.Check(t, func(t *rapid.T) {
		c := newCache(limit)
		for _, size := range rapid.SliceOf(rapid.IntRange(0, 4000)).Draw(t, "sizes") {
			key, response := cacheKey{byte(size % 16)}, freshResponse(size)
			c.put(key, response)
			held := 0
			for _, element := range c.entries {
				held += len(element.Value.(*cacheEntry).response.Body)
			}
			if c.get(key) != response || held > limit {
				t.Fatalf("holds %d bytes, and the newest: %t", held, c.get(key) == response)
			}
		}
	})
}

func TestCacheForgets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(1 << 20)
		c.put(cacheKey{}, freshResponse(1))
		time.Sleep(time.Minute)
		if c.get(cacheKey{}) != nil || c.size != 0 {
			t.Error("a stale response is still held")
		}
	})
}

var (
	refreshBase  = task.URL{Scheme: "http", Host: "shop.example", Target: "/a/b"}
	refreshCases = map[string]string{
		"0; url=next": "/a/next", " 5,URL = '/x y' z": "/x%20y", `0.5;"/q"`: "/q", "1 /bare#/route": "/bare#/route",
		"6; url=/late": "", "0": "", "0;": "", "0; url=b": "", "soon; url=/x": "", "0; url=file:///x": "", "99999999999999999999;/x": "",
	}
)

func TestRefreshTarget(t *testing.T) {
	for content, want := range refreshCases {
		if target, ok := refreshTarget(refreshBase, content); ok != (want != "") || ok && target != refreshBase.Origin()+want {
			t.Errorf("%q: got %s, %t; want %q", content, target, ok, want)
		}
	}
}

func FuzzRefreshTarget(f *testing.F) {
	for content := range refreshCases {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		if target, ok := refreshTarget(refreshBase, content); ok && !strings.HasPrefix(target, "http") {
			t.Errorf("got %+v", target)
		}
	})
}
