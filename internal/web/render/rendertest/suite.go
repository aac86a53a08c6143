package rendertest

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Suite runs the tests that every downloader must pass. Each page tests several
// things at once, because a page in a browser is slow.
func Suite(t *testing.T, name string, d fetcher.Downloader) {
	t.Run("core pages", func(t *testing.T) {
		for _, page := range CorePages(t) {
			t.Run(page.Name, func(t *testing.T) { NewClient(t, d, Done).Get(page.URL).Want(page.Want).WantErrors() })
		}
	})
	t.Run("result", func(t *testing.T) { testResult(t, name, d) })
	t.Run("shadow roots, routes and named cookies", func(t *testing.T) { testWholePage(t, d) })
	t.Run("credentials", func(t *testing.T) { testCredentials(t, d) })
	t.Run("named hosts", func(t *testing.T) { testNamedHosts(t, d) })
	t.Run("partial content", func(t *testing.T) { testPartialContent(t, d) })
	t.Run("guard", func(t *testing.T) { testGuard(t, d) })
	t.Run("endless loop", func(t *testing.T) { testEndlessLoop(t, d) })
}

// testResult has a 404 in GBK that fails, prompts and waits for a slow request.
func testResult(t *testing.T, name string, d fetcher.Downloader) {
	site := NewSite(t)
	site.HandleFunc("/slow.txt", func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Second) // longer than the quiet time
		_, _ = io.Copy(w, r.Body)
	})
	site.HandleFunc("/lost", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=gbk")
		w.Header().Set("X-Served-By", "test")
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, Page("<h1>\xc0\xe6</h1>"+`<meta charset=gbk><script>missing()</script><script>
			(async () => { throw Error('rejected') })();
			fetch('/slow.txt', {method: 'POST', body: location.hash + ' ' + confirm('?')}).then(r => r.text()).then(done)</script>`))
	})
	client := NewClient(t, d, "")
	client.Settings.Render.Wait = fetcher.WaitIdle

	got := client.Get(site.URL+"/lost#route").Want("<!DOCTYPE html>", "<h1>梨</h1>", Finished("#route false"))
	got.WantErrors("missing", "rejected")
	if got.Want(`<meta charset="utf-8">`); got.Headers.Get("Content-Type") != "text/html; charset=utf-8" {
		t.Errorf("UTF-8 is labelled %s", got.Headers.Get("Content-Type"))
	}
	site.Request(t, "/lost")
	if got.Status != http.StatusNotFound || got.Outcome != task.HTTPError || got.Headers.Get("X-Served-By") != "test" ||
		got.FinalURL != site.URL+"/lost" || got.Downloader != name || got.Page.Charset != "utf-8" {
		t.Errorf("got %+v", got.FetchResult)
	}
	if want := fmt.Sprintf("%x", xxh3.HashString128(got.HTML).Bytes()); got.Digest != want {
		t.Errorf("the digest is %s, want the rendered page's %s", got.Digest, want)
	}
}

// testWholePage reaches a page by a redirect, with validators that its server would match.
func testWholePage(t *testing.T, d fetcher.Downloader) {
	site := NewSite(t)
	site.Handle("/old", http.RedirectHandler("/app", http.StatusFound))
	site.Serve("/data.txt", "data")
	site.Serve("/app", `<div id="host"></div><script>fetch('/data.txt').then(() => {
		const outer = host.attachShadow({mode: 'open'});
		outer.innerHTML = '<p></p><div></div>';
		outer.lastChild.attachShadow({mode: 'closed'}).textContent = 'clo' + 'sed';
		outer.firstChild.attachShadow({mode: 'open'}).innerHTML = '<b id=done>' + location.hash + ' ' + document.cookie })</script>`, `ETag: "1"`)
	client := NewClient(t, d, "never")
	client.Settings.Cookies, client.Settings.Render.Cookies = map[string]string{"consent": "yes", "session": "secret"}, []string{"consent"}
	got := client.Run(&task.Task{URL: site.URL + "/old#/route", Since: &task.Validators{ETag: `"1"`}, Render: &task.Render{Selector: Done}})
	const open = `<template shadowrootmode="open">`
	got.Want(`<div id="host">` + open + `<p>` + open + `<b id="done">#/route consent=yes</b></template></p><div></div></template></div>`)
	if asked := site.Request(t, "/app").Header.Get("If-None-Match"); asked != "" || got.ETag != "" {
		t.Errorf("asked with the ETag %q, and kept %q", asked, got.ETag)
	}
	if cookie := site.Request(t, "/data.txt").Header.Get("Cookie"); cookie != "consent=yes; session=secret" && cookie != "session=secret; consent=yes" {
		t.Errorf("the page's request had the cookies %q", cookie)
	}
	if loaded := got.Rendering.Loaded; len(loaded) != 1 || loaded[0].Target != "/data.txt" {
		t.Errorf("loaded %v", loaded)
	}
}

// testPartialContent has a page that comes whole in a 206, and asks for a file in three ways.
func testPartialContent(t *testing.T, d fetcher.Downloader) {
	site := NewSite(t)
	site.HandleFunc("/file.txt", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "cut" {
			r.Header.Set("Range", "bytes=0-1")
		}
		http.ServeContent(w, r, "file.txt", time.Time{}, strings.NewReader("abcdef"))
	})
	site.HandleFunc("/page", func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Range", "bytes=0-")
		http.ServeContent(w, r, "page.html", time.Time{}, strings.NewReader(Script(`
			const read = (url, options) => fetch(url, options).then(r => r.text(), () => 'refused');
			Promise.all([read('/file.txt'), read('/file.txt?cut'), read('/file.txt?part', {headers: {Range: 'bytes=2-3'}})]).then(texts => done(texts + ''))`)))
	})
	client := NewClient(t, d, Done)
	client.Settings.Headers = map[string]string{"Range": "bytes=0-0"}
	client.Run(&task.Task{URL: site.URL + "/page", Headers: task.Header{"Range": nil}}).
		Want(Finished("abcdef,refused,cd")).WantErrors("truncated")
}

func testCredentials(t *testing.T, d fetcher.Downloader) {
	site, other := NewSecureSite(t), NewSecureSite(t)
	site.Serve("/own.txt", "own", "Set-Cookie: late=1", "Set-Cookie: hidden=1; HttpOnly")
	other.Serve("/private.txt", "secret")
	other.Serve("/shared.txt", "shared", "Access-Control-Allow-Origin: *")
	other.Serve("/member.txt", "member", "Access-Control-Allow-Origin: "+site.URL, "Access-Control-Allow-Credentials: true")
	other.Serve("/delete.txt", "deleted")
	url := site.Serve("/page", Script(`
		document.cookie = 'session=forged; path=/';
		document.cookie = 'mine=1; path=/';
		const read = (url, options) => fetch(url, options).then(r => r.text(), () => 'refused');
		Promise.all([
			read('/own.txt'),
			read('`+other.URL+`/private.txt'),
			read('`+other.URL+`/shared.txt'),
			read('`+other.URL+`/member.txt', {credentials: 'include'}),
			read('`+other.URL+`/delete.txt', {method: 'DELETE'}),
		]).then(texts => {
			document.cookie = 'stale=; max-age=0; path=/';
			done(texts + ' ' + document.cookie.split('; ').filter(c => c != 'session=forged').sort());
		})`), "Set-Cookie: session=real; HttpOnly; Path=/", "Set-Cookie: theme=dark")

	client := NewClient(t, d, Done)
	client.Settings.TLS.CA = site.CA
	client.Settings.UserAgent = "Tester/1"
	client.Settings.Headers = map[string]string{"X-Site-Key": "key"}
	page, err := task.ParseURL(url)
	must(t, err)
	must(t, client.Jar.SetCookies(t.Context(), page, []string{"earlier=1", "stale=1"}))

	client.Run(&task.Task{URL: url, Headers: task.Header{"Authorization": {"Bearer t"}}}).
		Want(Finished("own,refused,shared,member,refused earlier=1,late=1,mine=1,theme=dark"))

	own := site.Request(t, "/own.txt").Header
	if cookie := own.Get("Cookie"); !strings.Contains(cookie, "session=real") || !strings.Contains(cookie, "mine=1") ||
		strings.Contains(cookie, "forged") || strings.Contains(cookie, "fetchpoint") ||
		own.Get("X-Site-Key") != "key" || own.Get("Authorization") != "Bearer t" || own.Get("User-Agent") != "Tester/1" {
		t.Errorf("the page's own origin got %v", own)
	}
	if got := other.Request(t, "/shared.txt").Header; got.Get("Cookie")+got.Get("X-Site-Key")+got.Get("Authorization") != "" {
		t.Errorf("another origin got %v", got)
	}
	if got := other.Request(t, "/member.txt").Header; !strings.Contains(got.Get("Cookie"), "session=real") || got.Get("X-Site-Key") != "" {
		t.Errorf("a request with credentials to the same domain had %v", got)
	}
	if method := other.Request(t, "/delete.txt").Method; method != http.MethodOptions {
		t.Errorf("another origin got a %s that it had not allowed", method)
	}
	kept, err := client.Jar.Cookies(t.Context(), page)
	must(t, err)
	values := map[string]string{}
	for _, cookie := range kept {
		values[cookie.Name] = cookie.Value
	}
	if got, want := fmt.Sprint(values), "map[earlier:1 hidden:1 late:1 mine:1 session:real theme:dark]"; got != want {
		t.Errorf("the jar holds %s, want %s", got, want)
	}
}

// testNamedHosts is on plain HTTP away from loopback addresses, where browsers say less about their requests.
func testNamedHosts(t *testing.T, d fetcher.Downloader) {
	site := NewSite(t)
	at := func(host, path string) string { return strings.Replace(site.URL, "127.0.0.1", host, 1) + path }
	for _, path := range []string{"/sibling.js", "/stranger.js", "/frame"} {
		site.Serve(path, "")
	}
	site.Serve("/last", Page(`<iframe src="/frame"></iframe><form method="post" action="/posted"></form>
		<script>onload = () => { document.forms[0].submit(); done(document.cookie) }</script>`))
	site.Serve("/page", Page(`<script>document.cookie = 'wide=1; domain=shop.example';
		document.write('<script src="`+at("static.shop.example", "/sibling.js")+`"><\/script>')</script>
		<script src="`+at("bank.example", "/stranger.js")+`"></script>
		<meta http-equiv="Refresh" content="0; url=`+at("shop.example", "/last")+`">`),
		"Set-Cookie: session=1; HttpOnly; Domain=shop.example")

	client := NewClient(t, d, Done)
	client.Settings.Render.Wait = fetcher.WaitIdle
	bank, err := task.ParseURL(at("bank.example", "/"))
	must(t, err)
	must(t, client.Jar.SetCookies(t.Context(), bank, []string{"account=1"}))

	got := client.Get(at("www.shop.example", "/page")).Want(Finished("wide=1"))
	if got.FinalURL != at("shop.example", "/last") || len(got.Redirects) != 1 || len(site.Requests("/posted")) > 0 {
		t.Errorf("ended at %s by %+v", got.FinalURL, got.Redirects)
	}
	got.WantErrors("did not submit a form by POST")
	site.Request(t, "/last")
	if cookie := site.Request(t, "/sibling.js").Header.Get("Cookie"); cookie != "session=1; wide=1" {
		t.Errorf("a host of the page's domain got the cookies %q", cookie)
	}
	if cookie := site.Request(t, "/stranger.js").Header.Get("Cookie"); cookie != "" {
		t.Errorf("another domain got the job's cookies %q", cookie)
	}
}

func testGuard(t *testing.T, d fetcher.Downloader) {
	site, forbidden := NewSite(t), NewForbidden(t)
	file := filepath.Join(t.TempDir(), "local.js")
	must(t, os.WriteFile(file, []byte(`done('from' + ' a file')`), 0o644))
	site.Handle("/bounce", http.RedirectHandler("http://"+forbidden.Address+"/bounced", http.StatusFound))
	site.Serve("/worker.js", `fetch('http://`+forbidden.Address+`/from-worker').catch(() => postMessage(0))`)
	url := site.Serve("/page", Page(strings.NewReplacer("HOST", forbidden.Address, "FILE", "file://"+filepath.ToSlash(file)).Replace(`
		<link rel="preconnect" href="http://HOST"><link rel="stylesheet" href="http://HOST/style"><img src="http://HOST/image">
		<iframe src="http://HOST/frame"></iframe><iframe src="https://HOST/secure-frame"></iframe><iframe src="FILE"></iframe>
		<script src="http://HOST/script"></script><script src="FILE"></script><script>
		const xhr = url => end => { const x = new XMLHttpRequest(); x.onloadend = () => end(x.responseText); x.open('GET', url); x.send() };
		const socket = url => end => { new WebSocket(url).onclose = () => end() };
		const tries = [
			xhr('http://HOST/xhr'), xhr('https://HOST/secure-xhr'), xhr('/bounce'), xhr('FILE'),
			end => fetch('FILE').then(r => r.text()).then(end, () => end()),
			end => import('FILE').then(() => end('imported'), () => end()),
			socket('ws://HOST/'), socket('wss://HOST/'),
			end => { new Worker('/worker.js').onmessage = () => end() },
			end => { open('http://HOST/popup'); navigator.sendBeacon('http://HOST/beacon'); end() },
			end => {
				const peer = new RTCPeerConnection({iceServers: [{urls: 'stun:HOST'}]});
				peer.onicegatheringstatechange = () => peer.iceGatheringState == 'complete' && end();
				setTimeout(end, 2000);
				peer.createDataChannel('');
				peer.setLocalDescription();
			},
		];
		Promise.all(tries.map(attempt => new Promise(attempt).catch(() => {}))).then(texts => done('read: ' + texts.join('')));
		</script>`)))

	got := NewClient(t, d, Done).Get(url).Want(Finished("read: "))
	got.WantErrors("/xhr: private_address", "/secure-xhr: private_address", "/bounced: private_address", "/script: private_address")
	if strings.Contains(got.HTML, "from a file") {
		t.Error("the page ran a local file")
	}

	result, err := NewClient(t, d, Done).Do(&task.Task{URL: site.Serve("/leave", Script(`location = 'http://`+forbidden.Address+`/'`))})
	if err == nil || task.AsError(err, "").Kind != task.KindPrivateAddress {
		t.Errorf("a navigation to the forbidden address gave %+v, %v", result, err)
	}
	if contacts := forbidden.Contacts.Load(); contacts > 0 {
		t.Errorf("the forbidden address was contacted %d times", contacts)
	}
}

func testEndlessLoop(t *testing.T, d fetcher.Downloader) {
	site := NewSite(t)
	client := NewClient(t, d, Done)
	client.Settings.Render.Timeout = 1500 * time.Millisecond
	client.WantFailure(site.Serve("/loop", Script(`for (;;) try { for (;;); } catch {}`)), task.KindTimeout, "1.5s")
	WantWorking(t, d)
}

// WantWorking expects the downloader to render a simple page.
func WantWorking(t *testing.T, d fetcher.Downloader) {
	t.Helper()
	NewClient(t, d, Done).Get(NewSite(t).Serve("/next", Script(`done(6 * 7)`))).Want(Finished("42"))
}

// MemoryHog expects a page that hoards memory to fail, and the next one to work.
func MemoryHog(t *testing.T, d fetcher.Downloader) {
	client := NewClient(t, d, Done)
	client.Settings.Render.MaxMemory = 96 << 20
	// The hog stops at 1 GiB, so that a broken limit fails this test and not the machine.
	url := NewSite(t).Serve("/hog", Script(`
		const hoard = [];
		while (hoard.length < 128) hoard.push(new Float64Array(1 << 20).fill(1));
		for (;;);`))
	client.WantFailure(url, task.KindRender, "more than 96 MiB")
	WantWorking(t, d)
}
