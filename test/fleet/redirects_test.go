package fleet

import (
	"net/http"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

func TestEachHopIsPoliteAndCredentialsStayBehind(t *testing.T) {
	f := newFleet(t, 2, routes{"/to": redirect(302)})
	f.apply("defaults: {delay: 100ms}\nsites: {%s: {headers: {X-Api-Key: site}}}", f.Hosts[0])
	f.startWorkers(2, worker.Config{})
	end := f.Origins[1] + "/end"
	hopping := task.Task{URL: f.Origins[0] + "/to?/to?" + end, Headers: task.Header{"Authorization": {"task"}}, Meta: task.Value("\x07")}
	results := f.fetch("j", append(pages(f.Origins[1], 5), hopping, hopping, hopping)...)
	f.want("ok 200 x1", results...)
	f.wantPolite(100 * time.Millisecond)

	r := results[5]
	equal(f, "URLs", []string{r.URL, r.FinalURL}, []string{hopping.URL, end})
	equal(f, "text", textOf(r), testenv.Page(f.Hosts[1], "/end"))
	equal(f, "meta", r.Meta, hopping.Meta)
	var chain []string
	for _, hop := range r.Redirects {
		chain = append(chain, hop.URL, hop.Location)
	}
	equal(f, "chain", chain, []string{hopping.URL, f.Origins[0] + "/to?" + end, f.Origins[0] + "/to?" + end, end})
	for prefix, want := range map[string]string{"/to": "sitetask", "/end": ""} {
		for _, v := range f.visitsTo(prefix) {
			equal(f, "credentials at "+prefix, v.Header.Get("X-Api-Key")+v.Header.Get("Authorization"), want)
		}
	}
}

func TestEachHopMeetsTheGuardRobotsAndAllowedHosts(t *testing.T) {
	f := newFleet(t, 4, routes{"/to": redirect(301), "/robots.txt": answer(200, "User-agent: *\nDisallow: /secret")})
	f.apply("sites: {%s: {allowed_hosts: [%[1]s]}}", f.Hosts[2])
	f.startWorker(worker.Config{AllowNets: f.Hosts[:3]})
	to := f.Origins[0] + "/to?"
	r := f.fetch("j", gets(to+"/secret", to+f.Origins[1]+"/secret", to+f.Origins[3], f.Origins[2]+"/to?"+f.Origins[1]+"/secret2", to+"ftp://x/")...)
	f.want("blocked/robots 0 x1", r[0], r[1])
	f.want("blocked/private_address 0 x1", r[2])
	f.wantMessage("--allow-net", r[2])
	f.want("blocked/not_allowed 0 x1", r[3])
	f.want("http_error/status 301 x1", r[4])
	equal(f, "forbidden requests", len(f.visitsTo("/secret"))+len(f.asked(3)), 0)
}

func TestTheHopLimitAndNotFollowing(t *testing.T) {
	f := newFleet(t, 2, routes{
		"/loop": answer(302, "", "Location", "/loop"), "/to": redirect(301), "/nowhere": answer(301, "moved"),
		"/cookie": func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Cookie") != "k=1" {
				answer(302, "", "Location", "/cookie", "Set-Cookie", "k=1")(w, r)
			}
		},
	})
	f.apply("sites: {%s: {redirects: {max: 3}}, %s: {redirects: {follow: false}}}", f.Hosts[0], f.Hosts[1])
	f.startWorker(worker.Config{})
	r := f.fetch("j", gets(f.Origins[0]+"/loop", f.Origins[1]+"/to?/new", f.Origins[0]+"/nowhere", f.Origins[0]+"/cookie")...)
	f.want("failed/too_many_redirects 302 x1", r[0])
	equal(f, "hops and requests", []int{len(r[0].Redirects), len(f.visitsTo("/loop"))}, []int{3, 4})
	f.want("http_error/redirect 301 x1", r[1])
	equal(f, "moved_to", r[1].MovedTo, f.Origins[1]+"/new")
	equal(f, "requests for the new page", len(f.visitsTo("/new")), 0)
	f.want("http_error/status 301 x1", r[2])
	equal(f, "body", textOf(r[2]), "moved")
	f.want("ok 200 x1", r[3])
}
