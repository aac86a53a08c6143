package task

import (
	"bytes"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
)

// BenchmarkCodec sets this package's struct coding beside the msgpack library's, on the four steps
// that each page takes. The library gets its best case: a reused coder, and no check of UTF-8.
func BenchmarkCodec(b *testing.B) {
	t := &Task{ID: "k3-1041", URL: "https://www.shop.example/catalog/item-1041.html", State: State{Key: "k3-1041"}}
	r := typicalResult("<p>A tiny page</p>")
	packedTask, packedResult := must(AppendTask(nil, t)), must(AppendResult(nil, r))

	var (
		out     bytes.Buffer
		in      bytes.Reader
		scratch = make([]byte, 0, 4096)
		encoder = msgpack.NewEncoder(&out)
		decoder = msgpack.NewDecoder(&in)
	)
	encoder.UseCompactInts(true)
	encode := func(message any) {
		out.Reset()
		must(0, encoder.Encode(message))
	}
	decode := func(data []byte, message any) {
		must(0, checkBounds(data))
		in.Reset(data)
		must(0, decoder.Decode(message))
	}

	benchmark(b, "encode-task/ours", func() { must(AppendTask(scratch, t)) })
	benchmark(b, "encode-task/library", func() { encode(t) })
	benchmark(b, "decode-task/ours", func() { must(DecodeTask(packedTask)) })
	benchmark(b, "decode-task/library", func() { decode(packedTask, new(Task)) })
	benchmark(b, "encode-result/ours", func() { must(AppendResult(scratch, r)) })
	benchmark(b, "encode-result/library", func() { encode(r) })
	benchmark(b, "decode-result/ours", func() { must(DecodeResult(packedResult)) })
	benchmark(b, "decode-result/library", func() { decode(packedResult, new(FetchResult)) })
}
