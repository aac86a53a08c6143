package seeder

import (
	"net/http"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

// startForwarder returns a stand-in for a proxy, which answers every request itself.
func startForwarder(t *testing.T) *testenv.Web {
	return testenv.StartWeb(t, 1, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		if r.URL.Path == "/app.js" {
			w.Header().Set("Content-Type", "text/javascript")
			_, _ = w.Write([]byte(`document.body.textContent = "script " + "ran"`))
			return
		}
		_, _ = w.Write([]byte(`<body><script src="/app.js"></script>`))
	})
}

func TestTheEnvironmentsProxyAppliesWhereNoOtherIsNamed(t *testing.T) {
	u := alone(t)
	web, operators, sites := testenv.StartWeb(t, 3, nil), startForwarder(t), startForwarder(t)
	u.env = append(u.env, "no_proxy="+web.Hosts[1], "http_proxy=me:hunter2@"+strings.TrimPrefix(operators.Origins[0], "http://"),
		"FETCHPOINT_ALLOW_NET=127.0.1.2,127.0.1.3,127.0.9.9") // not the proxies' address, as they are trusted
	u.write("sites.yaml", "sites: {"+web.Hosts[2]+": {proxy: {urls: ["+sites.Origins[0]+"]}}}")
	stdout, stderr := u.run(0, "fetch --sites sites.yaml http://127.0.9.9:9/ "+web.Origins[1]+"/ "+web.Origins[2]+"/")
	want := map[string]string{"http://127.0.9.9:9/": operators.Origins[0], web.Origins[1] + "/": "", web.Origins[2] + "/": sites.Origins[0]}
	results := testenv.Results(u, stdout)
	equal(u, "results", len(results), len(want))
	for _, r := range results {
		equal(u, "the proxy of "+r.URL, r.Proxy, want[r.URL])
	}
	equal(u, "direct pages", len(web.Pages()), 1)
	equal(u, "credentials", operators.Pages()[0].Header.Get("Proxy-Authorization"), "Basic bWU6aHVudGVyMg==")
	equal(u, "mentions of the proxy", strings.Count(stderr, "http through "+operators.Origins[0]), 1)
	equal(u, "the password is shown", strings.Contains(stdout+stderr, "hunter2"), false)
}

func TestRenderersUseTheEnvironmentsProxy(t *testing.T) {
	for _, downloader := range []string{"script", "browser"} {
		t.Run(downloader, func(t *testing.T) {
			u := alone(t)
			web, forwarder := testenv.StartWeb(t, 1, nil), startForwarder(t)
			u.env = append(u.env, "all_proxy="+forwarder.Origins[0])
			u.write("sites.yaml", "defaults: {downloader: "+downloader+"}")
			stdout, _ := u.run(0, "fetch --sites sites.yaml "+web.Origins[0])
			u.contains(stdout, "script ran")
			equal(u, "direct requests", len(web.Visits()), 0)
			for _, visit := range forwarder.Pages() {
				equal(u, visit.Target+" is the site's", visit.Target == "/" || visit.Target == "/app.js", true)
			}
		})
	}
}

func TestABadProxyVariableOrNameServerStopsTheStart(t *testing.T) {
	u := alone(t)
	web := testenv.StartWeb(t, 1, nil)
	u.says(2, "fetch --dns dns.test "+web.Origins[0], `--dns: "dns.test" is not a name server's address`)
	u.env = append(u.env, "https_proxy=ftp://127.0.0.1")
	u.says(2, "fetch "+web.Origins[0], "the variable https_proxy")
	equal(u, "requests", len(web.Visits()), 0)
}
