// Package interop checks Fetchpoint's output with readers that share no code with it.
package interop

import (
	"bytes"
	"compress/gzip"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/format/output"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func gzipped(body []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write(body))
	w.Close()
	return packed.Bytes()
}

type source []byte

func (s source) Open() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(s)), nil }
func (source) Close() error                   { return nil }

var (
	html  = []byte("<p>\xd6\xd0\xce\xc4</p>") // 中文 in GBK
	large = must(io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{}), 1<<20)))
)

func write(t *testing.T, name string, noBody bool) (path string) {
	var meta task.Value
	must(0, meta.UnmarshalJSON([]byte(`{"sku":7,"big":123456789012345678901234567890}`)))
	when := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	results := []*task.FetchResult{
		{
			URL: "http://a.example/old", FinalURL: "https://a.example/new", Outcome: task.OK, Status: 200, Meta: meta, FetchedAt: when,
			Redirects:      []task.Redirect{{URL: "http://a.example/old", Method: "GET", Status: 301, Location: "https://a.example/new"}},
			Headers:        task.Header{"Content-Encoding": {"gzip"}, "Server": {"caf\xe9\r\nInjected: yes"}},
			RequestHeaders: task.Header{"Authorization": {task.Redacted}},
			Page:           &task.Page{Charset: "gbk", Size: int64(len(html)), Encoding: task.Gzip, Body: gzipped(html)},
		},
		{
			URL: "https://a.example/large", Method: "POST", Outcome: task.HTTPError, Status: 500,
			Headers: task.Header{"Content-Encoding": {"br"}, "Content-Length": {"5"}, "Transfer-Encoding": {"chunked"}},
			Page:    &task.Page{Size: int64(len(large)), Source: source(large), Chunks: &task.Chunks{Count: 2}},
		},
		{URL: "https://a.example/same", Outcome: task.NotModified, Status: 304},
		(&task.FetchResult{URL: "https://a.example/cut", Status: 200}).Fail(task.Errorf(task.KindTruncated, "cut")),
		(&task.FetchResult{URL: "no\r\nURL"}).Fail(task.Errorf(task.KindInvalid, "not a URL")),
	}
	path = filepath.Join(t.TempDir(), name)
	w := must(output.Open(output.Options{Path: path, NoBody: noBody}, output.Position{}))
	for _, r := range results {
		must(0, w.Write(r))
	}
	must(0, w.Close())
	return path
}

func run(program, script, path string) (stdout string, err error) {
	var stderr bytes.Buffer
	command := exec.Command(program, script, path)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w (scripts/test installs what it needs)\n%s", script, err, &stderr)
	}
	return string(out), err
}

type warcRecord struct {
	Version, Type, URL, FirstLine, SHA256 string
	Offset                                int
	Fields, Headers                       map[string]string
}

func TestWarcioReadsWARC(t *testing.T) {
	for _, name := range []string{"a.warc.gz", "a.warc"} {
		path := write(t, name, false)
		file := must(os.ReadFile(path))
		var records []warcRecord
		var outline string
		for line := range strings.Lines(must(run("node", "read-warc.js", path))) {
			var r warcRecord
			must(0, json.Unmarshal([]byte(line), &r))
			records, outline = append(records, r), outline+strings.TrimSpace(r.Type+" "+r.URL+" "+r.FirstLine)+"\n"
			var atOffset io.Reader = bytes.NewReader(file[r.Offset:])
			if strings.HasSuffix(name, ".gz") {
				atOffset = must(gzip.NewReader(atOffset))
			}
			if start := must(io.ReadAll(io.LimitReader(atOffset, 200))); r.Version != "WARC/1.1" || !bytes.Contains(start, []byte(r.Fields["warc-record-id"])) {
				t.Errorf("%s: %+v cannot be read from its offset", name, r)
			}
		}
		if outline != `warcinfo
response http://a.example/old HTTP/1.1 301 Moved Permanently
request http://a.example/old GET /old HTTP/1.1
response https://a.example/new HTTP/1.1 200 OK
request https://a.example/new GET /new HTTP/1.1
metadata urn:result:http://a.example/old
response https://a.example/large HTTP/1.1 500 Internal Server Error
request https://a.example/large POST /large HTTP/1.1
metadata urn:result:https://a.example/large
revisit https://a.example/same HTTP/1.1 304 Not Modified
request https://a.example/same GET /same HTTP/1.1
metadata urn:result:https://a.example/same
metadata urn:result:https://a.example/cut
metadata
` {
			t.Fatalf("%s has\n%s", name, outline)
		}
		largeDigest := sha1.Sum(large)
		for _, check := range [][2]string{
			{records[1].Headers["location"], "https://a.example/new"},
			{records[3].SHA256, fmt.Sprintf("%x", sha256.Sum256(html))},
			{records[3].Headers["injected"], ""},
			{records[3].Fields["warc-date"], "2030-01-02T03:04:05.000000Z"},
			{records[4].Fields["warc-concurrent-to"], records[3].Fields["warc-record-id"]},
			{records[4].Headers["host"] + records[4].Headers["authorization"], "a.example[redacted]"},
			{records[6].SHA256, fmt.Sprintf("%x", sha256.Sum256(large))},
			{records[6].Fields["warc-payload-digest"], "sha1:" + base32.StdEncoding.EncodeToString(largeDigest[:])},
			{records[6].Headers["content-length"] + records[6].Headers["x-archive-orig-content-encoding"], "1048576br"},
			{records[7].Fields["warc-truncated"], "unspecified"},
		} {
			if check[0] != check[1] {
				t.Errorf("%s: got %q, want %q", name, check[0], check[1])
			}
		}
	}
}

func TestPythonReadsMsgpack(t *testing.T) {
	python := func(path string) (string, error) {
		return run("/usr/bin/python3", "../../examples/python/read_results.py", path)
	}
	path := write(t, "a.msgpack", false)
	want := `{"url": "http://a.example/old", "outcome": "ok", "bytes": 11, "start": "<p>\u4e2d\u6587</p>", "meta": {"sku": 7, "big": "123456789012345678901234567890"}}
{"url": "https://a.example/large", "outcome": "http_error", "bytes": 1048576, "start": null, "meta": null}
{"url": "https://a.example/same", "outcome": "not_modified", "bytes": null, "start": null, "meta": null}
{"url": "https://a.example/cut", "outcome": "failed", "bytes": null, "start": null, "meta": null}
{"url": "no\r\nURL", "outcome": "invalid", "bytes": null, "start": null, "meta": null}
`
	if got := must(python(path)); got != want {
		t.Errorf("got\n%s", got)
	}
	if got := must(python(write(t, "a.msgpack", true))); strings.Count(got, `"bytes": null`) != 5 {
		t.Errorf("without bodies, got\n%s", got)
	}
	must(0, os.Truncate(path, 2000))
	if _, err := python(path); err == nil || !strings.Contains(err.Error(), "middle of a result") {
		t.Errorf("a cut file gave %v", err)
	}
}
