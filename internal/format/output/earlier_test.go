package output

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func since(earlier string, options Options) Options {
	options.Earlier = NewEarlier(earlier, options)
	must(0, ReadCaptures(earlier, options.Earlier.Note))
	return options
}

func captures(path string) (all []Capture) {
	must(0, ReadCaptures(path, func(c Capture) { all = append(all, c) }))
	return all
}

func TestARevisitRefersToTheResponseThatHadTheBody(t *testing.T) {
	t.Chdir(t.TempDir())
	page := fetched("https://a.example/", "text/html", "<title>A</title>")
	page.FetchedAt, page.Parent = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), "https://a.example/seed"
	finishAll(Options{Path: "1.wacz"}, page)
	finishAll(since("1.wacz", Options{Path: "2.warc.gz"}), unchanged(page))
	finishAll(since("2.warc.gz", Options{Path: "3.warc"}), unchanged(page))
	first, last := captures("1.wacz")[0], captures("3.warc")[0]
	if first.Validators != page.Validators || !first.Found || !first.Original.Date.Equal(page.FetchedAt) || first.Original.PayloadDigest == "" {
		t.Errorf("the first day's is %+v", first)
	}
	if last.Original != first.Original || !strings.Contains(readText("3.warc"), "WARC-Refers-To-Date: 2030-01-02T03:04:05") {
		t.Errorf("the third day refers to %+v", last.Original)
	}
	if left := must(filepath.Glob("1.wacz?*")); left != nil {
		t.Errorf("packing left %v", left)
	}
}

func TestAnInterruptedWACZGoesOn(t *testing.T) {
	options := Options{Path: t.TempDir() + "/a.wacz"}
	w := must(Open(options, Position{}))
	must(0, w.Write(numbered(0, "a")))
	saved := must(w.Flush())
	must(0, w.Write(numbered(9, "lost")))
	must(0, w.Close())
	w = must(Open(options, saved))
	must(0, w.Write(numbered(1, "b")))
	must(0, w.Finish())
	if got := fmt.Sprint(readURLs(options.Path)); got != "[https://a.example/0 https://a.example/1]" {
		t.Errorf("it has %s", got)
	}
}

func TestAnotherProgramsArchiveIsRead(t *testing.T) {
	record := func(kind, url, block string) string {
		return fmt.Sprintf("WARC/1.0\r\nWARC-Type: %s\r\nWARC-Target-URI: <%s>\r\nContent-Length: %d\r\n\r\n%s\r\n\r\n", kind, url, len(block), block)
	}
	archive := record("warcinfo", "", "software: Wget") + record("response", "http://a/gone", "HTTP/1.1 404 No\r\n\r\n") +
		record("response", "http://a/", "HTTP/1.1 200 OK\r\nETag: x\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n") + record("metadata", "http://a/", "log")
	path := t.TempDir() + "/a"
	must(0, os.WriteFile(path, []byte(archive), 0o600))
	want := task.Validators{ETag: "x", Digest: fmt.Sprintf("%x", xxh3.HashString128("hi").Bytes())}
	if got := captures(path); len(got) != 1 || got[0].URL != "http://a/" || got[0].Validators != want {
		t.Errorf("got %+v", got)
	}
	must(0, os.WriteFile(path, []byte(archive[:len(archive)-6]), 0o600))
	if err := ReadCaptures(path, func(Capture) {}); err == nil {
		t.Error("an archive that is cut short gave no error")
	}
}

func fileOf(folder string) string {
	return readText(folder, regexp.MustCompile(`"file":"([^"]*)"`).FindStringSubmatch(readText(folder, indexName))[1])
}

func TestAnUnchangedPageKeepsItsFile(t *testing.T) {
	t.Chdir(t.TempDir())
	page := fetched("https://a.example/a.php", "application/pdf", "PDF")
	finishAll(Options{Path: "a/"}, page)
	finishAll(Options{Path: "a/"}, unchanged(page))
	finishAll(since("a", Options{Path: "b/"}), unchanged(page))
	if fileOf("a") != "PDF" || fileOf("b") != "PDF" {
		t.Error("the files differ")
	}
}

func TestAGzipFileIsSavedAsPublished(t *testing.T) {
	pack := func(text string) string {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		must(w.Write([]byte(text)))
		must(0, w.Close())
		return packed.String()
	}
	for _, c := range []struct{ name, sent, want string }{
		{"a.tar.gz", pack("tar"), pack("tar")}, {"twice.tgz", pack(pack("tar")), pack("tar")}, {"a.tar", pack("tar"), "tar"},
	} {
		dir, r := t.TempDir(), fetched("https://a.example/"+c.name, "application/x-tar", c.sent)
		r.Page.Encoding = task.Gzip
		finishAll(Options{Path: dir}, r)
		if got := fileOf(dir); got != c.want {
			t.Errorf("%s was saved as %q", c.name, got)
		}
	}
}
