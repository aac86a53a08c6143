package upgrade

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// line is a task as the released docs spell it.
type line struct {
	URL   string         `json:"url"`
	Body  string         `json:"body,omitempty"`
	Proxy string         `json:"proxy,omitempty"`
	Crawl map[string]int `json:"crawl,omitempty"`
	Meta  string         `json:"meta"`
}

// want is what a task must end as. The zero value is a page that is ok.
type want struct {
	kind task.Kind
	// final is the URL after one redirect.
	final       string
	minAttempts int

	sent, meta string
}

// load is a job's input, and the results that it must have by their URLs.
type load struct {
	lines []string
	wants map[string]want
}

func newLoad() *load { return &load{wants: map[string]want{}} }

func (l *load) add(t line, w want) {
	t.Meta = fmt.Sprint("line ", len(l.lines))
	w.sent, w.meta = t.Body, t.Meta
	l.lines, l.wants[t.URL] = append(l.lines, string(must(json.Marshal(t)))+"\n"), w
}

func (l *load) get(urls ...string) *load {
	for _, url := range urls {
		l.add(line{URL: url}, want{})
	}
	return l
}

func (l *load) redirect(site, to string) { l.add(line{URL: site + "/hop/?" + to}, want{final: to}) }

// crawl adds a site's tree of links. With the tag "stuck", one of its pages links to a stuck one.
func (l *load) crawl(site, tag string) {
	l.add(line{URL: site + "/tree/1?" + tag, Crawl: map[string]int{"depth": 5}}, want{})
	for n := 2; n <= treePages; n++ {
		l.wants[fmt.Sprint(site, "/tree/", n, "?", tag)] = want{}
	}
	if tag == "stuck" {
		l.wants[site+"/stuck/link"] = want{}
	}
}

// addMixed adds tasks of each kind that ends by itself. The tag keeps their URLs apart from other loads'.
func (l *load) addMixed(w *web, site, otherSite, tag string) *load {
	l.get(site+"/page/1?"+tag, site+"/page/2?"+tag)
	l.add(line{URL: site + "/flaky/?" + tag}, want{minAttempts: 2})
	l.add(line{URL: site + "/order/1?" + tag, Body: "one nail"}, want{})
	l.redirect(site, otherSite+"/page/moved?"+tag)
	l.add(line{URL: site + "/busy/1?" + tag}, want{minAttempts: 2})
	l.add(line{URL: site + "/private?" + tag}, want{kind: task.KindRobots})
	l.add(line{URL: site + "/order/2?" + tag, Body: "two nails"}, want{})
	for _, page := range []string{"/page/?", "/flaky/?", "/busy/1?"} {
		l.add(line{URL: site + page + tag + "-proxied", Proxy: w.proxy}, want{})
	}
	if tag != "current" { // workers are upgraded before seeders, so no released one meets a crawl of this seeder
		l.crawl(site, tag)
	}
	return l
}

// addInterrupted adds tasks that cannot end until the web recovers, and others that queue behind them.
// The function that it returns waits until a worker is in the middle of each.
func (l *load) addInterrupted(w *web) (await func()) {
	members, shop, down, first, second, tree := w.site(), w.site(), w.site(), w.site(), w.site(), w.site()
	l.get(members+"/login", members+"/stuck/page", members+"/members", members+"/large")
	l.add(line{URL: shop + "/order/before", Body: "before"}, want{})
	l.add(line{URL: shop + "/stuck/order", Body: "during"}, want{kind: task.KindInterrupted})
	l.add(line{URL: shop + "/order/after", Body: "after"}, want{})
	l.add(line{URL: down + "/down"}, want{minAttempts: 2})
	l.redirect(first, second+"/stuck/moved")
	l.crawl(tree, "stuck")
	return func() {
		w.awaitVisits(1, members+"/stuck/page", shop+"/stuck/order", second+"/stuck/moved", tree+"/stuck/link")
		w.awaitVisits(2, down+"/down") // the second try shows that the first has been stored
	}
}

// write saves the input in a version's folder, and returns the file's name.
func (l *load) write(v *version, name string) string {
	return v.write(name+".jsonl", strings.Join(l.lines, ""))
}

func (v *version) write(name, text string) string {
	must(0, os.WriteFile(filepath.Join(v.dir, name), []byte(text), 0o600))
	return name
}

// check wants exactly one result, and the right one, for each task.
func (l *load) check(t *testing.T, output string) {
	t.Helper()
	counts := map[string]int{}
	for _, r := range testenv.Results(t, output) {
		counts[r.URL]++
		if w, wanted := l.wants[r.URL]; !wanted {
			t.Errorf("%q has a result (%s, %v), but is no task", r.URL, r.Outcome, r.Error)
		} else if fault := w.faultOf(r); fault != "" {
			t.Errorf("%s: %s", r.URL, fault)
		}
	}
	for url := range l.wants {
		if counts[url] != 1 {
			t.Errorf("%s has %d results", url, counts[url])
		}
	}
}

func (w want) faultOf(r *task.FetchResult) string {
	switch {
	case w.meta != "" && string(must(r.Meta.MarshalJSON())) != `"`+w.meta+`"`:
		return fmt.Sprintf("its meta is %q, not %q", r.Meta, w.meta)
	case w.kind != "" && r.Error != nil && r.Error.Kind == w.kind:
		return ""
	case w.kind != "" || r.Outcome != task.OK:
		return fmt.Sprintf("it is %s (%v), not %s", r.Outcome, r.Error, cmp.Or(string(w.kind), "ok"))
	case r.Attempts < w.minAttempts:
		return fmt.Sprintf("it has %d attempts, not %d or more", r.Attempts, w.minAttempts)
	case w.final != "" && (r.FinalURL != w.final || len(r.Redirects) != 1):
		return fmt.Sprintf("it ended at %s after %d redirects", r.FinalURL, len(r.Redirects))
	}
	ending := []byte(signature(r.FinalURL, w.sent))
	if strings.HasSuffix(r.URL, "/large") {
		ending = largeBody()
	}
	if body := must(r.Page.Bytes()); !bytes.HasSuffix(body, ending) {
		return fmt.Sprintf("its body is %.200q", body)
	}
	return ""
}

// checkReadAlike wants every field that the release wrote to come back the same. New fields may be added.
func checkReadAlike(t *testing.T, released, current string) {
	t.Helper()
	byURL := func(output string) map[any]map[string]any {
		results := map[any]map[string]any{}
		for text := range strings.Lines(output) {
			var result map[string]any
			must(0, json.Unmarshal([]byte(text), &result))
			results[result["url"]] = result
		}
		return results
	}
	now := byURL(current)
	for url, result := range byURL(released) {
		for field, value := range result {
			if got := now[url][field]; !reflect.DeepEqual(got, value) {
				t.Errorf("%s: %s was %.200v, and is now %.200v", url, field, value, got)
			}
		}
	}
}
