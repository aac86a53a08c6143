package content_test

import (
	"bytes"
	"net/http"
	"strings"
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

func TestAPageIsTheSameWhetherOrNotItKeepsItsInflatedForm(t *testing.T) {
	pack := func(members ...string) []byte {
		var packed bytes.Buffer
		for _, member := range members {
			w := gzip.NewWriter(&packed)
			_, _ = w.Write([]byte(member))
			w.Close()
		}
		return packed.Bytes()
	}
	long := strings.Repeat("<p>é", 40_000)
	for name, c := range map[string]struct {
		members []string
		kept    bool
	}{
		"small": {[]string{"<html>hello"}, true}, "several pieces": {[]string{long}, true}, "too large": {[]string{strings.Repeat(long, 6)}, false},
		"two members": {[]string{long, "end"}, false}, "an empty last member": {[]string{long, ""}, false},
	} {
		var digests [2]string
		for i, keep := range []bool{false, true} {
			page, digest, err := content.Read(t.Context(), content.Response{
				Status: http.StatusOK, Length: -1, Body: bytes.NewReader(pack(c.members...)), Header: http.Header{"Content-Encoding": {"gzip"}},
			}, content.Options{KeepInflated: keep})
			if err != nil {
				t.Fatal(err)
			}
			text, err := page.Text()
			if err != nil || text != strings.Join(c.members, "") || page.ContentType != "text/html" || page.HasInflated() != (keep && c.kept) {
				t.Errorf("%s, keep %t: %d bytes of %s, kept %t, %v", name, keep, len(text), page.ContentType, page.HasInflated(), err)
			}
			digests[i], page.Body = digest, pack("a point's own")
			if text, _ := page.Text(); text != "a point's own" {
				t.Errorf("%s: a replaced body reads as %.20q", name, text)
			}
		}
		if digests[0] != digests[1] {
			t.Errorf("%s: digests %v", name, digests)
		}
	}
}
