package task

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"pgregory.net/rapid"
)

func gzipped(body []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write(body))
	must(0, w.Close())
	return packed.Bytes()
}

func typicalResult(html string) *FetchResult {
	r := &FetchResult{
		ID: "k3-1041", Key: "k3-1041", Job: "prices", URL: "https://shop.example/item/1041", FinalURL: "https://shop.example/item/1041",
		Outcome: OK, Status: 200, Attempts: 1, FetchedAt: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Method: "GET", Protocol: "HTTP/1.1",
		Timing: Timing{FirstByte: 20.5, Total: 21.25}, Validators: Validators{ETag: `"abc"`, Digest: strings.Repeat("ab", 16)},
		Page: &Page{ContentType: "text/html", Charset: "utf-8", Size: int64(len(html)), Encoding: Gzip, Body: gzipped([]byte(html))},
	}
	for _, name := range strings.Fields("Date Server Etag Vary Content-Type Content-Length Content-Encoding Cache-Control") {
		r.Headers.Set(name, "a value of usual length")
	}
	r.RequestHeaders = Header{"User-Agent": {"Fetchpoint/1.0"}, "Accept-Encoding": {"gzip"}}
	return r
}

type sourceFunc func() io.Reader

func (f sourceFunc) Open() (io.ReadCloser, error) { return io.NopCloser(f()), nil }
func (sourceFunc) Close() error                   { return nil }

func TestJSONLineHasEveryPromisedField(t *testing.T) {
	var line bytes.Buffer
	r := (&FetchResult{ID: "1", Job: "j", Key: "hidden", URL: "http://a/?b&c"}).Fail(Errorf(KindDNS, "no such host"))
	must(0, r.WriteJSON(&line))
	want := `{"v":1,"id":"1","job":"j","url":"http://a/?b&c","final_url":"","outcome":"failed",` +
		`"error":{"kind":"dns","message":"no such host"},"status":0,"headers":{},"redirects":[],"attempts":0,"meta":null,` +
		`"fetched_at":"0001-01-01T00:00:00Z","content_type":"","charset":"","size":0,"text":null}` + "\n"
	if line.String() != want {
		t.Errorf("got %s", &line)
	}
}

func TestJSONBodies(t *testing.T) {
	for want, page := range map[string]*Page{
		`"text":"中文"}`:            {Charset: "gbk", Body: []byte("\xd6\xd0\xce\xc4")},
		`"text":"a"}`:             {Charset: "utf-8", Body: []byte("\xff\xfea\x00")},
		`"text":"b"}`:             {Charset: "utf-8", Body: []byte("\ufeffb")},
		"\"text\":\"c\ufffd\"}":   {Charset: "utf-8", Body: []byte("\ufeffc\xff")},
		`"text":"<\u2028\u0000"}`: {Charset: "utf-8", Body: []byte("<\u2028\x00")},
		`"text":""}`:              {Charset: "utf-8"},
		`"text":"understated"}`:   {Charset: "utf-8", Size: 2, Encoding: Gzip, Body: gzipped([]byte("understated"))},
		`"size":9,"text":null}`:   {Charset: "utf-8", Size: 9},
		`0,"body_base64":"AAE="}`: {Encoding: Gzip, Body: gzipped([]byte{0, 1})},
	} {
		if line, err := (FetchResult{Page: page}).MarshalJSON(); err != nil || !strings.HasSuffix(string(line), want) {
			t.Errorf("want %s, got %s, %v", want, line, err)
		}
	}
}

func TestJSONTextIsThePagesText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"a", "plain text", `"`, `\`, "\n", "\x00", "\x1f", " ", "#", "\x7f", "é", "€", "\u2028", "\u2029", "😀", "\xe2", "\xe2\x80", "\xff",
		"!", "]", "\t\t", "\u0722", "\u2013", "b\xdc", strings.Repeat("y", 61), strings.Repeat(`<a b="c">`+"\n", 20), strings.Repeat(`"`, 130),
		strings.Repeat("x", jsonPiece-2),
	})
	rapid.Check(t, func(t *rapid.T) {
		body := []byte(strings.Join(rapid.SliceOfN(pieces, 0, 30).Draw(t, "body"), ""))
		for _, page := range []*Page{
			{Body: body},
			{Encoding: Gzip, Body: gzipped(body)},
			{Source: sourceFunc(func() io.Reader { return iotest.HalfReader(bytes.NewReader(body)) })},
		} {
			page.Charset, page.Size = "utf-8", int64(len(body))
			line := must(FetchResult{Page: page}.MarshalJSON())
			var got struct{ Text string }
			if err := json.Unmarshal(line, &got); err != nil || got.Text != must(page.Text()) {
				t.Fatalf("got %.200q, %v", got.Text, err)
			}
			if !utf8.Valid(line) || bytes.ContainsAny(line, "\n\u2028\u2029") {
				t.Fatalf("not one line of UTF-8: %.200q", line)
			}
		}
	})
}

func TestResultsRoundTripThroughJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := draw[FetchResult](t)
		body := rapid.SliceOfN(rapid.Byte(), 1, 20).Draw(t, "body")
		binary := &Page{ContentType: "image/png", Size: int64(len(body)), Body: body}
		pages := []*Page{nil, binary, binary.WithoutBody(), TextPage("text/plain", "é"), TextPage("text/plain", "")}
		r.Page, r.Screenshot = rapid.SampledFrom(pages).Draw(t, "page"), rapid.SampledFrom(pages[:2]).Draw(t, "screenshot")
		r.Version, r.Key = WireVersion, ""
		var got FetchResult
		must(0, json.Unmarshal(must(json.Marshal(r)), &got))
		if want, got := unpack(must(AppendResult(nil, r))), unpack(must(AppendResult(nil, &got))); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

// meter notes how far the reading of a body gets ahead of the writing.
type meter struct{ size, read, written, mostAhead int }

func (m *meter) Read(p []byte) (int, error) {
	if m.read == m.size {
		return 0, io.EOF
	}
	n := copy(p, bytes.Repeat([]byte("a"), min(len(p), m.size-m.read)))
	m.read += n
	m.mostAhead = max(m.mostAhead, m.read-m.written)
	return n, nil
}

func (m *meter) Write(p []byte) (int, error) {
	m.written += len(p)
	return len(p), nil
}

func TestLargeBodiesAreStreamed(t *testing.T) {
	for _, charset := range []string{"utf-8", ""} {
		for _, write := range []func(*FetchResult, io.Writer) error{(*FetchResult).WriteJSON, (*FetchResult).WriteMsgpack} {
			m := &meter{size: 4 << 20}
			page := &Page{Charset: charset, Size: int64(m.size), Source: sourceFunc(func() io.Reader { return m })}
			if err := write(&FetchResult{Page: page}, m); err != nil || m.written < m.size || m.mostAhead > 1<<20 {
				t.Errorf("charset %q: %+v, %v", charset, m, err)
			}
		}
	}
}

func TestWriteMsgpackInlinesASource(t *testing.T) {
	r := typicalResult("<p>large</p>")
	stored := r.Page.Body
	r.Page.Body, r.Page.Chunks = nil, &Chunks{Count: 1}
	r.Page.Source = sourceFunc(func() io.Reader { return bytes.NewReader(stored) })
	var out bytes.Buffer
	must(0, r.WriteMsgpack(&out))
	if got := must(DecodeResult(out.Bytes())).Page; !reflect.DeepEqual(got, TextPage("text/html", "<p>large</p>")) {
		t.Errorf("got %+v", got)
	}
}

func TestABrokenBodyIsAnError(t *testing.T) {
	whole := gzipped(bytes.Repeat([]byte("text "), 100))
	for name, page := range map[string]Page{
		"cut gzip":    {Encoding: Gzip, Source: sourceFunc(func() io.Reader { return bytes.NewReader(whole[:len(whole)-4]) })},
		"lost source": {Source: sourceFunc(func() io.Reader { return iotest.ErrReader(errors.New("gone")) })},
		"only chunks": {Chunks: &Chunks{Count: 1}},
	} {
		for _, page.Charset = range []string{"utf-8", ""} {
			page.Size = 500
			if r := (FetchResult{Page: &page}); r.WriteJSON(io.Discard) == nil || r.WriteMsgpack(io.Discard) == nil {
				t.Errorf("%s was written with charset %q", name, page.Charset)
			}
		}
	}
	cut := Page{Charset: "utf-8", Size: 500, Encoding: Gzip, Body: whole[:len(whole)-4]}
	if _, err := (FetchResult{Page: &cut}).MarshalJSON(); err == nil {
		t.Error("a cut body was written")
	}
}
