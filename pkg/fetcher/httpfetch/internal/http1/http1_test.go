package http1_test

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/http/httpguts"
	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/http1"
)

func read(wire io.Reader) (*http1.Response, string, error) {
	response, err := http1.Read(bufio.NewReaderSize(wire, 16), "GET")
	if err != nil {
		return nil, "", err
	}
	body, err := io.ReadAll(response)
	return response, string(body), err
}

func TestABodyIsWholeOrAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		chunks := rapid.SliceOf(rapid.StringMatching(`[a0\r\n]{1,40}`)).Draw(t, "chunks")
		want := strings.Join(chunks, "")
		wire, trailer := fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(want), want), ""
		if rapid.Bool().Draw(t, "chunked") {
			wire, trailer = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "\r\n"
			for _, chunk := range chunks {
				wire += fmt.Sprintf("%x\r\n%s\r\n", len(chunk), chunk)
			}
			wire += "0\r\n"
		}
		if response, body, err := read(iotest.OneByteReader(strings.NewReader(wire + trailer))); err != nil || body != want || !response.Reusable() {
			t.Fatalf("got %q, %v", body, err)
		}
		cut := wire[:rapid.IntRange(0, len(wire)-1).Draw(t, "cut")]
		if _, _, err := read(strings.NewReader(cut)); err == nil {
			t.Fatalf("%q passed for whole", cut)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\nA: b\r\n c\r\nContent-Length: 2\r\n\r\nok")
	f.Add("HTTP/1.1 100\n\nHTTP/1.1 404\nTransfer-Encoding: chunked\n\n1;x\na\n0\nT: 1\n\n")
	f.Fuzz(func(t *testing.T, wire string) {
		response, body, err := read(strings.NewReader(wire))
		if err != nil {
			return
		}
		if response.Status < 200 || response.Status > 999 || response.Length >= 0 && response.Length != int64(len(body)) {
			t.Fatalf("%+v with %q", response, body)
		}
		for name, values := range response.Header {
			if !httpguts.ValidHeaderFieldName(name) || strings.ContainsAny(strings.Join(values, ""), "\r\n\x00") {
				t.Fatalf("header %q: %q", name, values)
			}
		}
	})
}
