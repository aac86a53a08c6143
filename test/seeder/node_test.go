package seeder

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func (u *user) linkExamples() {
	must(0, os.Symlink(filepath.Join(testenv.Root(), "examples"), filepath.Join(u.dir, "examples")))
}

func nodePublishesAndConsumes(m *member) {
	large := string(must(io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{}), 2<<20))))
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(large)))
	pages := []struct {
		contentType, body string
		gzipped           bool
		want              string
	}{
		{"text/html; charset=gbk", "\xd6\xd0\xce\xc4", true, "中文"},
		{"text/plain; charset=iso-8859-1", "caf\xe9 \x80", false, "café €"},
		{"text/plain; charset=utf-8", "\xff\xfeh\x00i\x00", false, "hi"},
		{"text/plain", "", false, ""},
		{"application/octet-stream", large, false, digest},
		{"application/octet-stream", large, true, digest},
	}
	web := m.web(1, func(w http.ResponseWriter, r *http.Request) {
		var n int
		if _, err := fmt.Sscanf(r.URL.Path, "/p/%d", &n); err != nil {
			return
		}
		var to io.Writer = w
		if w.Header().Set("Content-Type", pages[n].contentType); pages[n].gzipped {
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			defer packed.Close()
			to = packed
		}
		fmt.Fprint(to, pages[n].body)
	})
	m.linkExamples()
	consumer := m.shell("exec node examples/node/consume.js " + m.job + " g").Start(m)
	m.shell("node examples/node/publish.js "+m.job+" "+strings.Join(web.URLs(len(pages)), " ")+" nonsense").Run(m, 0)
	m.run(0, m.on("close"))
	stdout, _ := m.end(consumer, 0)
	equal(m.user, "results", lines(stdout), len(pages)+1)
	for line := range strings.Lines(stdout) {
		var r struct {
			Outcome      task.Outcome
			Text, SHA256 string
			Meta         struct{ Position int }
		}
		if must(0, json.Unmarshal([]byte(line), &r)); r.Meta.Position == len(pages) {
			equal(m.user, "a bad URL", r.Outcome, task.Invalid)
		} else {
			equal(m.user, "a page", string(r.Outcome)+" "+r.Text+r.SHA256, "ok "+pages[r.Meta.Position].want)
		}
	}
	equal(m.user, "results that the group has not acknowledged", len(m.results(0, m.on("results --group g"))), 0)
}

func TestNodeSpellsSitesAsWorkersDo(t *testing.T) {
	u := alone(t)
	u.linkExamples()
	urls := []string{"https://Shop.Example.:8080/", "http://[::1]/", "http://bücher.example/", "http://a..b/", "http://.a*b/"}
	var want string
	for _, url := range urls {
		want += task.EscapeSite(must(task.ParseURL(url)).Site()) + "\n"
	}
	u.write("sites.mjs", `import { siteOf } from "./examples/node/fetchpoint.js";`,
		fmt.Sprintf("for (const url of %s) console.log(siteOf(url));", must(json.Marshal(urls))))
	equal(u, "sites", u.shell("node sites.mjs").Run(t, 0), want)
}

func TestTheWireFormatPageNamesEveryField(t *testing.T) {
	page := string(must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "wire-format.md"))))
	for _, record := range []reflect.Type{
		reflect.TypeFor[task.Task](), reflect.TypeFor[task.Crawl](), reflect.TypeFor[task.Part](), reflect.TypeFor[task.FetchResult](),
		reflect.TypeFor[task.Page](), reflect.TypeFor[task.Chunks](), reflect.TypeFor[task.Redirect](), reflect.TypeFor[task.Timing](),
	} {
		for _, field := range reflect.VisibleFields(record) {
			if name, _, _ := strings.Cut(field.Tag.Get("msgpack"), ","); name != "" && name != "-" && !strings.Contains(page, "`"+name+"`") {
				t.Errorf("it leaves out %s of %s", name, record.Name())
			}
		}
	}
}
