package robots

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const agent = "Fetchpoint/1.0 (+https://example.com/bot)"

func TestGoogleSpecification(t *testing.T) {
	folder := os.Getenv("FETCHPOINT_TESTDATA")
	if folder == "" {
		t.Skip("FETCHPOINT_TESTDATA is not set")
	}
	data, err := os.ReadFile(filepath.Join(folder, "robots-spec", "cases.json"))
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		ID           string
		Body         []byte `json:"robotstxt_b64"`
		Expectations []struct {
			URL, Agent, Type string
			Allowed          bool
		}
	}
	if err := json.Unmarshal(data, &cases); err != nil {
		t.Fatal(err)
	}
	origin := regexp.MustCompile(`^\w+://[^/]*`)
	standard, overruled := 0, 0
	for _, c := range cases {
		for _, e := range c.Expectations {
			if e.Type != "STANDARD" {
				continue
			}
			standard++
			target, want := origin.ReplaceAllString(e.URL, ""), e.Allowed
			// RFC 9309 always allows /robots.txt, and encodes a URL before comparing it.
			if !want && (target == "/robots.txt" || target == "/foo/bar/ツ") {
				want = true
				overruled++
			}
			// Google takes a name with a digit to match no group, not even one that spells it out.
			if want && e.Agent == "AB42bot" && target != "/robots.txt" {
				want = false
				overruled++
			}
			if got := Parse(c.Body, e.Agent).Allows(target); got != want {
				t.Errorf("%s: %s on %s: got %v", c.ID, e.Agent, target, got)
			}
		}
	}
	if standard != 378 || overruled != 8 {
		t.Errorf("%d standard cases, %d overruled; want 378 and 8", standard, overruled)
	}
}

func TestAllows(t *testing.T) {
	const all = "User-agent: *\n"
	for _, c := range []struct {
		body, target string
		want         bool
	}{
		{"\ufeff" + all + "Disallow: /a", "/a", false},
		{all + "# caf\xe9\nDisallow: /caf\xe9", "/caf%e9", false},
		{all + "Disallow: /%7ejoe", "/~joe", false},
		{all + "Disallow: /~joe", "/%7Ejoe", false},
		{all + "Disallow: /\nAllow: /~joe", "/%7ejoe", true},
		{all + "Disallow: /a%2Fb", "/a/b", true},
		{all + "Disallow: /a b", "/a%20b", false},
		{all + "Disallow: /file-%2A.html", "/file-*.html", false},
		{all + "Disallow: /file-%2A.html", "/file-1.html", true},
		{all + "Disallow: /a$b", "/a$b", false},
		{all + "Disallow: /*?q='", "/s?q=%27", false},
		{all + "Disallow: /", "/robots.txt", true},
		{all + "Disallow: /\nUser-agent: FETCHPOINT/2\nDisallow:", "/a", true},
		{"User-agent: Fetch\nUser-agent: Fetchpointer\nDisallow: /", "/a", true},
		{"User-agent: fetchpoint\nCrawl-delay: 1\nSitemap: /s\nUser-agent: other\nDisallow: /", "/a", false},
		{"<html><body>Not found</body></html>", "/a", true},
	} {
		if got := Parse([]byte(c.body), agent).Allows(c.target); got != c.want {
			t.Errorf("%q on %s: got %v", c.body, c.target, got)
		}
	}
	if Parse([]byte("User-agent: shopbot\nDisallow: /"), "Mozilla/5.0 (compatible; ShopBot/2.1)").Allows("/") {
		t.Error("the product token after \"compatible;\" was missed")
	}
	if none := (*Rules)(nil); !none.Allows("/") || none.CrawlDelay() != 0 {
		t.Error("nil rules must allow everything at once")
	}
}

func TestCrawlDelay(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"5": 5 * time.Second, "5s": 5 * time.Second, "10 seconds # please": 10 * time.Second,
		"0,5": 500 * time.Millisecond, ".25": 250 * time.Millisecond, "300ms": 300 * time.Millisecond,
		"2 min": 2 * time.Minute, "-1": 0, "NaN": 0, "": 0, strings.Repeat("9", 400): maxCrawlDelay,
		"1\nUser-agent: other\nCrawl-delay: 60":  time.Second,
		"9\nUser-agent: fetchpoint\nDisallow: /": 0,
	} {
		if got := Parse([]byte("User-agent: *\nCrawl-delay: "+value), agent).CrawlDelay(); got != want {
			t.Errorf("%.50q: got %v, want %v", value, got, want)
		}
	}
}

func TestACutLineIsDropped(t *testing.T) {
	head, kept := "User-agent: *\n#", "\nDisallow: /a\nAllow: /a"
	body := head + strings.Repeat("x", MaxBytes-len(head)-len(kept)) + kept + "/public\n"
	for _, body := range []string{body, body[:MaxBytes]} {
		if Parse([]byte(body), agent).Allows("/a/private") {
			t.Errorf("half an Allow line counted in a body of %d bytes", len(body))
		}
	}
}

func manyWildcards() *Rules {
	body := []byte("User-agent: *\n")
	for i := range 20_000 {
		body = fmt.Appendf(body, "Disallow: /*aab%d\n", i)
	}
	return Parse(body, agent)
}

func TestHostilePatterns(t *testing.T) {
	long := "/" + strings.Repeat("a", 30_000)
	if !Parse([]byte("User-agent: *\nDisallow: /"+strings.Repeat("*a", 5000)+"b$"), agent).Allows(long) {
		t.Error("a pattern that cannot match did")
	}
	if rules := manyWildcards(); !rules.Allows(long[:500]) || rules.Allows(long) {
		t.Error("only a search past maxScan is to be refused")
	}
}

func TestMatchingAgreesWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`/[ab*]{0,6}\$?`).Draw(t, "pattern")
		target := rapid.StringMatching(`/[ab]{0,8}`).Draw(t, "target")
		want := !regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*")).MatchString(target)
		if got := Parse([]byte("User-agent: *\nDisallow: "+pattern), agent).Allows(target); got != want {
			t.Fatalf("got %v", got)
		}
	})
}

func TestDamagedStoredRules(t *testing.T) {
	for _, data := range []string{"", "\x02\x00", "\x01", "\x01\x00D/a\n\nD/b", "\x01\x00X/a"} {
		if new(Rules).UnmarshalBinary([]byte(data)) == nil {
			t.Errorf("%q was accepted", data)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("User-agent: *\nDisallow: /*a$\nAllow: /%7e\xff\nCrawl-delay: 1.5"), "/~a")
	f.Add([]byte{}, "")
	f.Fuzz(func(t *testing.T, body []byte, target string) {
		rules, stored := Parse(body, agent), new(Rules)
		data, _ := rules.MarshalBinary()
		if err := stored.UnmarshalBinary(data); err != nil || *stored != *rules || stored.Allows(target) != rules.Allows(target) {
			t.Fatalf("%+v came back as %+v, %v", rules, stored, err)
		}
	})
}

func BenchmarkHostile(b *testing.B) {
	rules, target := manyWildcards(), "/"+strings.Repeat("a", 30_000)
	for b.Loop() {
		rules.Allows(target)
	}
}
