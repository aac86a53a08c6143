package content_test

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/content"
)

// Whatever is accepted must be readable by a consumer, at the size stated and within the cap.
func FuzzRead(f *testing.F) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte("<html>hello"))
	w.Close()
	f.Add("gzip", "text/html", packed.Bytes())
	f.Add("gzip", "", append(packed.Bytes(), "junk"...))
	f.Add("deflate, identity", "a/b+xml; charset=gbk", []byte{3, 0})
	f.Fuzz(func(t *testing.T, coding, contentType string, body []byte) {
		const limit = 1 << 16
		page, _, err := content.Read(t.Context(), content.Response{
			Status: http.StatusOK, Length: -1, Body: bytes.NewReader(body),
			Header: http.Header{"Content-Encoding": {coding}, "Content-Type": {contentType}},
		}, content.Options{MaxSize: limit})
		if err != nil {
			return
		}
		decoded, err := page.Bytes()
		if _, textErr := page.Text(); err != nil || textErr != nil || int64(len(decoded)) != page.Size || page.Size > limit {
			t.Fatalf("%d bytes of %d: %v, %v", len(decoded), page.Size, err, textErr)
		}
	})
}
