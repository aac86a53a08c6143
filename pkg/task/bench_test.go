package task

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func benchmark(b *testing.B, name string, run func()) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			run()
		}
	})
}

func BenchmarkURL(b *testing.B) {
	benchmark(b, "canonical", func() { must(ParseURL("https://www.shop.example/catalog/item-1041.html?colour=red")) })
	benchmark(b, "other", func() { must(ParseURL("https://www.Shop.example/catalog/größe 2.html")) })
}

func BenchmarkTask(b *testing.B) {
	t := &Task{ID: "k3-1041", URL: "https://www.shop.example/catalog/item-1041.html", State: State{Key: "k3-1041"}}
	packed := must(AppendTask(nil, t))
	parcel := AppendParcel(nil, 64, []byte(strings.Repeat(string(packed), 64)))
	benchmark(b, "validate", func() { must(t.Validate()) })
	benchmark(b, "encode", func() { must(AppendTask(packed[:0], t)) })
	benchmark(b, "decode", func() { must(DecodeTask(packed)) })
	benchmark(b, "split64", func() { SplitParcel(parcel) })
}

func BenchmarkResult(b *testing.B) {
	var html strings.Builder
	for i := 0; html.Len() < 30_000; i++ {
		fmt.Fprintf(&html, "<li class=\"item\"><a href=\"/item/%d\">Item %x</a> is described in a few words</li>\n", i, i*i*7919)
	}
	r := typicalResult(html.String())
	packed := must(AppendResult(nil, r))
	plain, bodiless := *r, r.WithoutBodies()
	plain.Page = TextPage("text/html", html.String())
	benchmark(b, "encode", func() { must(AppendResult(packed[:0], r)) })
	benchmark(b, "decode", func() { must(DecodeResult(packed)) })
	benchmark(b, "json/gzip", func() { must(0, r.WriteJSON(io.Discard)) })
	benchmark(b, "json/plain", func() { must(0, plain.WriteJSON(io.Discard)) })
	benchmark(b, "json/bodiless", func() { must(0, bodiless.WriteJSON(io.Discard)) })
}
