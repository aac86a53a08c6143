package sites_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/guard"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// load reads an example, with loopback in place of its host.
func load(t *testing.T, name, host string) *fetcher.Settings {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	file, err := sites.Parse(name, []byte(strings.ReplaceAll(string(text), host, "127.0.0.1")), sites.Known{Plugins: plugins.NewRegistry()})
	if err != nil {
		t.Fatal(err)
	}
	settings, err := sites.NewTable(fetcher.DefaultSettings(), file.Layers, nil, os.LookupEnv).For("127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func fetch(t *testing.T, settings *fetcher.Settings, handler http.HandlerFunc) (*task.FetchResult, string) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	local, err := guard.New([]string{guard.Loopback})
	if err != nil {
		t.Fatal(err)
	}
	result, err := httpfetch.Fetch(context.Background(), httpfetch.Config{Guard: local}, settings, &task.Task{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	defer result.Close()
	text, err := result.Page.Text()
	if err != nil {
		t.Fatal(err)
	}
	return result, text
}

// echo answers with a greeting, and then the values of some request headers.
func echo(status int, contentType, greeting string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		fmt.Fprint(w, greeting)
		for _, name := range headers {
			fmt.Fprint(w, "|", r.Header.Get(name))
		}
	}
}

func TestSpidermanSite(t *testing.T) {
	settings := load(t, "spiderman.yaml", "news.example")
	if settings.Delay != 1500*time.Millisecond || settings.Concurrency != 2 {
		t.Errorf("the pace is %v with %d tokens", settings.Delay, settings.Concurrency)
	}
	result, text := fetch(t, settings, echo(http.StatusNotFound, "text/html", "\xc4\xe3\xba\xc3", "User-Agent", "Referer", "Cookie"))
	if result.Outcome != task.OK || text != "你好|NewsBot/2|http://127.0.0.1/|edition=cn" {
		t.Errorf("got %s: %s", result.Outcome, text)
	}
	result, _ = fetch(t, settings, http.RedirectHandler("/moved", http.StatusFound).ServeHTTP)
	if result.Outcome != task.HTTPError || !strings.HasSuffix(result.MovedTo, "/moved") {
		t.Errorf("got %s, moved to %q", result.Outcome, result.MovedTo)
	}
	for _, u := range []task.URL{{Scheme: "https", Host: "127.0.0.1"}, {Scheme: "http", Host: "other.example"}} {
		if settings.Permits(u) == nil {
			t.Errorf("%s is allowed", u)
		}
	}
}

func TestWebMagicSite(t *testing.T) {
	t.Setenv("FETCHPOINT_SECRET_SHOP_TOKEN", "t0ken")
	settings := load(t, "webmagic.yaml", "shop.example")
	if settings.Delay != time.Second || settings.Retry.Attempts != 4 || settings.Timeouts.Idle != 5*time.Second {
		t.Errorf("got %+v", settings)
	}
	result, text := fetch(t, settings,
		echo(http.StatusGone, "text/html; charset=iso-8859-1", "\x93\xfa\x96\x7b", "User-Agent", "Authorization", "Cookie", "Accept-Encoding"))
	if result.Outcome != task.OK || text != "日本|ShopBot/1|Bearer t0ken|currency=JPY|identity" {
		t.Errorf("got %s: %s", result.Outcome, text)
	}
	if result, _ = fetch(t, settings, echo(http.StatusCreated, "text/html", "")); result.Outcome != task.HTTPError {
		t.Errorf("an unlisted status is %s", result.Outcome)
	}
}
