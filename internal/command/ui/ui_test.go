package ui

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const markup = `<img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`

func growingStatus(done int64) *client.Status {
	return &client.Status{
		Jobs: []*client.JobStatus{{
			Name: "prices", Phase: client.Running, Total: 12345, Done: done, Left: 12345 - done, Outcomes: map[task.Outcome]int64{},
			Failures: []client.Failures{{Kind: markup, Count: 2, Samples: []client.Sample{{URL: "javascript:a\u202eb", Message: markup}, {URL: markup}}}},
		}},
		Sites:       []client.SiteStatus{{Site: markup, Tasks: 7, Waiting: markup, MinSeconds: 3700}},
		PausedSites: []string{markup},
		Workers:     []client.Worker{{ID: "W1", Host: markup, Downloaders: []string{"http"}, Slots: 256}},
		Notices:     []string{markup},
	}
}

func TestPageInChromium(t *testing.T) {
	var done atomic.Int64
	var down atomic.Bool
	server := httptest.NewServer(Handler("fetchpoint", func(context.Context) (*client.Status, error) {
		if down.Load() {
			return nil, errors.New("NATS is away")
		}
		return growingStatus(done.Add(10)), nil
	}))
	defer server.Close()
	allocator, stop := chromedp.NewExecAllocator(context.Background(), chromedp.ExecPath("chromium"), chromedp.Flag("headless", true),
		chromedp.Flag("no-sandbox", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	defer stop()
	tab, closeTab := chromedp.NewContext(allocator)
	defer closeTab()
	if err := chromedp.Do(tab, chromedp.Navigate(server.URL)); err != nil {
		t.Fatal(err)
	}
	read := func(expression string) string {
		value, err := chromedp.Run(tab, chromedp.Evaluate[string]("String("+expression+")"))
		if err != nil {
			t.Fatal(err)
		}
		return value
	}

	testenv.Eventually(t, "the plot has a line", func() bool { return read(`document.querySelector(".all polyline")?.points.length > 1`) == "true" })
	text := read(`document.querySelector("main").textContent`)
	for _, want := range []string{"prices", " of 12,345", "javascript:a\ufffdb", "1 h 1 min", "0 of 256"} {
		if !strings.Contains(text, want) {
			t.Errorf("the page lacks %q:\n%s", want, text)
		}
	}
	if shown, made := strings.Count(text, markup), read(`document.querySelectorAll("main :is(img, script, a)").length`); shown != 8 || made != "0" {
		t.Errorf("markup is shown as text %d times of 8, and made %s elements", shown, made)
	}
	if got := read(`(() => { try { document.body.innerHTML = "<p>" } catch (error) { return error.name } })()`); got != "TypeError" {
		t.Errorf("the policy lets a script write markup: %s", got)
	}

	read(`document.querySelector("summary").click()`)
	down.Store(true)
	testenv.Eventually(t, "the page admits that it is stale", func() bool { return strings.Contains(read("document.body.innerText"), "NATS is away") })
	down.Store(false)
	testenv.Eventually(t, "the page has recovered", func() bool { return !strings.Contains(read("document.body.innerText"), "NATS is away") })
	if read(`document.querySelector("details").open`) != "true" {
		t.Error("a refresh closed the samples")
	}
}

func TestOnlyReads(t *testing.T) {
	for _, path := range []string{"/", "/status.json"} {
		recorder := httptest.NewRecorder()
		Handler("f", nil).ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, path, nil))
		if recorder.Code != http.StatusMethodNotAllowed {
			t.Errorf("POST %s: status %d", path, recorder.Code)
		}
	}
}
