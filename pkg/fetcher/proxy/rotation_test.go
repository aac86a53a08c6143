package proxy_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/proxy"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func request(site, job string) proxy.Request {
	settings := &fetcher.Settings{Proxy: fetcher.Proxy{URLs: []string{"http://u:p@a", "https://b", "socks5://c"}, Rest: time.Minute}}
	return proxy.Request{Site: fetcher.Site{Name: site, Settings: settings}, Task: &task.Task{Job: job}}
}

// lent returns the hosts of the next three proxies, sorted and without repeats.
func lent(t *testing.T, p *proxy.Rotation, r proxy.Request) string {
	t.Helper()
	var hosts []string
	for range 3 {
		u, err := p.Lend(t.Context(), r)
		if err != nil {
			t.Fatal(err)
		}
		hosts = append(hosts, u.Host)
	}
	slices.Sort(hosts)
	return strings.Join(slices.Compact(hosts), "")
}

func TestRotationRestsProxies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p proxy.Rotation
		one, other := request("one.test", ""), request("other.test", "")
		expect := func(when, forOne, forOther string) {
			t.Helper()
			if a, b := lent(t, &p, one), lent(t, &p, other); a != forOne || b != forOther {
				t.Errorf("%s: got %s and %s, want %s and %s", when, a, b, forOne, forOther)
			}
		}
		p.Return(one, &url.URL{Scheme: "http", Host: "a"}, proxy.Worked)
		expect("at first", "abc", "abc")
		p.Return(one, &url.URL{Scheme: "http", Host: "a"}, proxy.Failed)
		expect("after a failure", "bc", "bc")
		p.Reject(one.Site, "https://b")
		expect("after a ban", "c", "bc")
		p.Return(one, &url.URL{Scheme: "socks5", Host: "c"}, proxy.Unanswered)
		expect("with all resting", "abc", "bc")
		time.Sleep(time.Minute)
		expect("after the rest", "abc", "abc")
		one.Task.State.LastProxy = "http://a"
		expect("on a retry", "bc", "abc")
	})
}

func TestStickyJobsAgreeAcrossWorkers(t *testing.T) {
	var one, other proxy.Rotation
	used := map[string]bool{}
	for i := range 20 {
		r := request(fmt.Sprint("site", i), fmt.Sprint("job", i))
		r.Site.Settings.Proxy.Sticky = true
		own, _ := one.Lend(t.Context(), r)
		r.Task.State.LastProxy = proxy.Name(own)
		if got := lent(t, &other, r); got != own.Host {
			t.Errorf("%s: one worker uses %s, the other %s", r.Task.Job, own.Host, got)
		}
		one.Reject(r.Site, proxy.Name(own))
		if got := lent(t, &one, r); len(got) != 1 || got == own.Host {
			t.Errorf("%s: banned from %s, it uses %s", r.Task.Job, own.Host, got)
		}
		used[own.Host] = true
	}
	if len(used) != 3 {
		t.Errorf("the jobs use only %v", used)
	}
}

func TestBadProxiesAreErrorsThatShowNoPassword(t *testing.T) {
	for _, urls := range [][]string{nil, {""}, {"ftp://u:hunter2@a"}, {"http://u:hunter2/@a"}} {
		r := request("one.test", "")
		r.Site.Settings.Proxy.URLs = urls
		if u, err := new(proxy.Rotation).Lend(t.Context(), r); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, %v", urls, u, err)
		}
	}
}
