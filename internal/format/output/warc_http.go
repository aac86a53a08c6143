package output

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// exchange is one request and its response, to be written out again as HTTP/1.1.
type exchange struct {
	url            task.URL
	date           time.Time
	method         string
	status         int
	sent, received task.Header
	page           *task.Page
}

// exchanges returns a result's redirects and, if it came whole, its last response.
func exchanges(r *task.FetchResult) (all []exchange) {
	add := func(url string, e exchange) {
		var err error
		if e.url, err = task.ParseURL(url); err == nil && e.status != 0 {
			if !httpguts.ValidHeaderFieldName(e.method) {
				e.method = http.MethodGet
			}
			all = append(all, e)
		}
	}
	for _, hop := range r.Redirects {
		received := hop.Headers.Clone()
		if received.Get("Location") == "" {
			received.Set("Location", hop.Location)
		}
		add(hop.URL, exchange{date: hop.FetchedAt, method: hop.Method, status: hop.Status, received: received})
	}
	if r.Outcome.Success() || r.Outcome == task.HTTPError {
		add(cmp.Or(r.FinalURL, r.URL), exchange{
			date: r.FetchedAt, method: r.Method, status: r.Status, sent: r.RequestHeaders, received: r.Headers, page: r.Page,
		})
	}
	return all
}

func (e exchange) requestHead() []byte {
	header := e.sent.Clone()
	header.Set("Host", e.url.Authority())
	return messageHead(e.method+" "+e.url.Target+" HTTP/1.1", header)
}

// mayHaveSentBody reports whether the request had more to it than a result keeps.
func (e exchange) mayHaveSentBody() bool {
	return e.method == http.MethodPost || e.method == http.MethodPut || e.method == http.MethodPatch
}

// responseHead describes the body as it is stored. What the server said otherwise moves to X-Archive-Orig- headers.
func (e exchange) responseHead(storedSize int64) []byte {
	header := e.received.Clone()
	// A 304 or an answer to HEAD keeps its headers as they came, unless it has none: warcio cannot read such a response.
	if e.status != http.StatusNotModified && e.method != http.MethodHead || len(header) == 0 {
		encoding := ""
		if e.page != nil {
			encoding = e.page.Encoding
		}
		for _, f := range [...]field{
			{"Content-Length", strconv.FormatInt(storedSize, 10)}, {"Content-Encoding", encoding}, {"Transfer-Encoding", ""},
		} {
			said := header.Values(f.name)
			header.Del(f.name)
			if f.value != "" {
				header.Set(f.name, f.value)
			}
			if len(said) > 0 && !slices.Equal(said, []string{f.value}) {
				header.Set("X-Archive-Orig-"+f.name, said...)
			}
		}
	}
	return messageHead(fmt.Sprintf("HTTP/1.1 %03d %s", e.status, http.StatusText(e.status)), header)
}

func messageHead(firstLine string, header task.Header) []byte {
	head := bytes.NewBufferString(firstLine + "\r\n")
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			if httpguts.ValidHeaderFieldName(name) {
				writeField(head, name, value)
			}
		}
	}
	head.WriteString("\r\n")
	return head.Bytes()
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

func writeField(out *bytes.Buffer, name, value string) {
	out.WriteString(name)
	out.WriteString(": ")
	out.WriteString(lineBreaks.Replace(value))
	out.WriteString("\r\n")
}
