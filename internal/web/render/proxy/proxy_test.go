package proxy_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/internal/web/render/proxy"
	"github.com/fetchpoint/fetchpoint/internal/web/render/rendertest"
)

// visitor is an engine that plays the browser, and a stranger, by hand.
type visitor struct {
	t    *testing.T
	site *rendertest.Site
}

func (visitor) Usable() bool { return true }
func (visitor) Close()       {}

func (e visitor) Render(ctx context.Context, v *render.Visit) (render.Snapshot, error) {
	p, err := proxy.Listen("127.0.0.1:0")
	if err != nil {
		return render.Snapshot{}, err
	}
	defer p.Close()
	entry, err := p.Show(ctx, v)
	const browser, stranger = "127.0.0.1", "127.0.0.2"
	part := e.site.URL + "/part.txt"
	secret := p.URL(p.Addr().Port)
	for _, step := range []struct {
		name, proxy, from, url, header, value string
		want                                  int
	}{
		{"before the entry", secret, browser, part, "Upgrade-Insecure-Requests", "1", 0},
		{"the entry", secret, browser, entry, "Upgrade-Insecure-Requests", "1", http.StatusFound},
		{"the document", secret, browser, v.Address(), "Upgrade-Insecure-Requests", "1", http.StatusOK},
		{"a stranger", secret, stranger, part, "Sec-Fetch-Site", "same-origin", 0},
		{"another user of the browser's machine", "https://guess.proxy.invalid", browser, part, "Sec-Fetch-Site", "same-origin", 0},
		{"the browser's own request", secret, browser, part, "Sec-Fetch-Site", "none", 0},
		{"a prefetch", secret, browser, part, "Sec-Purpose", "prefetch", 0},
		{"the page's request", secret, browser, part, "Sec-Fetch-Site", "same-origin", http.StatusOK},
	} {
		transport := &http.Transport{
			Proxy: func(*http.Request) (*url.URL, error) { return url.Parse(step.proxy) }, DisableKeepAlives: true,
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
			DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
				return (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(step.from)}}).DialContext(ctx, network, p.Addr().String())
			},
		}
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, step.url, nil)
		request.Header = http.Header{"Accept": {"*/*"}, step.header: {step.value}}
		status := 0
		if response, err := transport.RoundTrip(request); err == nil {
			status = response.StatusCode
			response.Body.Close()
		}
		if status != step.want {
			e.t.Errorf("%s: got status %d, want %d", step.name, status, step.want)
		}
	}
	return render.Snapshot{}, err
}

func TestServesOnlyThePageOfItsOwnBrowser(t *testing.T) {
	site := rendertest.NewSite(t)
	site.Serve("/part.txt", "part")
	d := render.New(render.Config{
		HTTP: rendertest.HTTP(t), Capacity: 1,
		Start: func(context.Context, int) (render.Engine, error) { return visitor{t, site}, nil },
	})
	defer d.Close()
	rendertest.NewClient(t, d, "").Get(site.Serve("/page", "<p>"))
	site.Request(t, "/page")
	site.Request(t, "/part.txt")
}
