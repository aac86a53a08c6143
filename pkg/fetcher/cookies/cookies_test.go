package cookies_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/cookies"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var now = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)

const home = "https://www.shop.co.uk/a/b"

func at(raw string) task.URL {
	u, err := task.ParseURL(raw)
	if err != nil {
		panic(err)
	}
	return u
}

func header(s *cookies.Set, url string, when time.Time) string {
	var pairs []string
	for _, c := range s.For(at(url), when) {
		pairs = append(pairs, c.Name+"="+c.Value)
	}
	return strings.Join(pairs, "; ")
}

func TestScoping(t *testing.T) {
	for _, c := range []struct{ from, lines, to, want string }{
		{home, "k=1", "http://www.shop.co.uk:81/a", "k=1"},
		{home, "k=1", "https://www.shop.co.uk/ab", ""},
		{home, "k=1", "https://x.www.shop.co.uk/a", ""},
		{home, "k=1; Domain=.SHOP.co.uk; Path=/", "https://img.shop.co.uk/", "k=1"},
		{home, "k=1; Domain=shop.co.uk; Path=/", "https://myshop.co.uk/", ""},
		{home, "k=1; Domain=co.uk", home, ""},
		{home, "k=1; Domain=img.shop.co.uk; Path=/", "https://img.shop.co.uk/", ""},
		{"http://1.2.3.4/", "k=1; Domain=3.4", "http://1.2.3.4/", ""},
		{"http://[::1]/", "k=1", "http://[::1]/", "k=1"},
		{home, "k=1; Secure", "http://www.shop.co.uk/a", ""},
		{"http://shop.test/", "k=1; Secure", "https://shop.test/", ""},
		{home, "k=1; Path=/|j=1; Path=/|k=2; Path=/a|k=3; Path=/", home, "k=2; k=3; j=1"},
		{home, "k=1|k=; Max-Age=0", home, ""},
		{home, "k=1|k=; Expires=Thu, 01-Jan-70 00:00:01 GMT", home, ""},
		{home, "k=1; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT", home, "k=1"},
		{home, `k={"a":"é b"}|q="x"`, home, `k={"a":"é b"}; q="x"`},
		{home, "__Host-a=1; Secure|__Host-b=1; Secure; Path=/|__Secure-c=1", home, "__Host-b=1"},
		{home, "k=a\x01b|nameless|=x|big=" + strings.Repeat("x", 5000), home, ""},
	} {
		var s cookies.Set
		s.Apply(at(c.from), strings.Split(c.lines, "|"), now)
		if got := header(&s, c.to, now); got != c.want {
			t.Errorf("%.60q to %s: got %q, want %q", c.lines, c.to, got, c.want)
		}
	}
}

func TestApplyReportsOnlyChangesWorthSaving(t *testing.T) {
	var s cookies.Set
	for _, step := range []struct {
		after time.Duration
		line  string
		want  bool
	}{
		{0, "gone=; Max-Age=0", false}, {0, "k=1; Max-Age=1000", true}, {time.Second, "k=1; Max-Age=1000", false},
		{500 * time.Second, "k=1; Max-Age=1000", true}, {500 * time.Second, "k=2; Max-Age=1000", true},
		{500 * time.Second, "k=2; Max-Age=10; HttpOnly", true},
	} {
		if got := s.Apply(at(home), []string{step.line}, now.Add(step.after)); got != step.want {
			t.Errorf("%+v: got %v", step, got)
		}
	}
	if live := s.For(at(home), now.Add(509*time.Second)); len(live) != 1 || !live[0].HTTPOnly || header(&s, home, now.Add(510*time.Second)) != "" {
		t.Errorf("the cookie should be HttpOnly and last ten seconds: %v", live)
	}
}

func TestOlderCookiesMakeRoom(t *testing.T) {
	for _, value := range []string{"1", strings.Repeat("x", 4000)} {
		var s cookies.Set
		for i := range 300 {
			s.Apply(at(home), []string{fmt.Sprintf("k%d=%s", i, value)}, now)
		}
		saved, _ := s.MarshalBinary()
		if sent := header(&s, home, now); s.Len() > cookies.MaxCookies || len(saved) > cookies.MaxBytes+4096 ||
			strings.Contains(sent, "k100=") || !strings.Contains(sent, "k299=") {
			t.Errorf("%d cookies in %d bytes", s.Len(), len(saved))
		}
	}
}

func TestASavedSetSendsTheSameCookies(t *testing.T) {
	line := rapid.StringMatching(`[a-c]=[a-zé"]{0,4}(; Path=/a?)?(; Domain=shop\.co\.uk)?(; Secure)?(; Max-Age=[0-9])?`)
	rapid.Check(t, func(t *rapid.T) {
		var s, loaded cookies.Set
		s.Apply(at(home), rapid.SliceOf(line).Draw(t, "lines"), now)
		saved, _ := s.MarshalBinary()
		if err := loaded.UnmarshalBinary(saved); err != nil {
			t.Fatal(err)
		}
		for _, url := range []string{home, "http://shop.co.uk/"} {
			if when := now.Add(5 * time.Second); header(&s, url, when) != header(&loaded, url, when) {
				t.Fatalf("%q became %q", header(&s, url, when), header(&loaded, url, when))
			}
		}
		if s.Len() > 0 && (loaded.UnmarshalBinary(saved[:len(saved)-1]) == nil || loaded.UnmarshalBinary([]byte{2}) == nil || loaded.Len() != s.Len()) {
			t.Fatal("a cut set or a later format must be refused, and change nothing")
		}
	})
}

func TestDomain(t *testing.T) {
	for host, want := range map[string]string{
		"www.shop.co.uk": "shop.co.uk", "a.b.example.com.": "example.com", "co.uk": "co.uk", "me.github.io": "me.github.io",
		"localhost": "localhost", "127.0.0.1": "127.0.0.1", "::ffff:1.2.3.4": "::ffff:1.2.3.4", "fe80::a": "fe80::a",
	} {
		if got := cookies.Domain(host); got != want {
			t.Errorf("%s: got %s", host, got)
		}
	}
}

func FuzzSet(f *testing.F) {
	f.Add("k=1; Domain=shop.co.uk; Path=/; Max-Age=5")
	f.Add("\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01k\x00\x01v\x00\x00\x00\x00")
	f.Fuzz(func(t *testing.T, input string) {
		var s, loaded cookies.Set
		if s.UnmarshalBinary([]byte(input)) != nil {
			s.Apply(at(home), []string{input}, now)
		}
		saved, _ := s.MarshalBinary()
		err := loaded.UnmarshalBinary(saved)
		if again, _ := loaded.MarshalBinary(); err != nil || !bytes.Equal(saved, again) || strings.ContainsAny(header(&s, home, now), "\r\n") {
			t.Fatalf("%q: %v", saved, err)
		}
	})
}
