package output

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/internal/format/plaintext"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func numbered(n int, body string) *task.FetchResult {
	return &task.FetchResult{
		ID: fmt.Sprint(n), URL: fmt.Sprint("https://a.example/", n), Outcome: task.OK, Status: 200,
		Validators: task.Validators{Digest: fmt.Sprint("d", n)}, Page: task.TextPage("text/html", body),
	}
}

func writeAll(options Options, results ...*task.FetchResult) {
	w := must(Open(options, Position{}))
	for _, r := range results {
		must(0, w.Write(r))
	}
	must(0, w.Close())
}

var warcResult = regexp.MustCompile(`"url":"([^"]*)"`)

// readURLs reads each part of an output by itself.
func readURLs(path string) (urls []string) {
	for part := 0; ; part++ {
		name := series{path: path}.name(part)
		if _, err := os.Stat(name); err != nil {
			return urls
		}
		if FormatFor(path) != WARC {
			must(0, ReadCaptures(name, func(c Capture) { urls = append(urls, c.URL) }))
			continue
		}
		content := string(must(io.ReadAll(must(plaintext.Gunzip(bytes.NewReader(must(os.ReadFile(name))))))))
		if !strings.HasPrefix(content, "WARC/1.1\r\nWARC-Type: warcinfo") || strings.Count(content, "warcinfo") != 1 {
			panic(name + " does not have one warcinfo record, at its start")
		}
		for _, found := range warcResult.FindAllStringSubmatch(content, -1) {
			urls = append(urls, found[1])
		}
	}
}

var outputNames = []string{"a.jsonl", "a.jsonl.gz", "a.msgpack", "a.csv", "a.csv.gz", "a.warc.gz", "a/"}

func TestCrashesLeaveNoGapAndNoDuplicate(t *testing.T) {
	top := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		options := Options{Path: must(os.MkdirTemp(top, "")) + "/" + rapid.SampledFrom(outputNames).Draw(t, "name")}
		if FormatFor(options.Path) != Files {
			options.RotateSize = rapid.SampledFrom([]int64{0, 1, 900}).Draw(t, "rotate")
		}
		var saved Position
		var want []string
		savedCount, w := 0, must(Open(options, saved))
		for _, step := range rapid.SliceOfN(rapid.SampledFrom([]string{"write", "write", "write", "flush", "crash"}), 1, 25).Draw(t, "steps") {
			switch step {
			case "write":
				r := numbered(len(want), "<p>")
				must(0, w.Write(r))
				want = append(want, r.URL)
			case "flush":
				saved, savedCount = must(w.Flush()), len(want)
			case "crash":
				dying := w.(*writer)
				if rapid.Bool().Draw(t, "after a write") {
					dying.sink.emitWhole()
					must(dying.sink.file.WriteString(`{"half a res`))
				}
				dying.sink.file.Close()
				must(0, dying.format.close())
				var restored Position
				must(0, json.Unmarshal(must(json.Marshal(saved)), &restored))
				w, want = must(Open(options, restored)), want[:savedCount]
			}
		}
		must(0, w.Close())
		if got := readURLs(options.Path); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestRotation(t *testing.T) {
	t.Chdir(t.TempDir())
	options := Options{Path: "a.b.warc.gz", RotateSize: 1}
	for _, want := range [][]string{{"a.b-00001.warc.gz", "a.b-00002.warc.gz", "a.b.warc.gz"}, {"a.b.warc.gz"}} {
		writeAll(options, slices.Repeat([]*task.FetchResult{numbered(1, "")}, len(want))...)
		if got := must(filepath.Glob("*")); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestAnotherFileIsNotResumed(t *testing.T) {
	t.Chdir(t.TempDir())
	w := must(Open(Options{Path: "a"}, Position{}))
	must(0, w.Write(numbered(1, "")))
	at := must(w.Flush())
	must(0, w.Close())
	other := strings.Repeat("other", 1000)
	must(0, os.WriteFile("longer", []byte(other), 0o600))
	must(0, os.WriteFile("shorter", nil, 0o600))
	for _, options := range []Options{{Path: "longer"}, {Path: "shorter"}, {Path: "gone"}, {Path: "a", Format: CSV}} {
		if _, err := Open(options, at); !errors.Is(err, ErrCannotResume) {
			t.Errorf("%+v: %v", options, err)
		}
	}
	if string(must(os.ReadFile("longer"))) != other {
		t.Error("the other file was changed")
	}
}

// failing yields that many random bytes and then an error.
type failing int64

func (f failing) Open() (io.ReadCloser, error) {
	return io.NopCloser(io.MultiReader(io.LimitReader(rand.NewChaCha8([32]byte{}), int64(f)), iotest.ErrReader(errors.New("lost")))), nil
}
func (failing) Close() error { return nil }

func withLostBody(after failing) *task.FetchResult {
	r := numbered(2, "")
	r.Page = &task.Page{Size: 1 << 30, Source: after}
	return r
}

func TestALostBodyLeavesNothingBehind(t *testing.T) {
	for _, name := range outputNames {
		for _, after := range []failing{10, 4 * sinkBuffer} {
			path := t.TempDir() + "/" + name
			if FormatFor(path) == CSV {
				continue
			}
			w := must(Open(Options{Path: path}, Position{}))
			must(0, w.Write(numbered(1, "")))
			if err := w.Write(withLostBody(after)); !errors.Is(err, ErrResult) {
				t.Errorf("%s: %v", name, err)
			}
			must(0, w.Write(numbered(3, strings.Repeat("x", 2*sinkBuffer))))
			must(0, w.Close())
			if got := strings.Join(readURLs(path), " "); got != "https://a.example/1 https://a.example/3" {
				t.Errorf("%s: %s", name, got)
			}
		}
	}
}

func TestABrokenStreamStaysBroken(t *testing.T) {
	w := must(Open(Options{Stdout: io.Discard}, Position{}))
	if err := w.Write(withLostBody(4 * sinkBuffer)); err == nil || errors.Is(err, ErrResult) || w.Write(numbered(1, "")) == nil {
		t.Errorf("half a line on a stream gave %v", err)
	}
	reader, pipe := io.Pipe()
	reader.Close()
	w = must(Open(Options{Stdout: pipe}, Position{}))
	must(0, w.Write(numbered(1, "")))
	if _, err := w.Flush(); !errors.Is(err, io.ErrClosedPipe) || !errors.Is(w.Close(), io.ErrClosedPipe) {
		t.Errorf("a closed pipe gave %v", err)
	}
}

func TestOptions(t *testing.T) {
	for want, options := range map[string]Options{
		"not one of": {Format: "xml"}, "needs a folder": {Format: Files}, "--no-body": {Format: WARC, NoBody: true}, "needs a file": {RotateSize: 1},
	} {
		if _, err := Open(options, Position{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", options, err)
		}
	}
	for path, want := range map[string]string{"": JSONL, "a.json": JSONL, "A.CSV.gz": CSV, "a.mpk": Msgpack, "a.warc": WARC, "new/": Files, ".": Files} {
		if got := FormatFor(path); got != want {
			t.Errorf("%q: %s", path, got)
		}
	}
	writeAll(Options{Path: os.DevNull}, numbered(1, ""))
}

func TestNoBody(t *testing.T) {
	var out bytes.Buffer
	r := numbered(1, "hidden")
	r.Screenshot = r.Page
	writeAll(Options{Stdout: &out, NoBody: true}, r)
	if !strings.HasSuffix(out.String(), `"content_type":"text/html","charset":"utf-8","size":6,"text":null}`+"\n") || r.Page.Body == nil {
		t.Error(out.String())
	}
}

func TestCSV(t *testing.T) {
	var out bytes.Buffer
	r := numbered(1, "body").Fail(task.Errorf(task.KindStatus, " =cmd|' /C calc'!A0"))
	r.ID, r.ETag, r.LastModified, r.Meta = "-1+1", "@SUM(A1)", "'x", must(task.ValueOf(map[string]string{"a": "=b,\n"}))
	writeAll(Options{Format: CSV, Stdout: &out}, r)
	rows := must(csv.NewReader(&out).ReadAll())
	for name, want := range map[string]string{
		"id": "'-1+1", "url": r.URL, "outcome": "http_error", "status": "200", "error_message": "' =cmd|' /C calc'!A0", "size": "4",
		"etag": "'@SUM(A1)", "last_modified": "''x", "digest": "d1", "moved_to": "", "meta": `{"a":"=b,\n"}`,
	} {
		if got := rows[1][slices.Index(rows[0], name)]; got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestFilesStayInsideAndApart(t *testing.T) {
	top := t.TempDir()
	urls := []string{
		"http://a/", "http://a/index.html", "https://a/", "http://a:81/", "http://a/x", "http://a/x/", "http://a/X", "http://a/x?1", "http://a/x/y",
		"http://a/..%2f..%2f..%2fout", `http://a/%2e%2e/..\..\out`, "http://../", "http://./", "http://con/nul", "http://[::1]/", "../../../out",
		"http://index.jsonl/", "http://" + strings.Repeat("a.", 120) + "a/" + strings.Repeat("é", 500) + ".verylongending",
	}
	var results []*task.FetchResult
	for i, url := range append(urls, urls[0]) {
		results = append(results, numbered(i, fmt.Sprint("body ", i)))
		if results[i].URL = url; i < len(urls) {
			results[i].Digest = "same"
		}
	}
	results[1].Screenshot = task.TextPage("image/png", "shot")
	writeAll(Options{Format: Files, Path: filepath.Join(top, "out")}, results...)

	plain := regexp.MustCompile(`^pages/[\w=][\w=.-]{0,200}/[a-z0-9-]{1,120}\.html$`)
	lines := slices.Collect(bytes.Lines(must(os.ReadFile(filepath.Join(top, "out", indexName)))))
	for i, line := range lines {
		var entry struct {
			File string
			Shot string `json:"screenshot_file"`
		}
		must(0, json.Unmarshal(line, &entry))
		read := func(name string) string { return string(must(os.ReadFile(filepath.Join(top, "out", name)))) }
		if !plain.MatchString(entry.File) || strings.Contains(entry.File, "/con/") || read(entry.File) != fmt.Sprint("body ", i) {
			t.Errorf("%s went to %s", results[i].URL, entry.File)
		}
		if i == 1 && read(entry.Shot) != "shot" {
			t.Error("the screenshot is wrong")
		}
	}
	if beside := must(os.ReadDir(top)); len(beside) != 1 || len(lines) != len(results) {
		t.Errorf("%d index lines, and beside the folder %v", len(lines), beside)
	}
}

func TestFilesFollowNoLinkOut(t *testing.T) {
	folder, outside := t.TempDir(), t.TempDir()
	if err := os.Symlink(outside, filepath.Join(folder, "pages")); err != nil {
		t.Skip(err)
	}
	w := must(Open(Options{Path: folder}, Position{}))
	defer w.Close()
	if err := w.Write(numbered(1, "x")); err == nil || errors.Is(err, ErrResult) || len(must(os.ReadDir(outside))) > 0 {
		t.Errorf("got %v", err)
	}
}

func BenchmarkWrite(b *testing.B) {
	var html strings.Builder
	for i := 0; html.Len() < 30_000; i++ {
		fmt.Fprintf(&html, "<li class=\"item\"><a href=\"/item/%d\">Item %x</a> is described in a few words</li>\n", i, i*i*7919)
	}
	var packed bytes.Buffer
	zip := newZip()
	zip.Reset(&packed)
	must(io.WriteString(zip, html.String()))
	must(0, zip.Close())
	r := numbered(1, html.String())
	r.Page.Encoding, r.Page.Body = task.Gzip, packed.Bytes()
	for _, format := range Formats {
		b.Run(format, func(b *testing.B) {
			options := Options{Format: format, Stdout: io.Discard}
			if format == Files {
				options.Path = b.TempDir()
			}
			w := must(Open(options, Position{}))
			defer w.Close()
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				r.Digest = fmt.Sprint(i)
				must(0, w.Write(r))
			}
		})
	}
}
