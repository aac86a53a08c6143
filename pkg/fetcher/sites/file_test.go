package sites_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
)

var known = sites.Known{Downloaders: []string{fetcher.HTTP, fetcher.Browser}, Plugins: plugins.NewRegistry()}

type layers = map[string]sites.Layer

func parse(t *testing.T, text string) layers {
	t.Helper()
	file, err := sites.Parse("sites.yaml", []byte(text), known)
	if err != nil {
		t.Fatal(err)
	}
	return file.Layers
}

const clean = `defaults:
  delay: 1s
sites:
  shop.example:
    concurrency: 2
    headers:
      Accept-Language: de
    retry:
      statuses: [500]
`

func TestLayerFormat(t *testing.T) {
	want := layers{
		"*": sites.Layer("v: 1\nsettings:\n  delay: 1s\n"),
		"shop.example": sites.Layer("v: 1\nsettings:\n  concurrency: 2\n  headers:\n    Accept-Language: de\n" +
			"  retry:\n    statuses:\n      - 500\n"),
	}
	if got := parse(t, clean); !reflect.DeepEqual(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestSpellingsMakeTheSameLayers(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"bom":       "\ufeff" + clean,
		"utf-16":    wide,
		"crlf":      strings.ReplaceAll(clean, "\n", "\r\n"),
		"comments":  "# ours\n---\n" + strings.ReplaceAll(clean, "\n", "  # note\n\n") + "---\n",
		"documents": strings.Replace(clean, "sites:", "---\nsites:", 1),
		"json":      `{"sites": {"SHOP.example.": {"retry": {"statuses": 500}, "headers": {"accept-language": "de"}, "concurrency": "2"}}, "defaults": {"delay": "1000ms"}}`,
		"anchors":   "x-two: &two {concurrency: 2, retry: {attempts: 9}}\n" + strings.Replace(clean, "concurrency: 2", "<<: *two", 1),
	} {
		if got := parse(t, text); !reflect.DeepEqual(got, parse(t, clean)) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestErrorsGiveFileLineAndCause(t *testing.T) {
	const site = "sites:\n  a.example:\n    delay: 1s\n    "
	for text, want := range map[string]string{
		site + "dealy: 1s":                                                 `4: a.example: unknown key "dealy": did you mean delay?`,
		site + "delay: 2s":                                                 `4: a.example: "delay" is already set on line 3`,
		site + "timeouts:\n      total: 30":                                `5: a.example: timeouts.total: "30" is not a duration`,
		site + "timeouts:\n      total: 0s":                                `5: a.example: timeouts.total: must be at least 1ms`,
		site + "concurrency: 0":                                            `4: a.example: concurrency: must be at least 1`,
		site + "robots: false":                                             `4: a.example: robots: unknown value "false": the choices are obey, ignore`,
		site + "downloader: chrome":                                        `4: a.example: downloader: unknown downloader "chrome"`,
		site + "charset: klingon":                                          `4: a.example: charset: unknown charset`,
		site + "retry: {kinds: [slow]}":                                    `4: a.example: retry.kinds: unknown kind "slow"`,
		site + "tls: {key: a.pem}":                                         `4: a.example: tls.key: needs a cert`,
		site + "plugins:\n    - download\n    - bam":                       `6: a.example: plugins.bam: unknown plugin "bam": did you mean ban?`,
		site + "plugins:\n    - ban:\n        status: 403\n        bdy: x": `7: a.example: plugins.ban: unknown key "bdy"`,
		site + "plugins:\n    - ban:\n      status: 403":                   `5: a.example: plugins: write each plugin`,
		site + "plugins: [{ban: {status: 403}}]":                           `4: a.example: plugins: the list replaces the whole chain`,
		site + "cookies:\n      id: ${SESSION}":                            `5: a.example: cookies: a variable is written ${FETCHPOINT_SECRET_NAME}`,
		site + "cookies: {id: ${FETCHPOINT_SECRET_ID}}":                    `4: not valid YAML: inside { } or [ ], put quotes`,
		site + "user_agent: ${FETCHPOINT_SECRET_UA}":                       `4: a.example: user_agent: secrets are read only in`,
		site + "headers: {accept: a, Accept: b}":                           `4: a.example: headers: "Accept" is already set`,
		"sites:\n\ta.example: {}":                                          `2: not valid YAML: indent with spaces`,
		"sites:\n  *.example.com:\n    delay: 1s":                          `2: not valid YAML: put quotes around text that starts with *`,
		"sites:\n  https://a.example/shop: {}":                             `2: sites: a site is a host name, with no scheme, port or path: write a.example`,
		"sites:\n  localhost:8080: {}":                                     `2: sites: a site is a host name, with no scheme, port or path: write localhost`,
		"sites:\n  a.example: {}\n  A.example: {}":                         `3: a.example is already set on line 2`,
		"sites:\n  '*': {}":                                                `2: sites: settings for every site go in`,
		"```yaml\ndefaults: {}":                                            "1: not valid YAML: remove the ```",
		"defaults:\n  delay:\u00a01s\n  binary: true":                      `2: not valid YAML: the line has a no-break space`,
		"\n":                             ` the file is empty`,
		"delay: 1s":                      `1: unknown section "delay"`,
		"defaults: &loop {retry: *loop}": `1: defaults: nested more than 32 deep`,
	} {
		if _, err := sites.Parse("sites.yaml", []byte(text), known); err == nil || !strings.HasPrefix(err.Error(), "sites.yaml:"+want) {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	for _, setting := range []string{
		"cookies: id=hunter2", "cookies: {id=hunter2}", "cookies: {id: hunter2;x}", "cookies: {id: *hunter2}", "cookies: {id: !hunter2 }",
		"headers: {Authorization:hunter2}", "headers: {Bearer hunter2}", "headers: [Authorization: hunter2]", "proxy: http://u:hunter2@proxy",
		"proxy: {urls: ['u:hunter2@proxy']}", "plugins: [download, {login: {url: 'u:hunter2@a'}}]", "plugins: [download, {login: {form: hunter2}}]",
	} {
		_, err := sites.Parse("f", []byte("sites:\n  a.example:\n    "+setting), known)
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}

func TestCredentialsNeedASite(t *testing.T) {
	for _, setting := range []string{
		"headers: {authorization: x}", "headers: {X-Api-Key: x}", "headers: {X-Id: '${FETCHPOINT_SECRET_ID}'}", "cookies: {id: x}",
		"tls: {cert: a, key: b}", "plugins: [download, {login: {url: 'http://a.example/', logged_out: {status: 401}}}]",
	} {
		for _, place := range []string{"defaults: {%s}", "sites: {'*.co.uk': {%s}}"} {
			if _, err := sites.Parse("f", fmt.Appendf(nil, place, setting), known); err == nil || !strings.Contains(err.Error(), "every site") {
				t.Errorf("%s in %s: got %v", setting, place, err)
			}
		}
		parse(t, "sites: {'*.shop.co.uk': {"+setting+"}}")
	}
	parse(t, "defaults: {headers: {X-Contact: us}, proxy: {urls: 'http://u:${FETCHPOINT_SECRET_P}@proxy:1'}}")
}

func TestAliasBombIsRefused(t *testing.T) {
	text := "x-0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	if _, err := sites.Parse("f", []byte(text+"defaults: {allowed_hosts: *a11}"), known); err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("got %v", err)
	}
}

func TestPattern(t *testing.T) {
	for text, want := range map[string]string{
		"Bücher.example.": "xn--bcher-kva.example", "*.Example.COM": "*.example.com", "::1": "::1", "[0::1]": "::1",
		"127.0.0.1": "127.0.0.1", "defaults": "*", "": "", "a.*.com": "", ".example.com": "", "*.1.2": "", "a, b": "", "a:80": "",
	} {
		if got, err := sites.Pattern(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestOverride(t *testing.T) {
	file := sites.File{Layers: parse(t, "defaults: {delay: 1s, binary: true}\nsites: {slow.example: {delay: 9s}}")}
	flags := sites.Overrides{Delay: new(time.Duration(0)), Concurrency: new(4), Robots: fetcher.IgnoreRobots, Downloader: fetcher.Browser}
	if err := file.Override(flags, known); err != nil {
		t.Fatal(err)
	}
	want := parse(t, "defaults: {delay: 0s, binary: true, concurrency: 4, robots: ignore, downloader: browser}\nsites: {slow.example: {delay: 9s}}")
	if !reflect.DeepEqual(file.Layers, want) {
		t.Errorf("got %s", file.Layers)
	}
	if err := new(sites.File).Override(sites.Overrides{Concurrency: new(0)}, known); err == nil || err.Error() != "--concurrency: must be at least 1" {
		t.Errorf("got %v", err)
	}
}

// FuzzParse checks that whatever Parse accepts can be read back and shown.
func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add(withSecrets)
	f.Add("x-a: &a {rate: 5/s, max_size: 1MB}\nsites: {'*.a': {<<: *a, budget: b}, b: }")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := sites.Parse("f", []byte(text), known)
		if err != nil {
			return
		}
		table := sites.NewTable(fetcher.DefaultSettings(), file.Layers, nil, nil)
		for pattern := range file.Layers {
			if _, err := table.Show(pattern); err != nil {
				t.Errorf("%s: %v", pattern, err)
			}
		}
		if len(file.Layers) > 0 && sites.Diff(nil, file.Layers) == "" {
			t.Error("new layers show no difference")
		}
	})
}
