package httpfetch

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// redirector sends a request with ?to= there.
func redirector(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		w.Header().Set("Location", to)
		w.WriteHeader(http.StatusFound)
	}
	hello(w, r)
}

func TestLocationWithRawBytes(t *testing.T) {
	onEachProtocol(t, redirector, func(t *testing.T, c *client, o *origin) {
		for location, want := range map[string]string{"/é%20x?ü": "/%C3%A9%20x?%C3%BC", "/caf\xe9": "/caf%E9"} {
			result := c.get(o.URL + "?to=" + url.QueryEscape(location))
			equal(t, "target", o.last.Load().RequestURI, want)
			equal(t, "final URL", result.FinalURL, o.URL+want)
			equal(t, "hops", len(result.Redirects), 1)
		}
	})
}

func TestRedirectsThatLeadNowhereAreResults(t *testing.T) {
	for _, location := range []string{"", "Location: ftp://a.test/\r\n", "Location: http://[\r\n"} {
		result := newClient(t).get(replying(t, "HTTP/1.1 301 Moved\r\n"+location+"\r\ngone"))
		equal(t, "outcome", result.Outcome, task.HTTPError)
		equal(t, "status", result.Status, 301)
		equal(t, "body", must(result.Page.Text()), "gone")
	}
}

func TestNotFollowingReportsTheTarget(t *testing.T) {
	c, o := newClient(t), serve(t, redirector)
	c.Redirects.Follow = false
	result := c.get(o.URL + "?to=/next")
	equal(t, "moved to", result.MovedTo, o.URL+"/next")
	equal(t, "body", must(result.Page.Text()), "hello")
	equal(t, "requests", o.requests.Load(), 1)
}

func TestARedirectWithABrokenBodyIsFollowed(t *testing.T) {
	o := serve(t, hello)
	equal(t, "text", newClient(t).text(replying(t, "HTTP/1.1 302 Found\r\nLocation: "+o.URL+"\r\nContent-Length: 9\r\n\r\ncut")), "hello")
}

func TestARedirectToItselfThatSetsACookie(t *testing.T) {
	c, o := newClient(t), serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Cookie") != "k=2" {
			w.Header().Set("Set-Cookie", "k=2")
			http.Redirect(w, r, "/", http.StatusFound)
		}
	})
	equal(t, "with no cookie", len(c.get(o.as("none.test")).Redirects), 1)
	equal(t, "with the task's", len(c.result(&task.Task{URL: o.as("task.test"), Cookies: map[string]string{"k": "1"}}).Redirects), 1)
	c.Cookies = map[string]string{"k": "1"}
	equal(t, "with the site's", len(c.get(o.as("site.test")).Redirects), 1)
	c.CookieJar = false
	c.fails(&task.Task{URL: o.URL}, task.KindTooManyRedirects, maybeSent)
}

func TestCredentialsStayAtTheirOrigin(t *testing.T) {
	c, home, otherPort := newClient(t), serve(t, redirector), serve(t, hello)
	secure := newOrigin(t, hello).startTLS(c)
	c.Headers, c.Cookies = map[string]string{"X-Site-Key": "s"}, map[string]string{"site": "1"}
	for _, hop := range []struct {
		to   string
		at   *origin
		want string
	}{{"/same", home, "atssite=1; task=1"}, {home.as("other.test"), home, ""}, {otherPort.URL, otherPort, ""}, {secure.URL, secure, ""}} {
		c.result(&task.Task{
			URL: home.URL + "?to=" + hop.to, Cookies: map[string]string{"task": "1"},
			Headers: task.Header{"Authorization": {"a"}, "X-Api-Key": {"t"}},
		})
		equal(t, hop.to, hop.at.header("Authorization")+hop.at.header("X-Api-Key")+hop.at.header("X-Site-Key")+hop.at.header("Cookie"), hop.want)
	}
}
