package task

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWHATWGConformance(t *testing.T) {
	folder := os.Getenv("FETCHPOINT_TESTDATA")
	if folder == "" {
		t.Skip("FETCHPOINT_TESTDATA is not set")
	}
	data, err := os.ReadFile(filepath.Join(folder, "urls", "urltestdata.json"))
	if err != nil {
		t.Fatal(err)
	}
	var entries []json.RawMessage
	if err := json.Unmarshal(data, &entries); err != nil {
		t.Fatal(err)
	}
	scheme := regexp.MustCompile(`^[\x00- ]*([a-zA-Z][a-zA-Z0-9+.-]*:)`)
	passed, total := 0, 0
	for _, entry := range entries {
		var c struct {
			Input, Base, Href, Protocol, Username, Password string
			Failure                                         bool
		}
		if json.Unmarshal(entry, &c) != nil {
			continue // a comment
		}
		for _, text := range []string{c.Input, c.Base} {
			if found := scheme.FindStringSubmatch(text); c.Protocol == "" && found != nil {
				c.Protocol = strings.ToLower(found[1])
			}
		}
		if c.Protocol != "http:" && c.Protocol != "https:" {
			continue
		}
		got, err := ParseURL(c.Input)
		if base, baseErr := ParseURL(c.Base); baseErr == nil {
			got, err = base.Resolve(c.Input)
		}
		want, _, _ := strings.Cut(c.Href, "#")
		if c.Username != "" || c.Password != "" {
			want = c.Protocol + "//" + want[strings.IndexByte(want, '@')+1:]
		}
		total++
		if c.Failure && err != nil || err == nil && got.String() == want && got.User == c.Username && got.Password == c.Password {
			passed++
		} else {
			t.Logf("%q against %q: got %q, %v; want %q", c.Input, c.Base, got, err, want)
		}
	}
	// Three cases fail on purpose: a link does not inherit its page's credentials.
	if t.Logf("%d of %d", passed, total); total != 442 || passed < 435 {
		t.Error("want at least 435 of 442")
	}
}

func TestParseURL(t *testing.T) {
	for raw, want := range map[string][3]string{
		"https://example.com":             {"https://example.com/", "example.com", "example.com:443"},
		"HTTP://Example.COM.:80/a/../b#c": {"http://example.com./b", "example.com", "example.com.:80"},
		"http://bücher.example/ä b?":      {"http://xn--bcher-kva.example/%C3%A4%20b?", "xn--bcher-kva.example", "xn--bcher-kva.example:80"},
		"http://u:p@[::1]:8080/":          {"http://[::1]:8080/", "::1", "[::1]:8080"},
		"http://A.-1/":                    {"http://a.-1/", "a.-1", "a.-1:80"},
		"http://0x7f.1/#a/b":              {"http://127.0.0.1/", "127.0.0.1", "127.0.0.1:80"},
	} {
		u, err := ParseURL(raw)
		if got := [3]string{u.String(), u.Site(), u.Address()}; err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", raw, got, err, want)
		}
	}
	for _, raw := range []string{
		"", "example.com", "ftp://example.com/", "http://", "http://a b/", "http://a:99999/",
		"http://" + strings.Repeat("@", 3000) + "a", " ht\ttp:\\\n/u:" + strings.Repeat("p", 3000) + "@a",
		"http://a/" + strings.Repeat("x", MaxURLBytes), "http://" + strings.Repeat("x", 300) + "/",
	} {
		if u, err := ParseURL(raw); err == nil {
			t.Errorf("%.40q was accepted as %.40q", raw, u)
		}
	}
}

func TestALongPathMayHoldAnAt(t *testing.T) {
	if _, err := ParseURL("http://u@a/" + strings.Repeat("é", 3000) + "@b"); err != nil {
		t.Error(err)
	}
}

func checkShortcut(t interface{ Fatalf(string, ...any) }, raw string) {
	quick, ok := splitCanonical(raw)
	if slow, err := parseAgainst("", raw); ok && (err != nil || slow != quick) {
		t.Fatalf("%q: the shortcut gives %#v, the parser %#v, %v", raw, quick, slow, err)
	}
}

func TestShortcutAgreesWithTheParser(t *testing.T) {
	pieces := rapid.SampledFrom(strings.Fields(`a b 0 1 0x 255 127.0.0.1 . .. / / / : 80 443 8080 - xn-- % %2e %2E %20 ? # @ [ ] ' \ A _ | é`))
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			start := rapid.SampledFrom([]string{"http://", "https://a.b", "http://a.b/"}).Draw(t, "start")
			checkShortcut(t, start+strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "rest"), ""))
		}
	})
}

func FuzzParseURL(f *testing.F) {
	for _, seed := range []string{"https://a.example/b?c=[d]#e", "http://1.2.3.4:81", "http://u:p@é.example/%2e/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		checkShortcut(t, raw)
		if u, err := ParseURL(raw); err == nil && strings.ContainsAny(u.String(), " \r\n\t\x00") {
			t.Fatalf("%q gives %q, which would break a request line", raw, u)
		}
		WithoutCredentials(raw)
	})
}

func TestWithoutCredentials(t *testing.T) {
	for raw, want := range map[string]string{
		"https://u:secret@example.com/a":  "https://example.com/a",
		"https://u:se/cret@example.com/a": "https://example.com/a",
		"socks5://u:secret@proxy:1080":    "socks5://proxy:1080",
		"https://example.com/@name":       "https://example.com/@name",
	} {
		if got := WithoutCredentials(raw); got != want {
			t.Errorf("%s: got %s", raw, got)
		}
	}
}

func TestAnySiteIsSafeInASubject(t *testing.T) {
	if got := DefaultNamespace.TaskSubject("prices", "shop.example"); got != "fetchpoint.tasks.prices.shop.example" {
		t.Error(got)
	}
	safe := regexp.MustCompile(`^[\w=-]+(\.[\w=-]+)*$`)
	rapid.Check(t, func(t *rapid.T) {
		site := rapid.StringMatching(`[a.=*> :é0-9A-F]{1,12}`).Draw(t, "site")
		subject := DefaultNamespace.TaskSubject("job", site)
		if job, back := DefaultNamespace.SplitTaskSubject(subject); !safe.MatchString(subject) || job != "job" || back != site {
			t.Fatalf("%q gives %q and then %q", site, subject, back)
		}
	})
}

func TestUpgradesTo(t *testing.T) {
	for _, c := range []struct {
		from, to string
		want     bool
	}{
		{"http://a.test/x", "https://a.test/y", true},
		{"http://a.test:80/", "https://A.test:443/", true},
		{"http://a.test/", "https://www.a.test/", false},
		{"http://a.test:8080/", "https://a.test/", false},
		{"http://a.test/", "https://a.test:8443/", false},
		{"https://a.test/", "http://a.test/", false},
		{"https://a.test/", "https://a.test/", false},
		{"http://a.test/", "http://a.test/", false},
	} {
		from, fromErr := ParseURL(c.from)
		to, toErr := ParseURL(c.to)
		if fromErr != nil || toErr != nil {
			t.Fatal(fromErr, toErr)
		}
		if got := from.UpgradesTo(to); got != c.want {
			t.Errorf("%s to %s: got %v, want %v", c.from, c.to, got, c.want)
		}
	}
}
