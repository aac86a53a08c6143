package fleet

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// startProxy returns the URL of a proxy that puts its name in Via.
func (f *fleet) startProxy(name string) string {
	direct := new(http.Transport)
	server := httptest.NewServer(&httputil.ReverseProxy{
		Transport: direct, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.Header.Set("Via", name) },
	})
	f.Cleanup(func() { server.Close(); direct.CloseIdleConnections() })
	return server.URL
}

// vias returns the name of each request's proxy, and "-" for a direct one.
func (f *fleet) vias() (names string) {
	for _, v := range f.Visits() {
		names += (v.Header.Get("Via") + "-")[:1]
	}
	return names
}

func TestATasksProxyCoversRobotsAndRedirects(t *testing.T) {
	f := newFleet(t, 2, routes{"/to": redirect(302)})
	proxy := f.startProxy("p")
	f.startWorker(worker.Config{})
	r := f.fetch("j", task.Task{URL: f.Origins[0] + "/to?" + f.Origins[1], Proxy: proxy})[0]
	f.want("ok", r)
	equal(f, "the result's proxy", r.Proxy, proxy)
	equal(f, "proxies", f.vias(), "pppp")

	f.want("failed/proxy 0 x3", f.fetch("j", task.Task{URL: f.Origins[0], Proxy: "http://" + closedAddress(f)})...)
	f.want("ok", f.get(f.Origins[0]))
	equal(f, "proxies", f.vias(), "pppp--") // what a task's proxy said of robots.txt counts for no direct request
}

func TestProxiesTakeTurnsUnderOneDelayAndADeadOneIsLeftOut(t *testing.T) {
	f := newFleet(t, 1, nil)
	f.apply("defaults: {delay: 50ms, proxy: {urls: [%q, %q, %q]}}", f.startProxy("a"), "http://"+closedAddress(f), f.startProxy("b"))
	f.startWorker(worker.Config{})
	f.want("ok", f.fetch("j", pages(f.Origins[0], 7)...)...)
	f.wantPolite(50 * time.Millisecond)
	if vias := f.vias(); vias != "abababab" && vias != "babababa" {
		t.Errorf("the proxies were %s", vias)
	}
}

func TestABanPausesTheSiteAndChangesTheProxy(t *testing.T) {
	banned := answer(200, "Solve this CAPTCHA")
	f := newFleet(t, 2, routes{"/once": inTurn(banned, answer(200, "goods")), "/always": banned})
	f.apply(`defaults: {robots: ignore, retry: {wait: 200ms}, proxy: {urls: [%q, %q], sticky: true}, plugins: [download, {ban: {body: CAPTCHA}}]}`,
		f.startProxy("a"), f.startProxy("b"))
	f.startWorker(worker.Config{})
	r := f.fetch("j", gets(f.Origins[0]+"/once", f.Origins[0]+"/next")...)
	f.want("ok 200 x2", r[0])
	if vias := f.vias(); vias != "abb" && vias != "baa" {
		t.Errorf("the proxies were %s", vias)
	}
	f.wantGap(200*time.Millisecond, f.Visits()[0], f.Visits()[1])
	f.want("failed/banned 200 x3", f.get(f.Origins[1]+"/always"))
}

func TestSecretsReachTheirSiteAndNoResultLogOrListing(t *testing.T) {
	f := newFleet(t, 3, routes{"/to": answer(302, "", "Location", "/p", "Set-Cookie", "got=hush1"), "/reset": hangUp})
	proxy := strings.Replace(f.startProxy("p"), "//", "//me:hush2@", 1)
	f.apply(`sites:
  %s:
    credentials_for: [j]
    headers: {Authorization: "Bearer ${FETCHPOINT_SECRET_A}", X-Token: hush3}
    cookies: {c: hush4}
    proxy: {urls: [%q]}
  %s: {plugins: [{blab: {say: "${FETCHPOINT_SECRET_A}"}}, download]}
  %s: {cookies: {c: "${FETCHPOINT_SECRET_UNSET}"}}`, f.Hosts[0], proxy, f.Hosts[1], f.Hosts[2])
	f.startWorker(worker.Config{
		Secrets: func(name string) (string, bool) { return "hush5hush5", name == "FETCHPOINT_SECRET_A" },
		Points: map[string]plugins.Factory{"blab": func(_ fetcher.Site, options fetcher.Options) (plugins.FetchPoint, error) {
			var o struct {
				Say string `yaml:"say"`
			}
			err := options.Decode(&o)
			return &point{
				fetch: func(context.Context, *task.Task, *task.FetchResult) (*task.FetchResult, error) {
					return nil, errors.New(o.Say)
				},
				heard: func(string) { panic(o.Say) },
			}, err
		}},
	})
	withPassword := func(url string) string { return strings.Replace(url, "//", "//me:hush6@", 1) }
	results := f.fetch("j",
		task.Task{URL: f.Origins[0] + "/to", Cookies: map[string]string{"t": "hush7"}, Headers: task.Header{"X-Api-Key": {"hush8"}}},
		task.Task{URL: withPassword(f.Origins[0]) + "/reset"}, task.Task{URL: f.Origins[1]}, task.Task{URL: f.Origins[2]},
		task.Task{URL: withPassword("http://bad host/")}, task.Task{URL: f.Origins[0], Proxy: withPassword("http://" + closedAddress(f))},
	)
	f.want("ok", results[0])
	f.want("failed/plugin", results[2])
	f.want("failed/settings", results[3])
	f.wantMessage("FETCHPOINT_SECRET_UNSET", results[3])
	sent := f.visitsTo("/p")[0].Header
	equal(f, "credentials", sent.Get("Authorization")+" "+sent.Get("X-Token"), "Bearer hush5hush5 hush3")
	f.want("ok", f.fetch("stranger", gets(f.Origins[0]+"/stranger")...)...)
	sent = f.visitsTo("/stranger")[0].Header
	equal(f, "another job's credentials", sent.Get("Authorization")+sent.Get("X-Token")+sent.Get("Cookie"), "")

	var shown bytes.Buffer
	for _, r := range results {
		f.must(r.WriteJSON(&shown))
	}
	for _, command := range [][]string{{"sites", "show"}, {"sites", "show", f.Hosts[0]}, {"status", "--json"}} {
		shown.WriteString(f.programs.Run(0, command...))
	}
	if !strings.Contains(f.log.String(), "hook") {
		t.Error("the hook's panic was not logged")
	}
	for line := range strings.Lines(shown.String() + f.log.String()) {
		if strings.Contains(line, "hush") || strings.Contains(line, base64.StdEncoding.EncodeToString([]byte("me:hush"))[:8]) {
			t.Errorf("a secret is shown: %s", line)
		}
	}
}
