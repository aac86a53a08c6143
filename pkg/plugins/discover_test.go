package plugins_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func (w *worker) foundURLs() string {
	var urls []string
	for _, child := range w.found {
		urls = append(urls, strings.TrimPrefix(child.URL, "http://a.example"))
	}
	return strings.Join(urls, " ")
}

const linking = `<a href=/docs/1><a href=/blog/2><a href=//b.example/3><img src=/i.png><iframe src=//b.example/frame></iframe>`

func TestCrawlScope(t *testing.T) {
	for _, c := range []struct {
		crawl task.Crawl
		depth int
		want  string
	}{
		{task.Crawl{Depth: 1}, 0, "/docs/1 /blog/2"},
		{task.Crawl{Depth: 1}, 1, ""},
		{task.Crawl{Depth: 1, AnySite: true}, 0, "/docs/1 /blog/2 http://b.example/3 http://b.example/frame"},
		{task.Crawl{Depth: 1, Assets: true}, 1, "/i.png http://b.example/frame"},
		{task.Crawl{Depth: 1, Assets: true}, 5, ""},
		{task.Crawl{Depth: 1, Assets: true, Include: []string{"(?i)DOCS", "BLOG"}, Exclude: []string{"frame"}}, 0, "/docs/1 /i.png"},
	} {
		w := newWorker(t, plugins.NewRegistry(), "", serving(200, linking))
		if _, err := w.run(task.Task{Crawl: &c.crawl, State: task.State{Depth: c.depth}}); err != nil || w.foundURLs() != c.want {
			t.Errorf("%+v at depth %d: got %s, %v", c.crawl, c.depth, w.foundURLs(), err)
		}
	}
}

func TestSomePagesAreNotCrawled(t *testing.T) {
	nofollow := html(200, linking)
	nofollow.Headers.Set("X-Robots-Tag", "nofollow")
	for _, answer := range []*task.FetchResult{nofollow, html(404, linking), {Status: 200}} {
		w := newWorker(t, plugins.NewRegistry(), "", func(*task.Task) *task.FetchResult { return answer })
		if _, err := w.run(task.Task{Crawl: &task.Crawl{Depth: 1}}); err != nil || len(w.found) > 0 {
			t.Errorf("%+v: got %s, %v", answer, w.foundURLs(), err)
		}
	}
}

func TestWhatChildrenInherit(t *testing.T) {
	signer := withMine(t, pointFunc(func(t *task.Task, _ *task.FetchResult) (*task.FetchResult, error) {
		t.Headers.Set("X-Signature", "secret")
		return nil, nil
	}))
	w := newWorker(t, signer, "downloader: browser, plugins: [mine, download]", serving(200, `<a href=/1><img src=//b.example/2>`))
	crawl := &task.Crawl{Depth: 9, Assets: true}
	_, err := w.run(task.Task{
		ID: "seed", Job: "j", URL: "http://u:p@a.example/", Payload: task.Payload{Body: "x"}, Priority: 3, Crawl: crawl,
		Headers: task.Header{"accept": {"a"}, "Content-Type": {"t"}}, Cookies: map[string]string{"id": "1"},
		State: task.State{Key: "k", Frontier: "f", Baseline: "b", Depth: 1, Nesting: 2, Failures: 1},
	})
	state := task.State{Frontier: "f", Baseline: "b", Depth: 2, Parent: "http://a.example/"}
	want := []*task.Task{{
		Job: "j", URL: "http://a.example/1", Priority: 3, Crawl: crawl, State: state,
		Headers: task.Header{"Accept": {"a"}, "Authorization": {"Basic dTpw"}}, Cookies: map[string]string{"id": "1"},
	}, {
		Job: "j", URL: "http://b.example/2", Priority: 3, Crawl: &task.Crawl{Depth: 2, Assets: true}, State: state,
		Headers: task.Header{"Accept": {"a"}}, Downloader: "http",
	}}
	if err != nil || !reflect.DeepEqual(w.found, want) {
		t.Errorf("got %+v and %+v, %v", w.found[0], w.found[1], err)
	}
}

func TestRedirectsInACrawl(t *testing.T) {
	for _, c := range []struct {
		settings, method, target string
		state                    task.State
		outcome                  task.Outcome
		want                     string
	}{
		{"", "", "http://a.example/new", task.State{Depth: 2, Nesting: 1}, task.OK, "/new"},
		{"", "", "http://www.a.example/", task.State{}, task.OK, "http://www.a.example/"},
		{"", "", "http://b.example/", task.State{Depth: 1}, task.OK, ""},
		{"", "", "http://cdn.example/i.png", task.State{Depth: 1}, task.OK, "http://cdn.example/i.png"},
		{"", "", "http://a.example/logout", task.State{}, task.OK, ""},
		{"", "", "http://a.example/", task.State{}, task.HTTPError, ""},
		{"", "POST", "http://a.example/new", task.State{}, task.HTTPError, ""},
		{"redirects: {follow: false}", "", "http://a.example/new", task.State{}, task.HTTPError, ""},
		{"", "", "http://a.example/new", task.State{Nesting: 10}, "", ""},
	} {
		w := newWorker(t, plugins.NewRegistry(), c.settings, redirecting(c.target))
		result, err := w.run(task.Task{Method: c.method, State: c.state, Crawl: &task.Crawl{Depth: 2, Assets: true, Exclude: []string{"logout"}}})
		if result.Outcome != c.outcome || result.MovedTo != c.target || w.foundURLs() != c.want ||
			(kindOf(err) == task.KindTooManyRedirects) != (c.outcome == "") {
			t.Errorf("%+v: got %s, %s, %v", c, result.Outcome, w.foundURLs(), err)
		}
		if c.want != "" && (w.found[0].State.Depth != c.state.Depth || w.found[0].State.Nesting != c.state.Nesting+1) {
			t.Errorf("%+v: the target has %+v", c, w.found[0].State)
		}
	}
}

func TestSitemapEntriesBecomeTasks(t *testing.T) {
	text := "<urlset><url><loc>no url</loc></url>"
	for i := range 2500 {
		text += fmt.Sprintf("<url><loc>http://a.example/%d</loc></url>", i)
	}
	w := newWorker(t, plugins.NewRegistry(), "downloader: browser", func(t *task.Task) *task.FetchResult {
		return html(200, map[string]string{"http": text + "</urlset>"}[t.Downloader])
	})
	result, err := w.run(task.Task{Sitemap: true, Crawl: &task.Crawl{Depth: 1}})
	if err != nil || result.Outcome != task.OK || len(w.found) != 2501 {
		t.Fatalf("got %d tasks, %+v, %v", len(w.found), result.Error, err)
	}
	if last := w.found[2500]; last.URL != "http://a.example/2499" || last.Sitemap || last.Crawl == nil || last.Downloader != "" || last.State.Depth != 0 {
		t.Errorf("got %+v", last)
	}
	if why := w.found[0].State.Rejected; !strings.HasPrefix(why, "http://a.example/:1: ") {
		t.Errorf("rejected with %q", why)
	}
}

func TestSitemapFaults(t *testing.T) {
	const index = "<sitemapindex><sitemap><loc>/more.xml</loc></sitemap></sitemapindex>"
	for _, c := range []struct {
		text    string
		nesting int
		outcome task.Outcome
		want    string
	}{
		{index, 4, task.OK, "/more.xml"},
		{index, 5, task.Failed, ""},
		{"<html><body>Not found</body></html>", 0, task.Failed, ""},
		{"<urlset><url><loc>http://a.example/1</loc></url><url><lo", 0, task.Failed, "/1"},
	} {
		w := newWorker(t, plugins.NewRegistry(), "", serving(200, c.text))
		result, err := w.run(task.Task{Sitemap: true, State: task.State{Nesting: c.nesting}})
		if err != nil || result.Outcome != c.outcome || w.foundURLs() != c.want {
			t.Errorf("%+v: got %s, %s, %v", c, result.Outcome, w.foundURLs(), err)
		}
		if c.outcome == task.OK && (!w.found[0].Sitemap || w.found[0].State.Nesting != 5) {
			t.Errorf("got %+v", w.found[0])
		}
	}
}

func TestFailureToQueueIsTheChainsError(t *testing.T) {
	for text, seed := range map[string]task.Task{linking: {Crawl: &task.Crawl{Depth: 1}}, strings.Repeat("http://a.example/1\n", 2000): {Sitemap: true}} {
		w := newWorker(t, plugins.NewRegistry(), "", serving(200, text))
		w.discoverErr = errors.New("the queue is full")
		if _, err := w.run(seed); !errors.Is(err, w.discoverErr) {
			t.Errorf("got %v", err)
		}
	}
}
