package httpfetch

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// ranged is a response with a Content-Range, unless that is empty, and any more header lines.
func ranged(status int, contentRange, body string, more ...string) string {
	if contentRange != "" {
		more = append(more, "Content-Range: "+contentRange)
	}
	more = append(more, fmt.Sprint("Content-Length: ", len(body)))
	return fmt.Sprintf("HTTP/1.1 %d X\r\n%s\r\n\r\n%s", status, strings.Join(more, "\r\n"), body)
}

// byteRanges is a multipart response. Each part is its Content-Range, a colon and its bytes.
func byteRanges(parts ...string) string {
	var body strings.Builder
	for _, part := range parts {
		contentRange, text, _ := strings.Cut(part, ":")
		fmt.Fprintf(&body, "--B\r\nContent-Range: bytes %s\r\n\r\n%s\r\n", contentRange, text)
	}
	return ranged(206, "", body.String()+"--B--\r\n", "Content-Type: multipart/byteranges; boundary=B")
}

func TestOnlyThePartThatWasAskedForIsAPage(t *testing.T) {
	const gzip = "Content-Encoding: gzip"
	packed := gzipped("abcdef")
	for name, c := range map[string]struct {
		method, asked, response string
		ok                      bool
	}{
		"unasked":                  {response: ranged(206, "bytes 0-2/6", "abc")},
		"unasked, the end":         {response: ranged(206, "bytes 3-5/6", "def")},
		"unasked, no total":        {response: ranged(206, "bytes 0-2/*", "abc")},
		"unasked, no range":        {response: ranged(206, "", "abc")},
		"unasked, in parts":        {response: byteRanges("0-1/6:ab", "4-5/6:ef")},
		"unasked, of a list":       {response: ranged(206, "items 0-9/50", "[]")},
		"unasked, compressed":      {response: ranged(206, "bytes 5-14/99", packed[5:15], gzip)},
		"unasked, HEAD":            {method: "HEAD", response: ranged(206, "bytes 0-2/6", "")},
		"unasked, POST":            {method: "POST", response: ranged(206, "bytes 0-2/6", "abc")},
		"whole in name only":       {response: ranged(206, "bytes 0-5/6", "abc")},
		"a delta":                  {response: ranged(226, "", "+x", "IM: vcdiff")},
		"whole":                    {response: ranged(206, "bytes 0-5/6", "abcdef"), ok: true},
		"whole, oddly written":     {response: ranged(206, "Bytes=0-5 / 6", "abcdef"), ok: true},
		"whole, compressed":        {response: ranged(206, fmt.Sprintf("bytes 0-%d/%d", len(packed)-1, len(packed)), packed, gzip), ok: true},
		"whole, compressed later":  {response: ranged(206, "bytes 0-5/6", packed, gzip), ok: true},
		"whole, HEAD":              {method: "HEAD", response: ranged(206, "bytes 0-5/6", ""), ok: true},
		"a whole list":             {response: ranged(206, "items 0-9/10", "[]"), ok: true},
		"200 with a part":          {response: ranged(200, "bytes 0-2/6", "abc")},
		"200 with a stale header":  {response: ranged(200, "bytes 0-2/6", "abcdef"), ok: true},
		"200 with a page of items": {response: ranged(200, "0-9/50", "[]"), ok: true},
		"200 to HEAD":              {method: "HEAD", response: ranged(200, "bytes 0-2/6", ""), ok: true},

		"asked":                 {asked: "bytes=1-2", response: ranged(206, "bytes 1-2/6", "bc"), ok: true},
		"asked, in a 200":       {asked: "bytes=1-2", response: ranged(200, "bytes 1-2/6", "bc"), ok: true},
		"asked, and ignored":    {asked: "bytes=1-2", response: ranged(200, "", "abcdef"), ok: true},
		"asked past the end":    {asked: "bytes=4-99999999999999999999", response: ranged(206, "bytes 4-5/6", "ef"), ok: true},
		"asked for the rest":    {asked: "bytes=4-", response: ranged(206, "bytes 4-5/*", "ef"), ok: true},
		"asked for the last":    {asked: "bytes=-2", response: ranged(206, "bytes 4-5/6", "ef"), ok: true},
		"asked in another unit": {asked: "items=0-9", response: ranged(206, "items 0-9/50", "[]"), ok: true},
		"asked for two":         {asked: "bytes=4-,0-1,9-", response: byteRanges("4-5/6:ef", "0-1/6:ab"), ok: true},
		"two joined":            {asked: "bytes=0-1,3-4", response: ranged(206, "bytes 0-4/6", "abcde"), ok: true},
		"another start":         {asked: "bytes=1-2", response: ranged(206, "bytes 0-2/6", "abc")},
		"less than asked":       {asked: "bytes=0-", response: ranged(206, "bytes 0-2/6", "abc")},
		"less than stated":      {asked: "bytes=0-2", response: ranged(206, "bytes 0-2/6", "ab")},
		"not stated":            {asked: "bytes=0-2", response: ranged(206, "", "abc")},
		"one of three missing":  {asked: "bytes=0-0,2-2,4-4", response: byteRanges("0-0/6:a", "4-4/6:e")},
		"one of two cut":        {asked: "bytes=0-1,4-5", response: byteRanges("0-1/6:ab", "4-5/6:e")},
	} {
		t.Run(name, func(t *testing.T) {
			request := &task.Task{URL: replying(t, c.response), Method: c.method}
			if c.asked != "" {
				request.Headers.Set("range", c.asked)
			}
			if c.ok {
				equal(t, "outcome", newClient(t).result(request).Outcome, task.OK)
			} else {
				newClient(t).fails(request, task.KindTruncated, maybeSent)
			}
		})
	}
}

func TestADeltaThatWasAskedFor(t *testing.T) {
	result := newClient(t).result(&task.Task{URL: replying(t, ranged(226, "", "+x")), Headers: task.Header{"A-IM": {"vcdiff"}}})
	equal(t, "body", string(must(result.Page.Bytes())), "+x")
}

func keepFirst(c *client, url string, size int64) (string, error) {
	request := &fetcher.Request{Task: &task.Task{URL: url}, URL: must(task.ParseURL(url)), KeepFirst: size}
	result, err := must(c.open(url)).Fetch(c.t.Context(), request)
	if err != nil {
		return "", err
	}
	return result.Page.Text()
}

func TestASitesRangeIsForItsPagesAlone(t *testing.T) {
	onEachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "a.txt", time.Time{}, strings.NewReader("abcdef"))
	}, func(t *testing.T, c *client, o *origin) {
		c.Headers = map[string]string{"range": "bytes=1-2"}
		equal(t, "a page", c.text(o.URL), "bc")
		equal(t, "robots.txt", must(keepFirst(c, o.URL, 100)), "abcdef")
		two := c.result(&task.Task{URL: o.URL, Headers: task.Header{"Range": {"bytes=0-0,-1"}}})
		equal(t, "two ranges", two.Page.ContentType, "multipart/byteranges")
	})
}

func TestKeepFirstNeedsAllThatItKeeps(t *testing.T) {
	for response, want := range map[string]string{
		ranged(206, "bytes 0-4/9", "abcde"): "abcd",
		ranged(206, "bytes 0-1/2", "ab"):    "ab",
		ranged(206, "bytes 0-1/9", "ab"):    "truncated",
		ranged(206, "bytes 2-6/9", "cdefg"): "truncated",
	} {
		got, err := keepFirst(newClient(t), replying(t, response), 4)
		var kind task.Kind
		if err != nil {
			kind = task.AsError(err, "").Kind
		}
		equal(t, response, cmp.Or(got, string(kind)), want)
	}
}
