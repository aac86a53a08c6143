package extract

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var word = regexp.MustCompile(`[\pL\pN_]+`)

// shingles counts each run of so many words.
func shingles(text string, size int) map[string]int {
	words, counts := word.FindAllString(text, -1), map[string]int{}
	for i := range max(len(words)-size+1, min(len(words), 1)) {
		counts[strings.Join(words[i:min(i+size, len(words))], " ")]++
	}
	return counts
}

// share is the part of some that is also in others.
func share(some, others map[string]int) float64 {
	var both, all int
	for shingle, count := range some {
		both, all = both+min(count, others[shingle]), all+count
	}
	return float64(both) / float64(max(all, 1))
}

type article struct {
	name, html string
	Body       string `json:"articleBody"`
}

// articles are those of Zyte's article extraction benchmark.
func articles(t testing.TB) (all []article) {
	folder := os.Getenv("FETCHPOINT_TESTDATA")
	if folder == "" {
		t.Skip("FETCHPOINT_TESTDATA is not set")
	}
	var truth map[string]article
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(folder, "articles", "ground-truth.json"))), &truth))
	for _, name := range slices.Sorted(maps.Keys(truth)) {
		packed := must(os.ReadFile(filepath.Join(folder, "articles", "html", name+".html.gz")))
		all = append(all, article{name, string(must(io.ReadAll(must(gzip.NewReader(strings.NewReader(string(packed))))))), truth[name].Body})
	}
	return all
}

func TestArticles(t *testing.T) {
	t.Parallel()
	all := articles(t)
	var precision, recall float64
	for _, a := range all {
		got, want := shingles(extracted(page("text/html", a.html), task.Text).Text, 4), shingles(a.Body, 4)
		precision, recall = precision+share(got, want)/float64(len(all)), recall+share(want, got)/float64(len(all))
	}
	f1 := 2 * precision * recall / (precision + recall)
	if t.Logf("%d articles: precision %.3f, recall %.3f, F1 %.3f", len(all), precision, recall, f1); f1 < 0.95 {
		t.Error("F1 is below 0.95")
	}
}

func TestManuals(t *testing.T) {
	for _, manual := range []struct{ folder, main, navigation, absent string }{
		{"/usr/share/doc/python3/html", "[role=main]", "noscript", "Report a Bug\nShow Source"},
		{"/usr/share/doc/postgresql-doc-*/html", "body", ".navheader, .navfooter", "Prev\tUp"},
	} {
		t.Run(strings.Split(manual.folder, "/")[4], func(t *testing.T) {
			t.Parallel()
			files := slices.Concat(must(filepath.Glob(manual.folder+"/*.html")), must(filepath.Glob(manual.folder+"/*/*.html")))
			if len(files) == 0 {
				t.Skip("the manual is not installed")
			}
			least, pages := 1.0, 0
			for i, file := range files {
				if i%*manualStep != 0 {
					continue
				}
				source := string(must(os.ReadFile(file)))
				main := cascadia.Query(must(html.Parse(strings.NewReader(source))), cascadia.MustCompile(manual.main))
				for _, n := range cascadia.QueryAll(main, cascadia.MustCompile(manual.navigation)) {
					n.Parent.RemoveChild(n)
				}
				text := extracted(page("text/html", source), task.Text).Text
				got, want := shingles(text, 1), shingles(plainText(main), 1)
				if kept, pure := share(want, got), share(got, want); len(want) > 0 && (kept < 0.98 || pure < 0.99) || strings.Contains(text, manual.absent) {
					t.Errorf("%s: %.3f of its words are kept, and %.3f of those kept are its own", file, kept, pure)
				} else if len(want) > 0 {
					least = min(least, kept)
				}
				pages++
			}
			t.Logf("%d pages; the worst keeps %.3f of its words", pages, least)
		})
	}
}

func BenchmarkArticles(b *testing.B) {
	all := articles(b)
	for name, contents := range map[string][]task.Content{"text": {task.Text}, "all": task.Contents} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for _, a := range all {
					extracted(page("text/html", a.html), contents...)
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*len(all)), "ms/page")
		})
	}
}
