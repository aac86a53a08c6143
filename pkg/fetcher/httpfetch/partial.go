package httpfetch

import (
	"cmp"
	"errors"
	"io"
	"math"
	"mime"
	"mime/multipart"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/content"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	// noBody stands for the size of a body that was not read.
	noBody = -1
	// unknownTotal is the total of a Content-Range that ends in "/*".
	unknownTotal = math.MaxInt64
	// maxParts bounds the parts of a multipart/byteranges body.
	maxParts = 1 << 14
)

// span is a run of bytes, with both ends included.
type span struct{ first, last int64 }

func (s span) size() int64 { return s.last - s.first + 1 }

// contentRange says which part of a whole a body is.
type contentRange struct {
	span
	total int64
	// inBytes is false for the units of APIs that page their lists, as in "items 0-9/200".
	inBytes bool
}

func (r contentRange) whole() bool { return r.first == 0 && r.size() == r.total }

// checkComplete refuses a response that says that it is only a part of the page, unless it is the
// part that the request asked for. wireSize counts the body's bytes before they were decoded.
func (x *exchange) checkComplete(response content.Response, wireSize int64) error {
	status := response.Status
	if status == http.StatusIMUsed && !x.message.has("A-Im") {
		return task.Errorf(task.KindTruncated, "the server answered 226 with changes to the page, which were not asked for")
	}
	header := first(response.Header["Content-Range"])
	if status != http.StatusPartialContent && (header == "" || status/100 != 2 || wireSize == noBody) {
		return nil
	}

	got, stated := parseContentRange(header)
	// Some proxies compress or inflate a body, and leave its Content-Range as it was.
	hasSize := func(size int64) bool { return wireSize == noBody || wireSize == size || x.result.Page.Size == size }
	asked := x.message.get("Range")
	wanted, askedInBytes := parseRange(asked)
	switch {
	case status != http.StatusPartialContent && (!got.inBytes || got.whole() || hasSize(got.total) || got.first == 0 && got.total == unknownTotal):
		return nil // nothing contradicts its status
	case wireSize != noBody && x.KeepFirst > 0 && got.inBytes && got.first == 0 && x.result.Page.Size == x.KeepFirst:
		return nil
	case got.inBytes && !hasSize(got.size()):
		return task.Errorf(task.KindTruncated, "the body has %d bytes, which does not fit its Content-Range %.80q", wireSize, header)
	case stated && got.whole():
		return nil
	case asked == "":
		return task.Errorf(task.KindTruncated,
			"the server answered %d with a part of the page (Content-Range %.80q), though no Range was asked for", status, header)
	case !askedInBytes: // whoever chose another unit must judge the answer
		return nil
	case got.inBytes && answers([]contentRange{got}, wanted):
		return nil
	case header == "" && len(wanted) > 1 && (wireSize == noBody || answers(multipartRanges(response.Header, x.result.Page), wanted)):
		return nil
	}
	return task.Errorf(task.KindTruncated, "the server answered %d with another part (Content-Range %.80q) than the Range %.80q", status, header, asked)
}

var contentRangeSyntax = regexp.MustCompile(`^([^\s\d=]*)[\s=]*(\d{1,18})\s*-\s*(\d{1,18})\s*/\s*(\d{1,18}|\*)$`)

func parseContentRange(header string) (r contentRange, ok bool) {
	parts := contentRangeSyntax.FindStringSubmatch(strings.TrimSpace(header))
	if parts == nil {
		return r, false
	}
	r = contentRange{span{number(parts[2]), number(parts[3])}, unknownTotal, strings.EqualFold(parts[1], "bytes")}
	if parts[4] != "*" {
		r.total = number(parts[4])
	}
	return r, true
}

// number reads digits. None give zero, and too many the largest number.
func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

// byteRange is one item of a Range header: "5-9", "5-", or "-5" for the last five bytes.
type byteRange struct{ from, to string }

var byteRangeSyntax = regexp.MustCompile(`^\s*(\d*)\s*-\s*(\d*)\s*$`)

func parseRange(header string) (ranges []byteRange, ok bool) {
	unit, items, _ := strings.Cut(header, "=")
	if !strings.EqualFold(strings.TrimSpace(unit), "bytes") {
		return nil, false
	}
	for item := range strings.SplitSeq(items, ",") {
		if parts := byteRangeSyntax.FindStringSubmatch(item); parts != nil {
			ranges = append(ranges, byteRange{parts[1], parts[2]})
		}
	}
	return ranges, true
}

// in returns the bytes that r means in a page of that size. They may be none.
func (r byteRange) in(total int64) span {
	switch {
	case r.from == "":
		return span{max(total-number(r.to), 0), total - 1}
	case r.to == "":
		return span{number(r.from), total - 1}
	}
	return span{number(r.from), min(number(r.to), total-1)}
}

// answers reports whether the parts hold every byte that was asked for, and none before the first
// or after the last. A server may join ranges, and with them the bytes between (RFC 9110, 15.3.7).
func answers(parts []contentRange, wanted []byteRange) bool {
	if len(parts) == 0 {
		return false
	}
	slices.SortFunc(parts, func(a, b contentRange) int { return cmp.Compare(a.first, b.first) })
	sent := span{first: parts[0].first}
	for _, part := range parts {
		sent.last = max(sent.last, part.last)
	}
	total := parts[0].total
	if total == unknownTotal { // the page may end where the answer does
		total = sent.last + 1
	}

	asked := span{first: math.MaxInt64, last: -1}
	for _, r := range wanted {
		want := r.in(total)
		if want.size() <= 0 {
			continue
		}
		asked = span{min(asked.first, want.first), max(asked.last, want.last)}
		for _, part := range parts {
			if part.first <= want.first {
				want.first = max(want.first, part.last+1)
			}
		}
		if want.size() > 0 {
			return false
		}
	}
	return sent == asked
}

// multipartRanges lists the parts of a multipart/byteranges body, or none if one of them is not whole.
func multipartRanges(header http.Header, page *task.Page) (ranges []contentRange) {
	mediaType, parameters, err := mime.ParseMediaType(header.Get("Content-Type"))
	if err != nil || mediaType != "multipart/byteranges" {
		return nil
	}
	body, err := page.Open()
	if err != nil {
		return nil
	}
	defer body.Close()
	parts := multipart.NewReader(body, parameters["boundary"])
	for range maxParts {
		part, err := parts.NextRawPart()
		if errors.Is(err, io.EOF) {
			return ranges
		}
		if err != nil {
			break
		}
		r, _ := parseContentRange(part.Header.Get("Content-Range"))
		size, err := io.Copy(io.Discard, part)
		if err != nil || !r.inBytes || size != r.size() {
			break
		}
		ranges = append(ranges, r)
	}
	return nil
}
