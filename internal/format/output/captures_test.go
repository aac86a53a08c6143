package output

import (
	"bytes"
	"maps"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func readValidators(path string) (map[string]task.Validators, error) {
	got := map[string]task.Validators{}
	return got, ReadCaptures(path, func(c Capture) {
		if c.Validators != (task.Validators{}) {
			got[c.URL] = c.Validators
		}
	})
}

func TestValidatorsComeBack(t *testing.T) {
	top := t.TempDir()
	text := rapid.StringMatching(`([a"\\'=, é{]|"text":){0,8}`)
	rapid.Check(t, func(t *rapid.T) {
		want := map[string]task.Validators{}
		var results []*task.FetchResult
		for i := range rapid.IntRange(0, 4).Draw(t, "count") {
			r := numbered(i, strings.Repeat(text.Draw(t, "body"), rapid.SampledFrom([]int{1, 1, 30_000}).Draw(t, "times")))
			r.Page.Charset = rapid.SampledFrom([]string{"utf-8", ""}).Draw(t, "charset")
			r.Outcome, r.ETag, r.LastModified = rapid.SampledFrom(task.Outcomes[:3]).Draw(t, "outcome"), text.Draw(t, "etag"), text.Draw(t, "date")
			r.Meta = must(task.ValueOf(map[string]string{"text": text.Draw(t, "meta"), "url": "decoy", "etag": "decoy"}))
			if results = append(results, r); r.Outcome.Success() {
				want[r.URL] = r.Validators
			}
		}
		path := top + "/" + rapid.SampledFrom([]string{"a.jsonl", "a.msgpack", "a.msgpack.gz", "a.csv", "a.parquet", "a/"}).Draw(t, "name")
		w := must(Open(Options{Path: path}, Position{}))
		for _, r := range results {
			must(0, w.Write(r))
		}
		must(0, w.Finish())
		if got, err := readValidators(path); err != nil || !maps.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestValidatorsFromOtherFiles(t *testing.T) {
	path := t.TempDir() + "/results"
	packed := string(must(task.AppendResult(nil, numbered(1, "body"))))
	for content, wantError := range map[string]string{
		"\ufeffoutcome;url;digest\r\nok;https://a.example/1;d1\r\n":              "",
		"\n" + `{"outcome": "ok", "url": "https://a.example/1", "digest": "d1"}`: "",
		"Outcome, URL ,Digest\n,,\n  \nOK ,https://a.example/1,d1\n":             "",
		"url,outcome,digest\rhttps://a.example/1,ok,d1\r":                        "CR alone",
		`{"outcome":"ok.","digest":"d1"}`:                                        `unknown outcome "ok."`,
		"https://a.example/1\n":                                                  "not results",
		`{"url":"https://a.example/1"}`:                                          "record 1 has no outcome",
		`{"v":2}`:                                                                "format version 2",
		`{"outcome":"ok","text":"cut`:                                            "result 1: unexpected end",
		"url,outcome\nhttps://a.example":                                         "result 1: the row has 1 cells",
		packed + packed[:len(packed)-30]:                                         "result 2: unexpected EOF",
	} {
		must(0, os.WriteFile(path, []byte(content), 0o600))
		got, err := readValidators(path)
		if wantError == "" && (err != nil || got["https://a.example/1"].Digest != "d1") || wantError != "" && (err == nil || !strings.Contains(err.Error(), wantError)) {
			t.Errorf("%q: got %v, %v", content, got, err)
		}
	}
}

func FuzzResults(f *testing.F) {
	for _, format := range []string{JSONL, Msgpack, CSV} {
		var out bytes.Buffer
		writeAll(Options{Format: format, Stdout: &out}, numbered(1, `"\`), numbered(2, ""))
		f.Add(out.Bytes())
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		next, err := openResults(bytes.NewReader(content))
		for count := 0; err == nil; count++ {
			if _, err = next(); count > 1100*len(content) { // gzip expands about a thousand times at most
				t.Fatal("it does not end")
			}
		}
	})
}
