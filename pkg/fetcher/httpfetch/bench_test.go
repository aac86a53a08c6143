package httpfetch

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// pageServer serves 80 KB of gzipped HTML, at next to no cost of its own.
func pageServer(b *testing.B) string {
	var page strings.Builder
	page.WriteString(`<html><head><meta charset="utf-8"></head><body>`)
	for random := rand.New(rand.NewPCG(1, 2)); page.Len() < 80<<10; {
		fmt.Fprintf(&page, `<li><a class="reference" href="/item/%x">Item %d</a></li>`, random.Uint32(), random.IntN(999))
	}
	body := gzipped(page.String())
	response := fmt.Appendf(nil, "%sContent-Type: text/html\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s", ok200, len(body), body)
	return "http://" + listen(b, func(conn net.Conn) {
		for in := bufio.NewReader(conn); readRequest(in) != ""; {
			_, _ = conn.Write(response)
		}
	})
}

func BenchmarkFetch(b *testing.B) {
	c, url := newClient(b), pageServer(b)
	f, r := must(c.open(url)), must(fetcher.NextRequest(&task.Task{URL: url}))
	b.ReportAllocs()
	for b.Loop() {
		must(f.Fetch(b.Context(), r))
	}
}

// BenchmarkBareNetHTTP is the floor to compare with: it inflates each page and keeps nothing.
func BenchmarkBareNetHTTP(b *testing.B) {
	transport, request := &http.Transport{}, must(http.NewRequest(http.MethodGet, pageServer(b), nil))
	defer transport.CloseIdleConnections()
	request.Header.Set("Accept-Encoding", "gzip")
	var inflater gzip.Reader
	b.ReportAllocs()
	for b.Loop() {
		body := must(transport.RoundTrip(request)).Body
		equal(b, "inflating", inflater.Reset(body), nil)
		must(io.Copy(io.Discard, &inflater))
		body.Close()
	}
}

func BenchmarkOpen(b *testing.B) {
	c := newClient(b)
	b.ReportAllocs()
	for b.Loop() {
		must(c.Open(fetcher.Site{Name: "site.test", Settings: &c.Settings}))
	}
}
