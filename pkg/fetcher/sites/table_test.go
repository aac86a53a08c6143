package sites_test

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func secrets(name string) (string, bool) {
	value, ok := map[string]string{"FETCHPOINT_SECRET_A": "s3 cr&t", "FETCHPOINT_SECRET_B": "two\nlines", "FETCHPOINT_SECRET_P": "pr0xy"}[name]
	return value, ok
}

func newTable(t *testing.T, text string, previous *sites.Table) *sites.Table {
	t.Helper()
	return sites.NewTable(fetcher.DefaultSettings(), parse(t, text), previous, secrets)
}

func settingsOf(t *testing.T, table *sites.Table, site string) *fetcher.Settings {
	t.Helper()
	s, err := table.For(site)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestNarrowerLayersWinFieldByField(t *testing.T) {
	table := newTable(t, `
defaults: {delay: 1s, headers: {Accept: a, From: us}, timeouts: {connect: 1s}}
sites:
  "*.example": {delay: 2s, concurrency: 2, retry: {statuses: [500, 501]}}
  "*.shop.example": {delay: 3s, timeouts: {total: 3s}}
  eu.shop.example: {delay: 4s, headers: {accept: b}, retry: {statuses: []}}
`, nil)
	for site, want := range map[string]time.Duration{
		"other.test": 1, "example": 1, "shop.example": 2, "workshop.example": 2, "a.eu.shop.example": 3, "eu.shop.example": 4,
	} {
		if got := settingsOf(t, table, site).Delay; got != want*time.Second {
			t.Errorf("%s has delay %v", site, got)
		}
	}
	want := fetcher.DefaultSettings()
	want.Delay, want.Concurrency, want.Retry.Statuses = 4*time.Second, 2, nil
	want.Timeouts.Connect, want.Timeouts.Total = time.Second, 3*time.Second
	want.Headers = map[string]string{"Accept": "b", "From": "us"}
	if got := settingsOf(t, table, "eu.shop.example"); !reflect.DeepEqual(*got, want) {
		t.Errorf("got %+v", *got)
	}
	if got := settingsOf(t, table, "other.test").Headers["Accept"]; got != "a" {
		t.Errorf("a site's header leaked into the defaults: %q", got)
	}
	if n := testing.AllocsPerRun(10, func() { _, _ = table.For("a.b.c.shop.example") }); n != 0 {
		t.Errorf("For allocates %v times", n)
	}
}

func TestPointerChangesExactlyWithTheSettings(t *testing.T) {
	choices := parse(t, `sites:
  a: {delay: 1s}
  b: {delay: 200ms}
  c: {budget: x}
  d: {budget: x, delay: 2s}
  e: {cookies: {id: "${FETCHPOINT_SECRET_P}"}}
  f: {plugins: [download, ban: {status: 403}]}
  g: {plugins: [download, ban: {status: 402}]}`)
	stack := rapid.MapOf(rapid.SampledFrom([]string{"*", "*.c", "*.b.c", "a.b.c", "b.c"}),
		rapid.Map(rapid.SampledFrom(strings.Split("abcdefg", "")), func(name string) sites.Layer { return choices[name] }))
	rapid.Check(t, func(t *rapid.T) {
		first := sites.NewTable(fetcher.DefaultSettings(), stack.Draw(t, "first"), nil, secrets)
		second := sites.NewTable(fetcher.DefaultSettings(), stack.Draw(t, "second"), first, secrets)
		for _, site := range []string{"a.b.c", "z.b.c", "b.c", "z"} {
			before, _ := first.For(site)
			after, _ := second.For(site)
			if equal := reflect.DeepEqual(*before, *after); equal != (before == after) {
				t.Fatalf("%s: equal settings %v, same pointer %v", site, equal, before == after)
			}
		}
	})
}

func TestBudgetTakesTheStrictestPoliteness(t *testing.T) {
	table := newTable(t, `sites:
  "*.blog.example": {budget: blogs, delay: 1s, concurrency: 8, rate: 600/1m}
  cdn.example: {budget: blogs, delay: 0s, concurrency: 3, rate: 5/1s, robots: ignore}
  own.blog.example: {budget: ""}`, nil)
	for _, site := range []string{"a.blog.example", "cdn.example"} {
		s := settingsOf(t, table, site)
		if s.Delay != time.Second || s.Concurrency != 3 || s.Rate != (fetcher.Rate{Requests: 5, Per: time.Second}) {
			t.Errorf("%s: %v, %d, %v", site, s.Delay, s.Concurrency, s.Rate)
		}
	}
	if settingsOf(t, table, "own.blog.example").Concurrency != 8 || settingsOf(t, table, "a.blog.example").Robots != fetcher.ObeyRobots {
		t.Error("a budget changed more than its members' pace")
	}
}

const withSecrets = `sites:
  shop.example:
    headers: {Authorization: "Bearer ${FETCHPOINT_SECRET_A}", X-Key: hunter2-header, Accept: text/html}
    cookies: {id: hunter2-cookie}
    tls: {cert: cert.pem, key: hunter2-key}
    proxy: {urls: ["http://u:${FETCHPOINT_SECRET_P}@one:1", "http://u:hunter2-proxy@two:2"]}
    plugins:
      - login:
          url: https://shop.example/login?key=hunter2-query
          form: {user: hunter2-user, pw: "${FETCHPOINT_SECRET_A}"}
          logged_out: {body: Sign in}
      - remote: {name: signer, options: {api_token: hunter2-token}}
      - download
`

func TestSecretsAreFilledInAndScrubbed(t *testing.T) {
	table := newTable(t, withSecrets, nil)
	s := settingsOf(t, table, "shop.example")
	options, _ := s.Plugins[0].Options.MarshalJSON()
	if s.Headers["Authorization"] != "Bearer s3 cr&t" || s.Proxy.URLs[0] != "http://u:pr0xy@one:1" || !strings.Contains(string(options), `"pw":"s3 cr`) {
		t.Errorf("got %v %v %s", s.Headers, s.Proxy.URLs, options)
	}
	got := table.Scrub("s3 cr&t, s3+cr%26t, pr0xy, hunter2-proxy, hunter2-cookie at shop.example as text/html")
	if want := strings.Repeat("[redacted], ", 4) + "[redacted] at shop.example as text/html"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestBrokenSettingsFailTheirOwnSitesAlone(t *testing.T) {
	stored := parse(t, `sites:
  "*.unset.example": {proxy: {urls: "${FETCHPOINT_SECRET_NONE}"}}
  direct.unset.example: {proxy: {urls: []}}
  split.example: {headers: {X-Key: "${FETCHPOINT_SECRET_B}"}}
  a.garbled.example: {}`)
	stored["*.garbled.example"] = sites.Layer("\x00")
	stored["newer.example"] = sites.Layer("v: 2\nsettings: {}")
	stored["zero.example"] = sites.Layer("v: 1\nsettings: {concurrency: 0}")
	table := sites.NewTable(fetcher.DefaultSettings(), stored, nil, secrets)
	for site, want := range map[string]string{
		"a.unset.example": "FETCHPOINT_SECRET_NONE", "split.example": "line break", "a.garbled.example": "*.garbled.example",
		"newer.example": "version 2", "zero.example": "concurrency",
	} {
		if _, err := table.For(site); err == nil || task.AsError(err, "").Kind != task.KindSettings || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", site, err)
		}
	}
	settingsOf(t, table, "direct.unset.example")
	settingsOf(t, table, "other.example")
}

func TestNothingPrintedHoldsACredential(t *testing.T) {
	stored := parse(t, withSecrets)
	one, err := newTable(t, withSecrets, nil).Show("https://Shop.example/cart")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{one, sites.Show(stored), sites.Diff(nil, stored), sites.Diff(stored, nil)} {
		if strings.Contains(text, "hunter2") || strings.Contains(text, "cr&t") || strings.Contains(text, "pr0xy") {
			t.Errorf("a secret shows in\n%s", text)
		}
		for _, want := range []string{"Bearer ${FETCHPOINT_SECRET_A}", "text/html", "@two:2", "Sign in", "signer"} {
			if !strings.Contains(text, want) {
				t.Errorf("%q is missing from\n%s", want, text)
			}
		}
	}
}

func TestWhatIsShownCanBeApplied(t *testing.T) {
	stored := parse(t, clean+`  "*.b.example": {accept_status: [2xx, 404], rate: 10/1m, max_size: 1GB}`)
	if again := parse(t, sites.Show(stored)); !reflect.DeepEqual(again, stored) {
		t.Errorf("got %s", again)
	}
	table := sites.NewTable(fetcher.DefaultSettings(), stored, nil, nil)
	all, _ := table.Show("a.b.example")
	again := newTable(t, "defaults:\n  "+strings.ReplaceAll(all, "\n", "\n  "), nil)
	if shown, _ := again.Show("any.test"); shown != all || !strings.Contains(all, "max_size: 1GB\n") {
		t.Errorf("got\n%s\nfrom\n%s", shown, all)
	}
}

func TestDiff(t *testing.T) {
	before := parse(t, clean+"    cookies: {id: old}\n  gone.example: {binary: true}")
	after := maps.Clone(before)
	delete(after, "gone.example")
	maps.Copy(after, parse(t, `sites: {shop.example: {concurrency: 3, retry: {statuses: 500}, cookies: {id: new}}, new.example: {accept_status: [200, 404]}}`))
	want := `- gone.example
    - binary: true
+ new.example
    + accept_status: [200, 404]
~ shop.example
    ~ concurrency: 2 -> 3
    ~ cookies.id: '[redacted]' -> '[redacted]'
    - headers.Accept-Language: de
`
	if got := sites.Diff(before, after); got != want {
		t.Errorf("got\n%s", got)
	}
	if got := sites.Diff(before, before); got != "" {
		t.Errorf("got\n%s", got)
	}
}

func BenchmarkTenThousandSites(b *testing.B) {
	text := []byte("sites:\n")
	for i := range 10_000 {
		text = fmt.Appendf(text, "  host%d.example: {delay: %dms}\n", i, i)
	}
	var file *sites.File
	b.Run("Parse", func(b *testing.B) {
		for b.Loop() {
			file, _ = sites.Parse("f", text, known)
		}
	})
	b.Run("NewTable", func(b *testing.B) {
		for b.Loop() {
			sites.NewTable(fetcher.DefaultSettings(), file.Layers, nil, nil)
		}
	})
}

func TestAGiveUpThatIsWrittenDownIsFixed(t *testing.T) {
	table := newTable(t, `sites: {"*.example": {give_up: {unreachable: 10m}}, a.example: {give_up: {throttled: 1h}}}`, nil)
	for site, want := range map[string][2]bool{"other.test": {}, "b.example": {true, false}, "a.example": {true, true}} {
		if got := settingsOf(t, table, site).GiveUp; [2]bool{got.UnreachableFixed, got.ThrottledFixed} != want {
			t.Errorf("%s: %+v", site, got)
		}
	}
}
