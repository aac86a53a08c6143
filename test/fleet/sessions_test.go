package fleet

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

func echoCookies(w http.ResponseWriter, r *http.Request) {
	answer(200, "["+r.Header.Get("Cookie")+"]")(w, r)
}

func TestCookiesOutliveAWorkerAndStayInTheirJobAndDomain(t *testing.T) {
	f := newFleet(t, 3, routes{
		"/set":     answer(200, "", "Set-Cookie", "wide=1; Domain=shop.test", "Set-Cookie", "k=1"),
		"/replace": answer(302, "", "Set-Cookie", "k=2", "Location", "/echo"),
		"/echo":    echoCookies,
	})
	f.apply("sites: {s2.shop.test: {cookie_jar: false}}")
	shop := f.named(0, "shop.test")
	stop := f.startWorker(worker.Config{})
	f.want("ok", f.get(shop+"/set"))
	stop()
	f.startWorker(worker.Config{})
	equal(f, "another job's cookies", textOf(f.fetch("other", gets(shop+"/echo")...)[0]), "[]")
	for _, c := range [][2]string{
		{shop + "/echo", "[wide=1; k=1]"},
		{f.named(1, "shop.test") + "/echo", "[wide=1]"},
		{f.named(2, "shop.test") + "/echo", "[]"},
		{f.named(0, "other.test") + "/echo", "[]"},
		{shop + "/replace", "[wide=1; k=2]"},
	} {
		equal(f, "the cookies of "+c[0], textOf(f.get(c[0])), c[1])
	}
}

// shop is a site whose pages need the latest session.
type shop struct {
	mu      sync.Mutex
	session int
}

func (s *shop) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session++
}

func (s *shop) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case r.URL.Path == "/session" && r.PostFormValue("password") == "sesame":
		s.session++
		answer(303, "", "Location", "/welcome", "Set-Cookie", fmt.Sprint("id=", s.session, "; Domain=shop.test"))(w, r)
	case r.Header.Get("Cookie") == fmt.Sprint("id=", s.session):
		testenv.ServePage(w, r)
	default:
		answer(200, "Please sign in")(w, r)
	}
}

func (f *fleet) applyLogin(origin, password, more string) {
	f.apply(`sites: {"*.shop.test": {%s plugins: [
		{login: {url: "%s/session", form: {password: %s}, logged_out: {body: sign in}}}, download]}}`, more, origin, password)
}

func TestTheFleetLogsInOnceAndOnceMoreWhenTheSessionEnds(t *testing.T) {
	site := new(shop)
	f := newFleet(t, 1, routes{"*": site.serve})
	origin := f.named(0, "shop.test")
	f.applyLogin(origin, "sesame", "concurrency: 6, credentials_for: [j],")
	f.startWorkers(3, worker.Config{Fetches: 2})
	for logins := 1; logins <= 2; logins++ {
		results := f.fetch("j", pages(origin+"/p", 60)...)
		f.want("ok", results...)
		for i, r := range results {
			equal(f, "text", textOf(r), testenv.Page("s0.shop.test", fmt.Sprint("/p/", i)))
		}
		equal(f, "logins", len(f.visitsTo("/session")), logins)
		site.expire()
	}
	f.want("failed/login 200 x1", f.fetch("stranger", gets(origin)...)...)
	equal(f, "logins", len(f.visitsTo("/session")), 2)
}

func TestAWrongPasswordIsTriedOnce(t *testing.T) {
	f := newFleet(t, 1, routes{"*": new(shop).serve})
	origin := f.named(0, "shop.test")
	f.applyLogin(origin, "wrong", "concurrency: 4,")
	f.startWorkers(2, worker.Config{Fetches: 2})
	results := f.fetch("j", pages(origin, 40)...)
	f.want("failed/login 0 x0", results...)
	f.wantMessage("check the credentials", results[39])
	equal(f, "requests", f.asked(0), []string{"/session"})
}

func TestAPassingFaultOfTheLoginPageFailsNoTask(t *testing.T) {
	site := new(shop)
	f := newFleet(t, 1, routes{"*": site.serve, "/session": inTurn(answer(502, ""), hangUp, answer(429, ""), site.serve)})
	origin := f.named(0, "shop.test")
	f.applyLogin(origin, "sesame", "max_pause: 50ms, retry: {attempts: 4},")
	f.startWorker(worker.Config{})
	f.want("ok", f.fetch("j", pages(origin, 10)...)...)
}

func TestALoginOnAnotherHostKeepsThatHostsDelay(t *testing.T) {
	f := newFleet(t, 3, routes{"*": new(shop).serve})
	accounts := f.named(2, "shop.test")
	f.applyLogin(accounts, "sesame", "delay: 80ms,")
	f.startWorkers(2, worker.Config{})
	f.want("ok 200 x1", f.fetch("j", slices.Concat(pages(f.named(0, "shop.test"), 4), pages(f.named(1, "shop.test"), 4), pages(accounts, 4))...)...)
	equal(f, "logins", len(f.visitsTo("/session")), 1)
	f.wantPolite(80 * time.Millisecond)
}

func TestARedirectDoesNotCarryTheLoginToAnotherOrigin(t *testing.T) {
	site := new(shop)
	f := newFleet(t, 2, routes{"*": site.serve, "/307": redirect(307), "/302": redirect(302)})
	origin, elsewhere := f.named(0, "shop.test"), f.named(1, "other.test")
	for i, c := range []struct{ login, settings, want string }{
		{"/307?" + elsewhere, "", "failed/login 0 x0"},
		{"/307?/307?" + elsewhere, "", "failed/login 0 x0"},
		{"/302?" + elsewhere, "redirects: {keep_post: true},", "failed/login 0 x0"},
		{"/307?", "", "ok"},
	} {
		f.applyLogin(origin+c.login, "sesame", c.settings)
		stop := f.startWorker(worker.Config{})
		f.want(c.want, f.fetch(fmt.Sprint("j", i), gets(origin+"/p")...)...)
		stop()
	}
	equal(f, "requests to the other host", f.asked(1), nil)
}
