package output

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base32"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// warcFormat writes WARC 1.1. A record's header gives its length and digest, so a body
// is read twice, which spares a copy on disk.
type warcFormat struct {
	// zip is nil for a file that is not compressed.
	zip     *gzip.Writer
	copied  []byte
	earlier *Earlier
}

func newWARC(gzipped bool, earlier *Earlier) *warcFormat {
	f := &warcFormat{copied: make([]byte, 32<<10), earlier: earlier}
	if gzipped {
		f.zip = newZip()
	}
	return f
}

const (
	warcInfo = "software: Fetchpoint\r\nformat: WARC File Format 1.1\r\n"
	warcDate = "2006-01-02T15:04:05.000000Z"
)

// record is one WARC record. Its block is head and then the stored bytes of payload.
type record struct {
	kind, id, url, contentType string
	date                       time.Time
	fields                     []field
	head                       []byte
	payload                    *task.Page
	// payloadSize is the length of the stored bytes, from measure.
	payloadSize int64
}

type field struct{ name, value string }

func (f *warcFormat) close() error { return nil }

func (f *warcFormat) begin(w io.Writer) error {
	return f.writeRecord(w, record{
		kind: "warcinfo", id: recordID(), date: time.Now(), contentType: "application/warc-fields",
		head: []byte(warcInfo),
	})
}

// write records each exchange that was completed, and then the result itself as metadata.
func (f *warcFormat) write(w io.Writer, r *task.FetchResult) error {
	date := cmp.Or(r.FetchedAt, time.Now())
	var lastID string
	for _, e := range exchanges(r) {
		e.date = cmp.Or(e.date, date)
		var err error
		if lastID, err = f.writeExchange(w, e, f.earlier.original(r.URL)); err != nil {
			return err
		}
	}
	var line bytes.Buffer
	if err := r.WithoutBodies().WriteJSON(&line); err != nil {
		return err
	}
	about := record{kind: "metadata", id: recordID(), date: date, contentType: "application/json", head: line.Bytes()}
	// Under the page's own URL, replay tools would show this record in its place.
	u, notURL := task.ParseURL(r.URL)
	if notURL == nil {
		about.url = "urn:result:" + u.String()
	}
	if lastID != "" {
		about.fields = []field{{"WARC-Concurrent-To", lastID}}
	}
	if err := f.writeRecord(w, about); err != nil || !r.Screenshot.HasBody() || notURL != nil {
		return err
	}
	shot := record{kind: "resource", id: recordID(), url: "urn:screenshot:" + u.String(), date: date, contentType: "image/png"}
	if err := f.measure(&shot, r.Screenshot); err != nil {
		return err
	}
	return f.writeRecord(w, shot)
}

func (f *warcFormat) writeExchange(w io.Writer, e exchange, original Original) (responseID string, err error) {
	url := e.url.String()
	response := record{kind: "response", id: recordID(), url: url, date: e.date, contentType: "application/http;msgtype=response"}
	if e.status == http.StatusNotModified {
		response.kind, response.fields = "revisit", revisitFields(url, original)
	} else if err := f.measure(&response, e.page); err != nil {
		return "", err
	}
	response.head = e.responseHead(response.payloadSize)
	if err := f.writeRecord(w, response); err != nil {
		return "", err
	}
	request := record{
		kind: "request", id: recordID(), url: url, date: e.date, contentType: "application/http;msgtype=request",
		fields: []field{{"WARC-Concurrent-To", response.id}}, head: e.requestHead(),
	}
	if e.mayHaveSentBody() {
		request.fields = append(request.fields, field{"WARC-Truncated", "unspecified"})
	}
	return response.id, f.writeRecord(w, request)
}

func revisitFields(url string, original Original) []field {
	fields := []field{
		{"WARC-Profile", "http://netpreserve.org/warc/1.1/revisits/server-not-modified"},
		{"WARC-Refers-To-Target-URI", cmp.Or(original.URL, url)}, {"WARC-Refers-To", original.RecordID}, {"WARC-Payload-Digest", original.PayloadDigest},
	}
	if !original.Date.IsZero() {
		fields = append(fields, field{"WARC-Refers-To-Date", original.Date.UTC().Format(warcDate)})
	}
	return fields
}

// measure makes page the record's payload.
func (f *warcFormat) measure(r *record, page *task.Page) (err error) {
	sum := sha1.New()
	r.payload = page
	r.payloadSize, err = f.copyStored(sum, page)
	r.fields = append(r.fields, field{"WARC-Payload-Digest", digest(sum)})
	return err
}

func (f *warcFormat) writeRecord(w io.Writer, r record) error {
	var header bytes.Buffer
	header.WriteString("WARC/1.1\r\n")
	fields := append([]field{
		{"WARC-Type", r.kind}, {"WARC-Record-ID", r.id}, {"WARC-Date", r.date.UTC().Format(warcDate)},
		{"WARC-Target-URI", r.url}, {"Content-Type", r.contentType},
		{"Content-Length", strconv.FormatInt(int64(len(r.head))+r.payloadSize, 10)},
	}, r.fields...)
	for _, field := range fields {
		if field.value != "" {
			writeField(&header, field.name, field.value)
		}
	}
	header.WriteString("\r\n")
	header.Write(r.head)
	if f.zip != nil {
		f.zip.Reset(w)
		w = f.zip
	}
	if _, err := w.Write(header.Bytes()); err != nil {
		return err
	}
	if size, err := f.copyStored(w, r.payload); err != nil {
		return err
	} else if size != r.payloadSize {
		return errors.New("the stored body changed while it was being read")
	}
	if _, err := io.WriteString(w, "\r\n\r\n"); err != nil || f.zip == nil {
		return err
	}
	return f.zip.Close()
}

func (f *warcFormat) copyStored(w io.Writer, page *task.Page) (int64, error) {
	stored, err := page.OpenStored()
	if err != nil {
		return 0, err
	}
	defer stored.Close()
	return io.CopyBuffer(w, stored, f.copied)
}

// digest is in the form that web archives' indexes use.
func digest(sum hash.Hash) string { return "sha1:" + base32.StdEncoding.EncodeToString(sum.Sum(nil)) }

// recordID returns a version 4 UUID.
func recordID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return fmt.Sprintf("<urn:uuid:%x-%x-%x-%x-%x>", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}
