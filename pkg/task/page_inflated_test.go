package task

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/base/buffers"
)

func TestAnInflatedBodyIsReusedOnlyIfNothingCanStillReadIt(t *testing.T) {
	text := strings.Repeat("a page ", 1000)
	for _, readFirst := range []bool{false, true} {
		page := &Page{ContentType: "text/plain", Charset: "utf-8", Size: int64(len(text)), Encoding: Gzip, Body: gzipped([]byte(text))}
		plain := append(buffers.Get(len(text)), text...)
		page.KeepInflated(plain)
		copied := *page
		var reader io.Reader = strings.NewReader(text)
		if readFirst {
			reader, _ = copied.Open()
		}
		for range 2 {
			if line, err := (FetchResult{Page: page}).MarshalJSON(); err != nil || !bytes.Contains(line, []byte(text)) {
				t.Fatalf("wrote %.100s (%v)", line, err)
			}
			if page.HasInflated() != readFirst {
				t.Fatalf("read first: %t, but kept: %t", readFirst, page.HasInflated())
			}
			if !readFirst {
				clear(plain) // as its next user may
			}
		}
		early, _ := io.ReadAll(reader)
		if late, err := copied.Text(); string(early) != text || late != text {
			t.Errorf("read first: %t, and then %.20q and %.20q (%v)", readFirst, early, late, err)
		}
	}
}
