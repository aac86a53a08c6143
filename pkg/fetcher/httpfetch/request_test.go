package httpfetch

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestAResultDescribesItsRequest(t *testing.T) {
	onEachProtocol(t, hello, func(t *testing.T, c *client, o *origin) {
		result := c.get(o.URL + "/a b?q#part")
		equal(t, "final URL", result.FinalURL, o.URL+"/a%20b?q")
		equal(t, "page", fmt.Sprint(result.Status, result.Method, result.Page.ContentType, result.Page.Size), "200GETtext/plain5")
		equal(t, "protocol", result.Protocol, o.last.Load().Proto)
		equal(t, "HTTP/2", result.Protocol == "HTTP/2.0", o.EnableHTTP2)
		equal(t, "digest", result.Digest, "b5e9c1ad071b3e7fc779cfaa5e523818")
		equal(t, "User-Agent", o.header("User-Agent"), fetcher.DefaultUserAgent)
		equal(t, "shown User-Agent", result.RequestHeaders.Get("User-Agent"), fetcher.DefaultUserAgent)
		equal(t, "timed", !result.FetchedAt.IsZero() && result.Timing.Total >= result.Timing.FirstByte && (result.Timing.TLS > 0) == (o.TLS != nil), true)
		equal(t, "connect time on reuse", c.get(o.URL).Timing.Connect, 0)
		equal(t, "connections", o.opened.Load(), 1)
	})
}

func TestMethodsAndBodies(t *testing.T) {
	onEachProtocol(t, hello, func(t *testing.T, c *client, o *origin) {
		for _, method := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"} {
			c.result(&task.Task{URL: o.URL, Method: strings.ToLower(method)})
			equal(t, "method", o.last.Load().Method, method)
		}
		for want, payload := range map[string]task.Payload{
			"text/plain; charset=utf-8 a":                                        {Body: "a"},
			"application/octet-stream \xff":                                      {BodyBytes: []byte{0xff}},
			"application/xml; charset=utf-8 <a/>":                                {XML: "<a/>"},
			"application/json [1,2]":                                             {JSON: must(task.ValueOf([]int{1, 2}))},
			"application/x-www-form-urlencoded a=%E4%BD%A0&a=+&b=":               {Form: task.Form{"a": {"你", " "}, "b": {""}}},
			"application/x-www-form-urlencoded; charset=gbk a=%C4%E3":            {Form: task.Form{"a": {"你"}}, FormCharset: "gbk"},
			"application/x-www-form-urlencoded; charset=koi8-r a=%26%2320320%3B": {Form: task.Form{"a": {"你"}}, FormCharset: "koi8-r"},
		} {
			c.result(&task.Task{URL: o.URL, Payload: payload})
			equal(t, "body", o.header("Content-Type")+" "+*o.lastBody.Load(), want)
		}

		c.result(&task.Task{URL: o.URL, Headers: task.Header{"content-type": {"multipart/form-data"}}, Payload: task.Payload{
			Multipart: []task.Part{{Name: "a\"\r\nX: y", Text: "1"}, {Name: "f", Filename: "f.bin", Bytes: []byte{0, 1}}},
		}})
		_, parameters, _ := mime.ParseMediaType(o.header("Content-Type"))
		form := must(multipart.NewReader(strings.NewReader(*o.lastBody.Load()), parameters["boundary"]).ReadForm(1 << 20))
		equal(t, "fields", fmt.Sprint(form.Value), "map[a%22%0D%0AX: y:[1]]")
		equal(t, "file", string(must(io.ReadAll(must(form.File["f"][0].Open())))), "\x00\x01")
	})
}

func TestTheTaskWinsOverTheSite(t *testing.T) {
	onEachProtocol(t, hello, func(t *testing.T, c *client, o *origin) {
		c.UserAgent = "Mine/1"
		c.Headers = map[string]string{"x-both": "site", "X-Site": "site", "Cookie": "h=site"}
		c.Cookies = map[string]string{"both": "site", "site": "site"}
		c.result(&task.Task{
			URL: strings.Replace(o.URL, "://", "://me:p%3Aw@", 1), Cookies: map[string]string{"both": "task"},
			Headers: task.Header{"X-BOTH": {"1", "2"}, "cookie": {"h=task"}, "Content-Length": {"9"}, "Proxy-Authorization": {"x"}},
		})
		for name, want := range map[string]string{
			"User-Agent": "Mine/1", "X-Both": "1|2", "X-Site": "site", "Cookie": "site=site; h=task; both=task",
			"Authorization": "Basic bWU6cDp3", "Content-Length": "", "Proxy-Authorization": "",
		} {
			equal(t, name, o.header(name), want)
		}
	})
}

func TestWhoGetsTheSitesCredentials(t *testing.T) {
	c, o := newClient(t), serve(t, hello)
	c.Headers, c.Cookies = map[string]string{"X-Key": "k", "Accept-Language": "de"}, map[string]string{"c": "1"}
	c.CredentialsFor = []string{"trusted"}
	proxy := startProxy(t, "http", nil, o)
	f := must(c.open(o.URL))
	for name, r := range map[string]fetcher.Request{
		"trusted":          {Task: &task.Task{Job: "trusted", URL: o.URL}},
		"another job":      {Task: &task.Task{Job: "other", URL: o.URL}},
		"anonymous":        {Task: &task.Task{Job: "trusted", URL: o.URL}, Anonymous: true},
		"another site":     {Task: &task.Task{Job: "trusted", URL: o.as("other.test")}},
		"another Host":     {Task: &task.Task{Job: "trusted", URL: o.URL, Headers: task.Header{"host": {"other.test"}}}},
		"the task's proxy": {Task: &task.Task{Job: "trusted", URL: o.URL, Proxy: proxy.url}},
	} {
		r.URL = must(task.ParseURL(r.Task.URL))
		must(f.Fetch(t.Context(), &r))
		want := "de"
		if name == "trusted" {
			want = "dekc=1"
		}
		equal(t, name, o.header("Accept-Language")+o.header("X-Key")+o.header("Cookie"), want)
	}
}

func TestSecretsStayOutOfResults(t *testing.T) {
	c, o := newClient(t), serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Set-Cookie"] = []string{"id=SECRET; Path=/", "SECRET"}
		w.Header().Set("Authorization", r.Header.Get("Authorization"))
		if r.URL.Path == "/" {
			w.Header().Set("Location", "//u:SECRET@"+r.Host+"/next")
			w.WriteHeader(http.StatusFound)
		}
	})
	c.Headers, c.Cookies = map[string]string{"X-Key": "SECRET"}, map[string]string{"c": "SECRET"}
	secretive := &task.Task{URL: strings.Replace(o.URL, "://", "://u:SECRET@", 1), Headers: task.Header{"Authorization": {"SECRET"}}}
	result := c.result(secretive)
	if shown := string(must(json.Marshal(result))); strings.Contains(shown, "SECRET") {
		t.Error(shown)
	}
	equal(t, "Set-Cookie", result.Headers.Get("Set-Cookie"), "id=[redacted]; Path=/")
	equal(t, "cookies sent", o.header("Cookie"), "c=SECRET; id=SECRET")
	c.RevealCookies = true
	equal(t, "revealed", c.result(secretive).Headers.Get("Set-Cookie"), "id=SECRET; Path=/")
	c.CookieJar = false
	c.result(secretive)
	equal(t, "cookies sent with no jar", o.header("Cookie"), "c=SECRET")
}

func TestValidators(t *testing.T) {
	const date = "Mon, 01 Jun 2026 00:00:00 GMT"
	c, o := newClient(t), serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("If-None-Match") == `"1"` && r.Header.Get("If-Modified-Since") == date {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		w.Header().Set("ETag", `"1"`)
		w.Header().Set("Last-Modified", date)
	})
	before := c.get(o.URL)
	after := c.result(&task.Task{URL: o.URL, Since: &before.Validators})
	equal(t, "outcome", after.Outcome, task.NotModified)
	equal(t, "validators", after.Validators, before.Validators)
}

func TestOddURLsGoOutUnchanged(t *testing.T) {
	address := listen(t, func(conn net.Conn) {
		send(conn, "HTTP/1.0 200 OK\r\n\r\n"+readRequest(bufio.NewReader(conn)))
	})
	for _, host := range []string{"my_host.test", "r3---sn.test"} {
		authority := strings.Replace(address, "127.0.0.1", host, 1)
		contains(t, newClient(t).text("http://"+authority+"/100%/%zz?%"), "GET /100%/%zz?% HTTP/1.1\r\nHost: "+authority+"\r\n")
	}
	onEachProtocol(t, hello, func(t *testing.T, c *client, o *origin) {
		for _, target := range []string{"//a/%2f%41?", "/a[b]?%zz"} {
			c.get(o.URL + target)
			equal(t, "target", o.last.Load().RequestURI, target)
		}
	})
}

func TestRequestsThatAreRefusedBeforeTheyLeave(t *testing.T) {
	c, o := newClient(t), serve(t, hello)
	for _, bad := range []*task.Task{
		{Headers: task.Header{"X": {"a\r\nEvil: 1"}}}, {Headers: task.Header{"Host": {"a\r\nb"}}}, {Method: "GET /x"},
		{Cookies: map[string]string{"a": "1; b=2"}}, {Since: &task.Validators{ETag: "\n"}}, {Proxy: "ftp://a.test"},
		{Payload: task.Payload{Multipart: []task.Part{{Name: "a", ContentType: "a\r\nb"}}}},
	} {
		bad.URL = o.URL
		c.fails(bad, task.KindInvalid, neverSent)
	}
	c.HTTPS = false
	c.fails(&task.Task{URL: strings.Replace(o.URL, "http", "https", 1)}, task.KindNotAllowed, neverSent)
	c.AllowedHosts = []string{"*.good.test"}
	c.fails(&task.Task{URL: o.as("bad.test")}, task.KindNotAllowed, neverSent)
	equal(t, "connections", o.opened.Load(), 0)
	equal(t, "an allowed host", c.text(o.as("www.good.test")), "hello")
}
