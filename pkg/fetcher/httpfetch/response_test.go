package httpfetch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const ok200 = "HTTP/1.1 200 OK\r\n"

func coded(coding, body string) string {
	return ok200 + "Content-Encoding: " + coding + "\r\n\r\n" + body
}

func brotlied(text string) string {
	return packed(func(w io.Writer) *brotli.Writer { return brotli.NewWriterLevel(w, 2) }, text)
}

func zstded(text string) string {
	return packed(func(w io.Writer) *zstd.Encoder { return must(zstd.NewWriter(w, zstd.WithWindowSize(1<<20))) }, text)
}

func noise(size int) string {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return string(data)
}

func TestResponsesThatBrowsersAccept(t *testing.T) {
	rawDeflate := packed(func(w io.Writer) *flate.Writer { return must(flate.NewWriter(w, 5)) }, "hello")
	for name, response := range map[string]string{
		"chunked twice":      ok200 + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n",
		"chunks and length":  ok200 + "Content-Length: 1\r\nTransfer-Encoding: Chunked\r\n\r\n2 ;x\nhe\n3\r\nllo\r\n0\r\nTrailer: 1\r\n",
		"a line, no colon":   ok200 + "nonsense\r\nBad Name: 1\r\nContent-Length : 5\r\n\r\nhello and more",
		"bare line feeds":    "\r\nhttp/1.1  200\nA: \x00\x01\n folded\nContent-Length: 5, 5\n\nhello",
		"an empty length":    ok200 + "Content-Length:\r\n\r\nhello",
		"interim responses":  "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nContent-Length: 1\r\n\r\n" + ok200 + "\r\nhello",
		"a long header":      ok200 + "A: " + strings.Repeat("a", 50_000) + "\r\n\r\nhello",
		"gzip":               coded("x-gzip", gzipped("hello")),
		"gzip in members":    coded("gzip", gzipped("he")+gzipped("")+gzipped("llo")),
		"gzip and then junk": coded("gzip", gzipped("hello")+"\n<!-- 3 ms -->"),
		"deflate":            coded("deflate", packed(zlib.NewWriter, "hello")),
		"raw deflate":        coded("deflate", rawDeflate),
		"zstd":               coded("zstd", zstded("hello")),
		"layers in a list":   coded("gzip, BR", brotlied(gzipped("hello"))),
		"layers in two":      coded("gzip\r\nContent-Encoding: br", brotlied(gzipped("hello"))),
		"a charset as such":  coded("UTF-8", "hello"),
	} {
		t.Run(name, func(t *testing.T) {
			result := newClient(t).get(replying(t, response))
			equal(t, "text", must(result.Page.Text()), "hello")
			equal(t, "size and digest", fmt.Sprint(result.Page.Size, result.Digest), "5b5e9c1ad071b3e7fc779cfaa5e523818")
		})
	}
}

func TestBrokenResponsesAreNeverOK(t *testing.T) {
	text := noise(300)
	whole := gzipped(text)
	for kind, responses := range map[task.Kind][]string{
		task.KindReset: {""},
		task.KindTruncated: {
			ok200 + "A: b\r\n", ok200 + "Content-Length: 9\r\n\r\nhello", ok200 + "Transfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n",
			coded("gzip", whole[:100]), coded("gzip", whole[:5]), coded("gzip", whole[:len(whole)-8]), coded("gzip", whole+whole[:4]),
			coded("br", brotlied(text)[:100]), coded("zstd", zstded(text)[:100]), coded("deflate", packed(zlib.NewWriter, text)[:100]),
			coded("br\r\nContent-Length: 999", brotlied(text)),
		},
		task.KindCorrupt: {
			coded("gzip", whole[:100]+"x"+whole[101:]), coded("gzip", "<html>not gzip</html>"), coded("compress", "x"),
			coded("zstd", "not zstd at all"), coded("gzip,gzip,gzip,gzip,gzip", gzipped(gzipped(gzipped(gzipped(whole))))),
		},
		task.KindProtocol: {
			"SSH-2.0-x\r\n", "<html>", "HTTP/1.1 20 OK\r\n\r\n", "HTTP/1.1 101 Switching\r\n\r\n",
			ok200 + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", ok200 + "Transfer-Encoding: chunked\r\n\r\nzz\r\n",
			ok200 + "Transfer-Encoding: chunked\r\n\r\n1\r\nab\r\n0\r\n\r\n",
		},
		task.KindTooLarge: {
			ok200 + strings.Repeat("A: b\r\n", 20_000), strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 5000),
			ok200 + "A: " + strings.Repeat("\xe9", 40_000) + "\r\n\r\n", ok200 + "Content-Length: 99999999999999999999\r\n\r\n",
		},
	} {
		for i, response := range responses {
			t.Run(fmt.Sprint(kind, i), func(t *testing.T) {
				newClient(t).fails(&task.Task{URL: replying(t, response)}, kind, maybeSent)
			})
		}
	}
}

func TestAnErrorPageWhereAGzipFileWasAskedFor(t *testing.T) {
	for _, label := range []string{"", "Content-Encoding: gzip\r\n"} {
		result := newClient(t).get(replying(t, "HTTP/1.1 404 No\r\n"+label+"\r\n<p>Not here") + "sitemap.xml.gz")
		equal(t, "result", fmt.Sprint(result.Status, must(result.Page.Text())), "404<p>Not here")
	}
}

func TestResponsesWithNoBody(t *testing.T) {
	statuses := map[string]int{"/head": 200, "/empty": 200, "/204": 204, "/304": 304}
	onEachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		if r.Method == http.MethodHead {
			w.Header().Set("Content-Length", "99999999999")
		}
		w.WriteHeader(statuses[r.URL.Path])
	}, func(t *testing.T, c *client, o *origin) {
		for _, result := range []*task.FetchResult{c.result(&task.Task{URL: o.URL + "/head", Method: "HEAD"}), c.get(o.URL + "/204"), c.get(o.URL + "/304")} {
			equal(t, result.URL, result.Page == nil && result.Outcome.Success(), true)
		}
		equal(t, "an empty page", c.text(o.URL+"/empty"), "")
		equal(t, "connections", o.opened.Load(), 1)
	})
}

func TestGzipIsAskedForAndKeptAsItCame(t *testing.T) {
	onEachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		send(w, gzipped("hello"))
	}, func(t *testing.T, c *client, o *origin) {
		page := c.get(o.URL).Page
		equal(t, "stored", o.header("Accept-Encoding")+page.Encoding+string(page.Body), "gzipgzip"+gzipped("hello"))
		c.Compression = false
		c.get(o.URL)
		equal(t, "with compression off", o.header("Accept-Encoding"), "identity")
	})
}

func TestSizeCaps(t *testing.T) {
	c, text := newClient(t), strings.Repeat("a", 1000)
	for _, response := range []string{ok200 + "\r\n" + text, ok200 + "Content-Length: 1000\r\n\r\n" + text, coded("gzip", gzipped(text)), coded("br", brotlied(text))} {
		url := replying(t, response)
		c.MaxSize, c.MaxWireSize = 1000, 0
		equal(t, "at the cap", c.text(url), text)
		c.MaxSize, c.MaxWireSize = 999, 5000
		contains(t, c.fails(&task.Task{URL: url}, task.KindTooLarge, maybeSent), "max_size")
		c.MaxSize, c.MaxWireSize = 1000, 5
		contains(t, c.fails(&task.Task{URL: url}, task.KindTooLarge, maybeSent), "max_wire_size")
	}
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestBombsEndAtTheCapInFlatMemory(t *testing.T) {
	zeros := strings.Repeat("\x00", 1<<20)
	for coding, bomb := range map[string]string{
		"gzip": strings.Repeat(gzipped(zeros), 1024), "zstd": strings.Repeat(zstded(zeros), 1024), "br": brotlied(strings.Repeat(zeros, 33)),
	} {
		c, url := newClient(t), replying(t, coded(coding, bomb))
		if used := allocatedBy(func() { c.fails(&task.Task{URL: url}, task.KindTooLarge, maybeSent) }); used > 20<<20 {
			t.Errorf("%s took %d bytes", coding, used)
		}
	}
}

func TestLargeBodiesGoToANamelessFile(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	c, large := newClient(t), noise(600<<10)
	for size, inMemory := range map[int]bool{512 << 10: true, 512<<10 + 1: false} {
		for _, length := range []string{"", fmt.Sprintf("Content-Length: %d\r\n", size)} {
			page := c.get(replying(t, ok200+length+"\r\n"+large[:size])).Page
			equal(t, "in memory", page.Source == nil && page.Body != nil, inMemory)
			equal(t, "intact", string(must(page.Bytes())) == large[:size], true)
		}
	}
	plain := c.get(replying(t, ok200+"\r\n"+large))
	for _, response := range []string{coded("gzip", gzipped(large)), coded("gzip", gzipped(large)+"junk"), coded("zstd", zstded(large))} {
		result := c.get(replying(t, response))
		equal(t, "digest", result.Digest, plain.Digest)
		equal(t, "intact", result.Page.Source != nil && bytes.Equal(must(result.Page.Bytes()), []byte(large)), true)
	}
	if runtime.GOOS == "windows" {
		return
	}
	equal(t, "files left", len(must(os.ReadDir(folder))), 0)

	t.Setenv("TMPDIR", filepath.Join(folder, "missing"))
	url := replying(t, ok200+"\r\n"+large)
	_, err := c.do(&task.Task{URL: url})
	equal(t, "with no disk, overloaded", errors.Is(err, fetcher.ErrOverloaded), true)
	c.fails(&task.Task{URL: url, Method: "POST"}, task.KindInterrupted, maybeSent)
}

func TestKeepFirstEndsAnEndlessBody(t *testing.T) {
	onEachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		piece := "0123456789"
		if r.URL.Path == "/gzip" {
			w.Header().Set("Content-Encoding", "gzip")
			piece = gzipped(piece)
		}
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, piece)
		}
	}, func(t *testing.T, c *client, o *origin) {
		for _, url := range []string{o.URL + "/plain", o.URL + "/gzip"} {
			result := must(must(c.open(url)).Fetch(t.Context(), &fetcher.Request{Task: &task.Task{URL: url}, URL: must(task.ParseURL(url)), KeepFirst: 12}))
			equal(t, url, must(result.Page.Text()), "012345678901")
		}
	})
}

func TestCharsetsAndBinaryContent(t *testing.T) {
	const nihao = "\xc4\xe3\xba\xc3"
	const meta = `<meta http-equiv="Content-Type" content="text/html; charset=gb2312">`
	for name, p := range map[string]struct {
		contentType, body, want string
		site                    fetcher.Settings
		task                    task.Task
	}{
		"BOM over header":  {contentType: "text/html; charset=cp1251", body: "\xef\xbb\xbfé", want: "é"},
		"GBK in gb2312":    {contentType: "text/html", body: meta + "\xe9\x46", want: meta + "镕"},
		"quoted label":     {contentType: `Text/Plain;Charset="GBK"`, body: nihao, want: "你好"},
		"forced by site":   {contentType: "text/html; charset=utf-8", body: nihao, want: "你好", site: fetcher.Settings{Charset: "gbk"}},
		"forced by task":   {contentType: "text/html", body: nihao, want: "你好", site: fetcher.Settings{Charset: "big5"}, task: task.Task{Charset: "gbk"}},
		"fallback":         {contentType: "text/html", body: nihao, want: "дЦ╨ц", site: fetcher.Settings{FallbackCharset: "koi8-r"}},
		"JSON":             {contentType: "application/ld+json", body: `"é"`, want: `"é"`},
		"no type":          {body: "<html>é", want: "<html>é"},
		"an image":         {contentType: "image/png; charset=utf-8", body: "x"},
		"a mislabelled gz": {contentType: "text/xml", body: gzipped("x")},
		"binary by site":   {contentType: "text/html", body: "x", site: fetcher.Settings{Binary: true}},
		"binary by task":   {contentType: "text/html", body: "x", task: task.Task{Binary: true}},
	} {
		c := newClient(t)
		c.Charset, c.FallbackCharset, c.Binary = p.site.Charset, p.site.FallbackCharset, p.site.Binary
		p.task.URL = replying(t, coded("gzip\r\nContent-Type: "+p.contentType, gzipped(p.body)))
		page := c.result(&p.task).Page
		equal(t, name+": bytes", string(must(page.Bytes())), p.body)
		if equal(t, name+": is text", page.IsText(), p.want != ""); page.IsText() {
			equal(t, name, must(page.Text()), p.want)
		}
	}
}
