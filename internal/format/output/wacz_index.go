package output

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/net/html"

	"github.com/fetchpoint/fetchpoint/internal/base/text"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// indexEntry is the JSON of a line of a CDXJ index.
type indexEntry struct {
	URL      string `json:"url"`
	Mime     string `json:"mime,omitempty"`
	Status   string `json:"status,omitempty"`
	Digest   string `json:"digest,omitempty"`
	Length   int64  `json:"length,string"`
	Offset   int64  `json:"offset,string"`
	Filename string `json:"filename"`
}

// pageEntry is a line of a WACZ's list of pages.
type pageEntry struct {
	URL   string `json:"url"`
	Time  string `json:"ts"`
	Title string `json:"title,omitempty"`
	Seed  bool   `json:"seed,omitempty"`
}

// listedPage has the fields of a result that decide whether it is a page.
type listedPage struct {
	FinalURL    string       `json:"final_url"`
	Outcome     task.Outcome `json:"outcome"`
	ContentType string       `json:"content_type"`
	Charset     string       `json:"charset"`
	Status      int          `json:"status"`
	Depth       int          `json:"depth"`
	FetchedAt   time.Time    `json:"fetched_at"`
}

// indexer reads one of our WARC files, in which each record is a gzip member.
type indexer struct {
	lines [][]byte
	pages []byte
	// head is the start of the last response's body, if that is HTML.
	head []byte
}

// indexWARC returns a sorted CDXJ index, and the list of pages.
func indexWARC(warc io.ReadSeeker) (index, pages []byte, _ error) {
	x := &indexer{pages: []byte(`{"format":"json-pages-1.0","id":"pages","title":"All Pages"}` + "\n")}
	packed, member, plain := bufio.NewReaderSize(warc, 64<<10), new(gzip.Reader), bufio.NewReader(nil)
	for offset := int64(0); ; {
		if err := member.Reset(packed); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		member.Multistream(false)
		plain.Reset(member)
		record, err := readRecord(plain)
		if err != nil {
			return nil, nil, err
		}
		entry, err := x.take(record)
		_, skipErr := io.Copy(io.Discard, plain)
		end, seekErr := warc.Seek(0, io.SeekCurrent)
		if err := cmp.Or(err, skipErr, seekErr); err != nil {
			return nil, nil, err
		}
		end -= int64(packed.Buffered())
		if entry.URL != "" {
			entry.Offset, entry.Length, entry.Filename = offset, end-offset, waczArchive
			key := sortKey(entry.URL) + " " + record.date("WARC-Date").UTC().Format("20060102150405") + " "
			x.lines = append(x.lines, append([]byte(key), jsonLine(entry)...))
		}
		offset = end
	}
	slices.SortFunc(x.lines, bytes.Compare)
	return bytes.Join(x.lines, nil), x.pages, nil
}

// take returns a record's entry in the index, which has no URL if it needs none.
func (x *indexer) take(record *storedRecord) (indexEntry, error) {
	entry := indexEntry{URL: record.url("WARC-Target-URI"), Digest: record.Get("WARC-Payload-Digest")}
	switch kind := record.Get("WARC-Type"); kind {
	case "resource":
		entry.Mime, entry.Status = record.Get("Content-Type"), "200"
	case "response", "revisit":
		x.head = nil
		if response := record.response(); response != nil {
			entry.Status = strconv.Itoa(response.StatusCode)
			entry.Mime, _, _ = mime.ParseMediaType(response.Header.Get("Content-Type")) // it is only a hint
			if strings.Contains(entry.Mime, "html") {
				x.head = headOf(response.Body, response.Header.Get("Content-Encoding"))
			}
		}
		if kind == "revisit" {
			entry.Mime = "warc/revisit"
		}
	case "metadata":
		page, err := metadata[listedPage](record)
		x.listPage(page)
		return indexEntry{}, err
	default:
		return indexEntry{}, nil
	}
	return entry, nil
}

func headOf(body io.Reader, encoding string) []byte {
	if encoding == task.Gzip {
		inflated, err := gzip.NewReader(body)
		if err != nil {
			return nil
		}
		body = inflated
	}
	head, _ := io.ReadAll(io.LimitReader(body, 16<<10)) // a title is not worth an error
	return head
}

var titleElement = regexp.MustCompile(`(?is)<title[^>]*>(.*?)</title`)

func (x *indexer) listPage(p listedPage) {
	if p.Outcome != task.OK || p.Status/100 != 2 || !strings.Contains(p.ContentType, "html") {
		return
	}
	entry := pageEntry{URL: p.FinalURL, Time: p.FetchedAt.UTC().Format(time.RFC3339), Seed: p.Depth == 0}
	if title := titleElement.FindSubmatch(x.head); title != nil {
		words, _ := (&task.Page{Charset: p.Charset, Body: title[1]}).Text() // as above
		entry.Title = text.Clip(strings.Join(strings.Fields(html.UnescapeString(words)), " "), 300)
	}
	x.pages = append(x.pages, jsonLine(entry)...)
}

var wwwLabel = regexp.MustCompile(`^www\d*\.`)

// sortKey is a URL in the form by which web archives sort and find it, SURT.
func sortKey(url string) string {
	u, err := task.ParseURL(url)
	if err != nil {
		return strings.ReplaceAll(url, " ", "%20")
	}
	host := u.Site()
	if address, _ := netip.ParseAddr(host); !address.Is6() {
		labels := strings.Split(wwwLabel.ReplaceAllString(host, ""), ".")
		slices.Reverse(labels)
		host = strings.Join(labels, ",")
	}
	if u.Port != "" {
		host += ":" + u.Port
	}
	path, query, _ := strings.Cut(strings.ToLower(u.Target), "?")
	if query != "" {
		path += "?" + strings.Join(slices.Sorted(strings.SplitSeq(query, "&")), "&")
	}
	return host + ")" + path
}
