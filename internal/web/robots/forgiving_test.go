package robots

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func TestWhomAGroupIsFor(t *testing.T) {
	type reach int
	const (
		other reach = iota // the group is ignored
		maybe              // it forbids, but opens nothing
		named              // it replaces the group for everyone
	)
	const shop = "Shop24Bot/1.0 (+https://example.com/bot)"
	for _, c := range []struct {
		agent, line string
		want        reach
	}{
		{shop, "Shop24Bot", named},
		{shop, "shop24bot/2.1", named},
		{shop, "Shop24Bot v2", named},
		{shop, "Shop24Bot*", named},
		{shop, "Shop24Bot.", named},
		{shop, `"Shop24Bot"`, named},
		{shop, "Googlebot, Shop24Bot", named},
		{shop, "Googlebot;Shop24Bot/1|Bingbot", named},
		{shop, shop, named},
		{shop, "Mozilla/5.0 (compatible; Shop24Bot/1.0; +https://example.com)", named},
		{"360Spider", "360spider", named},
		{"archive.org_bot/3", "archive.org_bot", named},
		{"Bücherwurm/1", "BÜCHERWURM", named},
		{"Mozilla/5.0 (Compatible; MJ12bot/v1.4)", "MJ12bot", named},

		{shop, "Googlebot Shop24Bot", maybe},
		{shop, "Shop24Bot2", maybe},
		{shop, "Shop24Bot-1.0", maybe},
		{shop, "Shop24Bot.com", maybe},
		{shop, "Shop*", maybe},
		{shop, "*bot*", maybe},
		{"ShopBot-1.0", "ShopBot", maybe},
		{"Shop/1", "Shop24Bot", maybe},
		{"Spider/1", "Sogou web spider", maybe},
		{"Mozilla/5.0 (X11; Linux) Chrome/120.0 ShopBot/1", "ShopBot", maybe},

		{shop, "Shop", other},
		{shop, "Shop25Bot", other},
		{shop, "Shop24Bot-Images", other},
		{shop, "MyShop24Bot", other},
		{shop, "bot", other},
		{shop, "Google*", other},
		{shop, "", other},
		{"Bot2/1", "Bot24", other},
		{"", "/", other},
	} {
		rules := Parse([]byte("User-agent: *\nDisallow: /all\n\nUser-agent: "+c.line+"\nCrawl-delay: 2\nAllow: /all/\nDisallow: /own"), c.agent)
		forbids, opens, delays := !rules.Allows("/own"), rules.Allows("/all/a"), rules.CrawlDelay() == 2*time.Second
		if forbids != (c.want != other) || delays != forbids || opens != (c.want == named) {
			t.Errorf("%q for %q: forbids %v, opens %v, delays %v", c.line, c.agent, forbids, opens, delays)
		}
	}
}

func TestAGroupThatMayBeOursOverridesAnAllowForEveryone(t *testing.T) {
	const unsure = "User-agent: Googlebot Fetchpoint\nDisallow: /\nAllow: /shop\n"
	if Parse([]byte(unsure+"User-agent: *\nDisallow: /\nAllow: /news"), agent).Allows("/news") {
		t.Error("a longer Allow for everyone won")
	}
	if alone := Parse([]byte(unsure), agent); !alone.Allows("/shop") || alone.Allows("/news") {
		t.Error("by itself, the group must apply as it is written")
	}
}

func TestWaysToWriteAndSaveOneFile(t *testing.T) {
	const plain = "User-agent: *\r\nDisallow: /a\r\nAllow: /a/open\r\n"
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, mark).NewEncoder().String(plain)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, body := range map[string]string{
		"UTF-16LE":          utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":          utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16, no mark":   utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"two marks":         "\ufeff\ufeff" + plain,
		"a re-encoded mark": "ï»¿" + plain,
		"joined files":      "User-agent: other\nDisallow: /b\n\ufeff" + plain,
		"Unicode line ends": strings.ReplaceAll(plain, "\r\n", "\u2028"),
		"escaped line ends": strings.ReplaceAll(plain, "\r\n", `\r\n`) + "\n",
		"one line":          strings.ReplaceAll(plain, "\r\n", " "),
		"no-break spaces":   strings.NewReplacer(" ", "\u00a0", "\r", "\u200b").Replace(plain),
		"Latin-1 spaces":    strings.NewReplacer(" ", "\xa0", "\r", "\xa0").Replace(plain),
		"tabs for colons":   strings.ReplaceAll(plain, ": ", "\t"),
		"equals signs":      strings.ReplaceAll(plain, ":", " ="),
		"wide colons":       strings.ReplaceAll(plain, ": ", "："),
		"other keys":        "USER_AGENTS: *\nDis-allow:: /a\nAllowed: /a/open\x1a",
		"a dash and a typo": "User–Agent *\nDiasllow/a\nallow /a/open",
		"quotes":            "User-agent: \"*\"\nDisallow: “/a”\nAllow: '/a/open'",
		"a star in a list":  "User-agent: other, *\nDisallow: /a\nAllow: /a/open",
		"no slashes":        "User-agent: *\nDisallow: a\nAllow: a/open",
		"prose":             "User-agent: *\nAllow: /a/open\nUser agent rules go on\nUser-agents must not go here\nDisallow: /a",
		"pre":               "<!doctype html><html><body><pre>" + strings.TrimSpace(plain) + "</pre></body></html>",
		"break tags":        strings.ReplaceAll(plain, "\r\n", "<BR/>"),
		"paragraphs":        "<p><b>User-agent:</b>&nbsp;*</p><p>Disallow:&#32;/a<!-- Allow: /a --></p><p>Allow: <a href=x>/a/open</a></p>",
		"a PHP warning":     "<br />\n<b>Warning</b>: in line 3<br />User-agent: *\nDisallow: /x<script\nDisallow: /a\nAllow: /a/open",
		"rich text":         "{\\rtf1\\ansi{\\fonttbl\\f0 Helvetica;}\n\\f0\\fs24 \\cf0 User-agent: *\\\nDisallow: /a\\par\nAllow: /a/open}",
	} {
		rules := Parse([]byte(body), agent)
		if got := [...]bool{rules.Allows("/a/1"), rules.Allows("/a/open"), rules.Allows("/b")}; got != [...]bool{false, true, true} {
			t.Errorf("%s: /a/1, /a/open and /b are allowed: %v, by the rules %q", name, got, rules.lines)
		}
	}
}

func TestWhatADisallowMeans(t *testing.T) {
	for value, c := range map[string]struct{ forbidden, allowed string }{
		"https://example.com/a?b": {"/a?b", "/a"},
		"www.example.com/a":       {"/a", "/b"},
		"./a":                     {"/a", "/b/a"},
		`\a\b`:                    {"/a/b", "/a"},
		".pdf$":                   {"/a/b.pdf", "/a.pdfs"},
		"?sort=":                  {"/a?sort=1", "/a"},
		"/a /b":                   {"/a /b", "/c"},
		"/a, /b,/c":               {"/a /b /c", "/d"},
		"/a // old":               {"/a", "/b"},
		"/a /* old */":            {"/a", "/b"},
		"/my files":               {"/my%20files", "/my"},
		"/*,/":                    {"/a,/", "/a"},
		"/*;":                     {"/a;b", "/a"},
		"/*<br>":                  {"/a%3Cbr%3E", "/a"},
		"/à":                      {"/%C3%A0", "/%C3%A9"},
		"$":                       {"", "/"},
		`""`:                      {"", "/"},
	} {
		rules := Parse([]byte("User-agent: *\nDisallow: "+value), agent)
		for target := range strings.FieldsSeq(c.forbidden) {
			if rules.Allows(target) {
				t.Errorf("%q allows %s", value, target)
			}
		}
		if !rules.Allows(c.allowed) {
			t.Errorf("%q forbids %s", value, c.allowed)
		}
	}
}

func TestDoubtOpensNothing(t *testing.T) {
	for _, line := range []string{
		"Allow: https://cdn.example.com/", "Allow: /b /a", "Allow-Origin: *", "Allowance: /a", "Allow: $", `Allow: ""`,
		"# Allow: /a", "Never write Allow: /a", "<!-- Allow: /a -->", "Disallow: /b # Allow: /a",
	} {
		if Parse([]byte("User-agent: *\nDisallow: /\n"+line), agent).Allows("/a") {
			t.Errorf("%q opened /a", line)
		}
	}
	if Parse([]byte("<pre>\nUser-agent: *\nDisallow: /?a&copy=1"), agent).Allows("/?a&copy=1") {
		t.Error("a parameter was taken for an entity")
	}
}

func BenchmarkParse(b *testing.B) {
	for name, piece := range map[string]string{
		"rules": "Disallow: /some/path/*.html\n", "html": `<li class="a"><a href="/b">c &amp; d</a></li>`,
		"blanks": " ", "keys": "user agent ", "one line": "allow: /a ", "names": "User-agent: a, b/1, c d\n",
	} {
		body := []byte(strings.TrimLeft(piece, " ") + "\nUser-agent: *\nDisallow: /" + strings.Repeat(piece, (MaxBytes-200)/len(piece)) + "x")
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				Parse(body, agent)
			}
		})
	}
}
