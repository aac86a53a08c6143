package render_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/internal/web/render/rendertest"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// engine is a render.Engine that is one function.
type engine func(context.Context, *render.Visit) (render.Snapshot, error)

func (e engine) Render(ctx context.Context, v *render.Visit) (render.Snapshot, error) {
	return e(ctx, v)
}
func (engine) Usable() bool { return true }
func (engine) Close()       {}

func newDownloader(t *testing.T, e engine) *render.Downloader {
	d := render.New(render.Config{
		Name: "test", HTTP: rendertest.HTTP(t), Capacity: 1,
		Start: func(context.Context, int) (render.Engine, error) { return e, nil },
	})
	t.Cleanup(func() { d.Close() })
	return d
}

// loading is an engine that asks for some paths or URLs, all at once.
func loading(refs ...string) engine {
	return func(ctx context.Context, v *render.Visit) (render.Snapshot, error) {
		var requests sync.WaitGroup
		for _, ref := range refs {
			u, _ := v.URL.Resolve(ref)
			requests.Go(func() { _, _ = v.Load(ctx, render.Request{Method: http.MethodGet, URL: u, UseJar: true}) })
		}
		requests.Wait()
		return render.Snapshot{HTML: "rendered"}, nil
	}
}

func TestOnlyDocumentsAreRendered(t *testing.T) {
	site := rendertest.NewSite(t)
	client := rendertest.NewClient(t, newDownloader(t, loading()), "")
	client.Settings.Redirects.Follow = false
	for i, c := range []struct {
		status            int
		contentType, want string
	}{
		{200, "text/html", "rendered"}, {404, "text/html", "rendered"}, {500, "text/html", "rendered"},
		{200, "application/json", "raw"}, {302, "text/html", ""}, {304, "text/html", ""}, {429, "text/html", "raw"}, {503, "text/html", "raw"},
	} {
		path := fmt.Sprint("/", i)
		site.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.contentType)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, "raw")
		})
		got := client.Get(site.URL + path).Want(c.want)
		if got.Status != c.status || got.Downloader != "test" || (got.HTML == "rendered") != (c.want == "rendered") {
			t.Errorf("%+v: got %d %q from %q", c, got.Status, got.HTML, got.Downloader)
		}
	}
}

func TestRefreshIsARedirect(t *testing.T) {
	site := rendertest.NewSite(t)
	site.Serve("/first", "<p>", "Refresh: 0; url=/second")
	site.Serve("/second", "1;URL='/third'")
	site.Serve("/third", "600; url=/never")
	d := newDownloader(t, func(_ context.Context, v *render.Visit) (render.Snapshot, error) {
		return render.Snapshot{Refresh: string(v.Document.Body)}, nil
	})
	got := rendertest.NewClient(t, d, "").Run(&task.Task{URL: site.URL + "/first", Payload: task.Payload{Body: "once"}})
	if got.FinalURL != site.URL+"/third" || len(got.Redirects) != 2 || site.Request(t, "/second").Method != http.MethodGet {
		t.Errorf("ended at %s by %+v", got.FinalURL, got.Redirects)
	}
}

func TestSubRequestsAreBounded(t *testing.T) {
	const most, parallel = 6, 2
	site := rendertest.NewSite(t)
	var active atomic.Int32
	pair := make(chan struct{})
	site.HandleFunc("/part", func(http.ResponseWriter, *http.Request) {
		defer active.Add(-1)
		if now := active.Add(1); now > parallel {
			t.Errorf("%d requests at once", now)
		}
		select { // each request waits for a second, so they must overlap
		case pair <- struct{}{}:
		case <-pair:
		}
	})
	client := rendertest.NewClient(t, newDownloader(t, loading(strings.Fields(strings.Repeat("/part ", 20))...)), "")
	client.Settings.Render.MaxRequests, client.Settings.Render.Parallel = most, parallel

	client.Get(site.Serve("/page", "<p>")).WantErrors("render.max_requests (6)")
	if got := len(site.Requests("/part")); got != most {
		t.Errorf("%d requests, want %d", got, most)
	}
}

func TestSubRequestsObeyTheSite(t *testing.T) {
	site := rendertest.NewSite(t)
	site.Serve("/large", strings.Repeat("x", 2000))
	client := rendertest.NewClient(t, newDownloader(t, loading("/large", "http://127.0.0.2:1/")), "")
	client.Settings.MaxSize, client.Settings.AllowedHosts = 1000, []string{"127.0.0.1"}
	client.Get(site.Serve("/page", "<p>")).WantErrors("/large: too_large", "not in allowed_hosts")
}

func TestCookiesLastForThePageWithoutAJar(t *testing.T) {
	site := rendertest.NewSite(t)
	client := rendertest.NewClient(t, newDownloader(t, loading("/part")), "")
	client.Settings.CookieJar = false
	url := site.Serve("/page", "<p>", "Set-Cookie: a=1")
	client.Get(url)
	client.Get(url)
	if part, page := site.Requests("/part")[0].Header.Get("Cookie"), site.Requests("/page")[1].Header.Get("Cookie"); part != "a=1" || page != "" {
		t.Errorf("the page's request had %q, and the next page %q", part, page)
	}
}

func TestCacheIsSharedOnlyByLikePages(t *testing.T) {
	site := rendertest.NewSite(t)
	site.Serve("/bundle.js", "1", "Cache-Control: max-age=600")
	site.Serve("/login.js", "1", "Cache-Control: max-age=600", "Set-Cookie: a=1; HttpOnly")
	url := site.Serve("/page", "<p>")
	d := newDownloader(t, loading("/bundle.js", "/login.js"))
	client, otherSite := rendertest.NewClient(t, d, ""), rendertest.NewClient(t, d, "")

	for pages, step := range []struct {
		name    string
		client  *rendertest.Client
		task    task.Task
		fetches int
	}{
		{"the first page", client, task.Task{Job: "a"}, 1},
		{"a second page", client, task.Task{Job: "a", ID: "2"}, 1},
		{"another job", client, task.Task{Job: "b"}, 2},
		{"another site", otherSite, task.Task{Job: "a"}, 3},
		{"another user's cookie", client, task.Task{Job: "a", Cookies: map[string]string{"user": "2"}}, 4},
		{"another user's header", client, task.Task{Job: "a", Headers: task.Header{"Authorization": {"2"}}}, 5},
	} {
		step.task.URL = url
		step.client.Run(&step.task)
		if bundle, login := len(site.Requests("/bundle.js")), len(site.Requests("/login.js")); bundle != step.fetches || login != pages+1 {
			t.Errorf("after %s: %d and %d fetches, want %d and %d", step.name, bundle, login, step.fetches, pages+1)
		}
	}
}

func TestCloseEndsARender(t *testing.T) {
	var d *render.Downloader
	d = newDownloader(t, func(ctx context.Context, _ *render.Visit) (render.Snapshot, error) {
		go d.Close()
		<-ctx.Done()
		return render.Snapshot{HTML: "half"}, nil
	})
	url := rendertest.NewSite(t).Serve("/page", "<p>")
	for range 2 {
		rendertest.NewClient(t, d, "").WantFailure(url, task.KindRender, "closed")
	}
}

func TestCancellingIsNoFaultOfThePage(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client := rendertest.NewClient(t, newDownloader(t, func(context.Context, *render.Visit) (render.Snapshot, error) {
		cancel()
		return render.Snapshot{}, errors.New("killed")
	}), "")
	request, _ := fetcher.NextRequest(&task.Task{URL: rendertest.NewSite(t).Serve("/page", "<p>")})
	if _, err := client.Open().Fetch(ctx, request); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
