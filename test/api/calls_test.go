package api

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/command/api"
	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
)

// TestCalls gives each story its own sites, since they share the server.
func TestCalls(t *testing.T) {
	for _, form := range []string{"embedded", "fleet"} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			var c *caller
			if form == "embedded" {
				c = serve(t, embedded(t))
			} else {
				c = onFleet(t, testenv.StartFleet(t))
				c.fleet.StartWorker()
			}
			c.says(200, "POST /v1/settings", "defaults: {delay: 0s, retry: {attempts: 1}, timeouts: {header: 5m, total: 5m}}\nsites: {127.0.1.2: {delay: 50ms}}", "delay")
			web := startSites(t)
			for name, story := range map[string]func(*caller, *sites){
				"fetching": fetching, "adding": adding, "reading": reading, "groups": groups, "steering": steering, "settings": settings, "refusals": refusals,
			} {
				t.Run(name, func(t *testing.T) {
					own := *c
					own.T = t
					story(&own, web)
				})
			}
		})
	}
}

// sites answer /status/N with that status until they are mended, and hold /slow until then.
type sites struct {
	*testenv.Web
	mended atomic.Bool
	mend   func()
}

const largePage = 3 << 20

func startSites(t *testing.T) *sites {
	s, mended := new(sites), make(chan struct{})
	s.mend = sync.OnceFunc(func() { s.mended.Store(true); close(mended) })
	s.Web = testenv.StartWeb(t, 8, func(w http.ResponseWriter, r *http.Request) {
		var status int
		switch _, err := fmt.Sscanf(r.URL.Path, "/status/%d", &status); {
		case err == nil && !s.mended.Load():
			w.WriteHeader(status)
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/script", http.StatusFound)
		case r.URL.Path == "/script":
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprint(w, `<title>Mine</title><img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`)
		case r.URL.Path == "/large":
			_, _ = w.Write(make([]byte, largePage))
		case r.URL.Path == "/slow":
			select {
			case <-mended:
			case <-r.Context().Done():
			}
		default:
			testenv.ServePage(w, r)
		}
	})
	return s
}

func (s *sites) urls(site int, path string, count int) (urls []string) {
	for i := range count {
		urls = append(urls, fmt.Sprint(s.Origins[site], path, i))
	}
	return urls
}

func fetching(c *caller, web *sites) {
	task := func(site int, path, more string) string {
		return fmt.Sprintf(`{"url": "%s%s"%s}`, web.Origins[site], path, more)
	}
	c.says(200, "POST /v1/fetch", task(0, "/moved", `, "id": "mine", "meta": {"n": 1}, "extract": ["text"]`), `"id":"mine"`, `"meta":{"n":1}`, `"status":302`, `"title":"Mine"`)
	equal(c, "size", testenv.Results(c, c.says(200, "POST /v1/fetch", task(0, "/large", "")))[0].Page.Size, largePage)
	c.says(200, "POST /v1/fetch?no_body=true", task(0, "/a", ""), `"text":null`)
	c.says(200, "POST /v1/fetch", fmt.Sprintf(`{"url": "http://%s/"}`, testenv.Address(testenv.FreePort(c))), `"outcome":"failed"`)

	var calling sync.WaitGroup
	for i := range 8 {
		calling.Go(func() {
			c.says(200, "POST /v1/fetch", task(1, fmt.Sprint("/", i), ""), testenv.Page(web.Hosts[1], fmt.Sprint("/", i)))
		})
	}
	calling.Wait()
	for _, visit := range web.TooSoon(50 * time.Millisecond) {
		equal(c, "a request too soon", visit.Host == web.Hosts[1], false)
	}

	c.send(204, "POST /v1/sites/"+web.Hosts[2]+"/pause", "")
	c.await("the pause has reached the worker", func() bool {
		response := c.open("POST /v1/fetch?wait=300ms", strings.NewReader(task(2, "/early", "")))
		defer response.Body.Close()
		return response.StatusCode == http.StatusAccepted
	})
	queued := decode[api.Queued](c.says(202, "POST /v1/fetch?wait=50ms", task(2, "/later", "")))
	c.send(204, "POST /v1/sites/"+web.Hosts[2]+"/resume", "")
	c.says(200, "GET "+queued.Collect, "", testenv.Page(web.Hosts[2], "/later"))
}

func adding(c *caller, web *sites) {
	url := web.Origins[3]
	for _, body := range []string{
		url + "/1\r\n" + url + "/2",
		fmt.Sprintf(`{"url": "%s/3"}`+"\n"+`{"url": "%[1]s/4"}`, url),
		fmt.Sprintf("[\n \"%s/5\",\n {\"url\": \"%[1]s/6\"}\n]", url),
		"\ufeffsku;url\nA;" + url + "/7\nB;" + url + "/8\n",
	} {
		c.says(200, "POST /v1/jobs/added/tasks", body, `"tasks":2`, `"rejected":0`)
	}
	once := c.withHeader("Idempotency-Key", "batch 1")
	once.says(200, "POST /v1/jobs/added/tasks", url+"/9\nno URL", `"tasks":2`, `"rejected":1`, "body:2")
	once.says(200, "POST /v1/jobs/added/tasks", url+"/9\nno URL", `"tasks":2`)
	once.says(422, "POST /v1/jobs/added/tasks", url+"/other", "key")
	c.await("all are done", func() bool { return c.job("added").Done == 10 })
	equal(c, "open", c.job("added").Open, true)
	c.send(204, "POST /v1/jobs/added/close", "")
	equal(c, "results", len(c.lines("/v1/jobs/added/results?follow=true")), 10)
	equal(c, "phase", c.job("added").Phase, client.Done)
	c.says(200, "GET /v1/jobs/added/results?contains=/8", "", `"meta":{"sku":"B"}`)
	c.says(200, "GET /v1/status?search=ADDED", "", `"jobs":1`, `"done":10`)
	c.send(204, "DELETE /v1/jobs/added", "")
	c.says(404, "GET /v1/jobs/added", "", "added")
}

func reading(c *caller, web *sites) {
	c.send(204, "PUT /v1/jobs/read?keep=1d", "")
	following := c.open("GET /v1/jobs/read/results?follow=true&no_body=true", nil)
	defer following.Body.Close()
	live := bufio.NewReader(following.Body)
	c.add("read", fmt.Sprintf(`{"id": "page", "url": "%s/script"}`, web.Origins[4]))
	first := decode[line](must(live.ReadString('\n')))
	c.add("read", append(web.urls(4, "/p/", 5), web.Origins[4]+"/large", "no URL")...)
	c.send(204, "POST /v1/jobs/read/close", "")
	equal(c, "results that followed", strings.Count(string(must(io.ReadAll(live))), "\n"), 7)

	start := c.lines("/v1/jobs/read/results?limit=3")
	equal(c, "results after a cursor", len(c.lines(fmt.Sprint("/v1/jobs/read/results?cursor=", start[2].Cursor))), 5)
	equal(c, "by id", c.lines("/v1/jobs/read/results?id=page")[0], first)
	equal(c, "by outcome and kind", len(c.lines("/v1/jobs/read/results?outcome=invalid&outcome=failed&kind=invalid")), 1)
	equal(c, "by site and status", len(c.lines("/v1/jobs/read/results?status=200&site="+web.Hosts[4])), 7)
	address := fmt.Sprint("GET /v1/jobs/read/results/", first.Cursor)
	c.says(200, address, "", `"id":"page"`, "<title>")
	body, header := c.send(200, address+"/body", "")
	equal(c, "the body", body[:19]+header.Get("Content-Type")+header.Get("X-Content-Type-Options"), "<title>Mine</title>application/octet-streamnosniff")
	large := decode[api.Matches](c.says(200, "GET /v1/jobs/read/search?contains=large", "")).Results[0]
	equal(c, "a large body", len(c.says(200, fmt.Sprint("GET /v1/jobs/read/results/", large.Cursor, "/body"), "")), largePage)
	c.send(404, "GET /v1/jobs/read/results/999", "")
}

func groups(c *caller, web *sites) {
	c.add("shared", web.urls(5, "/p/", 10)...)
	c.send(204, "POST /v1/jobs/shared/close", "")
	stored := map[string]int{}
	take := func() (receipts []string, done bool) {
		text, header := c.send(200, "GET /v1/jobs/shared/results?group=g&follow=true&limit=4", "")
		for text := range strings.Lines(text) {
			result := decode[line](text)
			stored[result.URL]++
			receipts = append(receipts, `"`+result.Receipt+`"`)
		}
		return receipts, header.Get("Fetchpoint-Done") != ""
	}
	settle := func(receipts []string, working bool) {
		c.send(204, "POST /v1/jobs/shared/groups/g/ack", fmt.Sprintf(`{"receipts": [%s], "working": %v}`, strings.Join(receipts, ","), working))
	}
	dropped, _ := take() // by a member that then crashes
	settle(dropped, true)
	clear(stored)
	for receipts, done := take(); !done; receipts, done = take() {
		settle(receipts, false)
	}
	equal(c, "results that were stored", len(stored), 10)
	c.says(400, "POST /v1/jobs/shared/groups/g/ack", `{"receipts": ["fetchpoint.tasks.x.y"]}`, "receipt")
}

func steering(c *caller, web *sites) {
	refusing, slow := web.Hosts[6], web.Hosts[7]
	c.add("steer", append(append(web.urls(6, "/status/403/", 3), web.urls(6, "/status/404/", 2)...), web.urls(7, "/slow?", 4)...)...)
	c.await("one site is through", func() bool { return c.job("steer").Done == 5 })
	failures := decode[client.FailureList](c.says(200, "GET /v1/jobs/steer/failures", "")).Failures
	equal(c, "failures", fmt.Sprint(len(failures), failures[0].Site, failures[0].Status, failures[0].Count), fmt.Sprint(2, refusing, 403, 3))
	c.awaitText("/v1/status", web.Origins[7]+"/slow")
	c.awaitText("/v1/jobs/steer/sites", slow)
	c.awaitText("/v1/sites?search="+slow, `"steer":`)

	c.send(204, "POST /v1/jobs/steer/pause?site="+slow, "")
	c.says(200, "GET /v1/jobs/steer", "", `"paused_sites":["`+slow)
	c.awaitText("/v1/jobs/steer/sites", "paused")
	web.mend()
	c.says(200, "POST /v1/jobs/steer/retry?status=403&site="+refusing, "", `"tasks":3`)
	c.await("the retries and the request in flight are done", func() bool { return c.job("steer").Outcomes["ok"] == 4 })
	c.send(204, "POST /v1/jobs/steer/cancel?site="+slow, "")
	c.await("the site's tasks have ended", func() bool { return c.job("steer").Left == 0 })
	equal(c, "cancelled", len(c.lines("/v1/jobs/steer/results?kind=cancelled")), 3)

	c.send(400, "POST /v1/jobs/steer/cancel?site=", "")
	c.send(204, "POST /v1/jobs/steer/pause", "")
	equal(c, "phase", c.job("steer").Phase, client.Paused)
	c.send(204, "POST /v1/jobs/steer/resume", "")
	c.send(204, "POST /v1/jobs/steer/cancel", "")
	equal(c, "phase", c.job("steer").Phase, client.Cancelled)
}

func settings(c *caller, _ *sites) {
	const file = "sites: {a.test: {delay: 3s, headers: {Authorization: Bearer sesame}}}"
	c.says(200, "POST /v1/settings?dry_run=true", file, "a.test")
	equal(c, "a dry run has stored it", strings.Contains(c.says(200, "GET /v1/settings", ""), "a.test"), false)
	c.send(200, "POST /v1/settings", file)
	for _, path := range []string{"GET /v1/settings", "GET /v1/settings/a.test", "DELETE /v1/settings/a.test"} {
		equal(c, path+" shows the credential", strings.Contains(c.says(200, path, "", "3s"), "sesame"), false)
	}
	c.says(400, "POST /v1/settings", "sites: {a.test: {dealy: 3s}}", "dealy")
}

func refusals(c *caller, web *sites) {
	for _, refusal := range []struct {
		status            int
		line, body, cause string
	}{
		{400, "POST /v1/fetch", `{"uri": "x"}`, "uri"},
		{400, "POST /v1/fetch", `http://a.test/`, "JSON object"},
		{400, "POST /v1/fetch", `{"url": "http://a.test/", "meta": ` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}", "nest"},
		{400, "POST /v1/fetch", `{"url": "` + web.Origins[0] + `", "crawl": {"depth": 1}}`, "one result"},
		{400, "POST /v1/fetch?wait=1h", `{}`, "5m"},
		{413, "POST /v1/fetch", strings.Repeat(" ", 2<<20+1), "2 MiB"},
		{422, "GET /v1/jobs/a.b/results", "", "letters"},
		{422, "GET /v1/status?serach=a", "", "serach"},
		{404, "GET /v1/jobs/none/results", "", "none"},
		{404, "POST /v1/jobs/none/pause", "", "none"},
		{404, "GET /v1/nothing", "", "openapi"},
	} {
		text, header := c.send(refusal.status, refusal.line, refusal.body)
		if !strings.Contains(header.Get("Content-Type"), "json") || !strings.Contains(text, refusal.cause) {
			c.Errorf("%s: %s", refusal.line, text)
		}
	}
}
