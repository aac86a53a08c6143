package fetcher_test

import (
	"context"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func requestAfter(t *testing.T, s fetcher.Settings, from *task.Task, status int, locations ...string) *fetcher.Request {
	t.Helper()
	for _, location := range locations {
		if err := s.Follow(from, &task.FetchResult{Status: status, MovedTo: location}); err != nil {
			t.Fatal(err)
		}
	}
	r, err := fetcher.NextRequest(from)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestRedirectMethodRules(t *testing.T) {
	for _, c := range []struct {
		method   string
		status   int
		keepPost bool
		want     string
	}{
		{"POST", 301, false, "GET"}, {"POST", 302, false, "GET"}, {"POST", 303, false, "GET"},
		{"POST", 307, false, "POST"}, {"POST", 308, false, "POST"},
		{"POST", 301, true, "POST"}, {"POST", 302, true, "POST"}, {"POST", 303, true, "GET"},
		{"PUT", 302, false, "PUT"}, {"DELETE", 307, false, "DELETE"}, {"PUT", 303, false, "GET"}, {"HEAD", 303, false, "HEAD"},
	} {
		s := fetcher.DefaultSettings()
		s.Redirects.KeepPost = c.keepPost
		r := requestAfter(t, s, &task.Task{
			URL: "http://a.test/", Method: c.method, Payload: task.Payload{Body: "x"}, Headers: task.Header{"content-type": {"a/b"}},
		}, c.status, "http://a.test/next")
		kept := c.want == c.method
		if r.Task.Verb() != c.want || r.Task.HasPayload() != kept || (r.Task.Headers.Get("Content-Type") != "") != kept {
			t.Errorf("%+v: got %+v", c, r.Task)
		}
	}
}

func TestRedirectsLeaveCredentialsBehind(t *testing.T) {
	for _, c := range []struct {
		start, chain       string
		ofTask, ofThatSite bool
	}{
		{"https", "https://a.test/2", true, true},
		{"https", "http://a.test/", false, false},
		{"http", "https://a.test/", false, true},
		{"https", "https://a.test:8443/", false, false},
		{"https", "https://b.test/", false, true},
		{"https", "https://b.test/ https://a.test/", false, true},
		{"https", "https://b.test/ http://a.test/", false, false},
		{"https", "https://b.test/ https://a.test:8443/", false, false},
	} {
		r := requestAfter(t, fetcher.DefaultSettings(), &task.Task{
			URL: c.start + "://user:pass@a.test/", Cookies: map[string]string{"k": "1"},
			Headers: task.Header{"x-api-key": {"secret"}, "accept": {"text/html"}},
		}, 302, strings.Fields(c.chain)...)
		if (r.URL.Password != "") != c.ofTask || (r.Task.Cookies != nil) != c.ofTask || (r.Task.Headers.Get("X-Api-Key") != "") != c.ofTask ||
			r.Anonymous == c.ofThatSite || r.Task.Headers.Get("Accept") == "" {
			t.Errorf("%+v: got %+v with %+v", c, r, r.Task)
		}
	}
}

func TestRedirectChainStaysSmall(t *testing.T) {
	s, chained := fetcher.DefaultSettings(), &task.Task{URL: "http://a.test/"}
	big := task.Header{"X": {strings.Repeat("x", 50<<10)}}
	for range 5 {
		if err := s.Follow(chained, &task.FetchResult{Status: 302, MovedTo: "http://a.test/", Headers: big}); err != nil {
			t.Fatal(err)
		}
	}
	if hops := chained.State.Redirects; hops[0].Headers == nil || hops[1].Headers != nil {
		t.Error("only the first hop should have kept its headers")
	}
	long := "http://a.test/" + strings.Repeat("x", 30<<10)
	var err *task.Error
	for err == nil {
		err = s.Follow(chained, &task.FetchResult{Status: 302, FinalURL: long, MovedTo: long})
	}
	if err.Kind != task.KindTooManyRedirects || len(chained.State.Redirects) != 7 {
		t.Errorf("got %v after %d hops", err, len(chained.State.Redirects))
	}
}

func TestDoStopsAtTheHopLimit(t *testing.T) {
	s, requests := fetcher.DefaultSettings(), 0
	s.Redirects.Max = 3
	_, err := s.Do(t.Context(), func(context.Context, *fetcher.Request) (*task.FetchResult, error) {
		requests++
		return &task.FetchResult{Status: 302, MovedTo: "http://a.test/"}, nil
	}, &task.Task{URL: "http://a.test/"}, nil)
	if err == nil || task.AsError(err, "").Kind != task.KindTooManyRedirects || requests != 4 {
		t.Errorf("got %v after %d requests", err, requests)
	}
}

func TestJudgeFollowsAcceptStatus(t *testing.T) {
	s := fetcher.DefaultSettings()
	s.AcceptStatus = fetcher.StatusSet{{Low: 200, High: 200}, {Low: 404, High: 404}}
	for status, want := range map[int]task.Outcome{200: task.OK, 404: task.OK, 201: task.HTTPError, 304: task.NotModified, 500: task.HTTPError} {
		result := &task.FetchResult{Status: status}
		if s.Judge(result); result.Outcome != want || (result.Error == nil) != want.Success() {
			t.Errorf("%d: got %s, %v", status, result.Outcome, result.Error)
		}
	}
}
