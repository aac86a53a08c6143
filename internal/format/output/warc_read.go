package output

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	// maxRecordHead bounds the header of a record, and that of the HTTP message in it.
	maxRecordHead = 1 << 20
	// maxDigested bounds the inflating of a body in another program's archive.
	maxDigested = 1 << 30
)

// storedRecord is a WARC record that is being read.
type storedRecord struct {
	textproto.MIMEHeader
	block *io.LimitedReader
}

// readRecord reads the header of the next record, whose block the caller must then skip. It returns io.EOF if there is none.
func readRecord(r *bufio.Reader) (*storedRecord, error) {
	var head []byte
	for {
		line, err := r.ReadSlice('\n')
		blank := len(bytes.TrimSpace(line)) == 0 && (head == nil || head[len(head)-1] == '\n')
		switch {
		case errors.Is(err, io.EOF) && (head != nil || !blank):
			return nil, io.ErrUnexpectedEOF
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		case len(head) > maxRecordHead:
			return nil, errors.New("a WARC record's header is too long")
		case !blank:
			head = append(head, line...)
		case head != nil:
			return parseRecord(head, r)
		}
	}
}

func parseRecord(head []byte, rest io.Reader) (*storedRecord, error) {
	version, fields, _ := bytes.Cut(append(head, "\r\n"...), []byte("\n"))
	header, err := textproto.NewReader(bufio.NewReader(bytes.NewReader(fields))).ReadMIMEHeader()
	size, notNumber := strconv.ParseUint(header.Get("Content-Length"), 10, 63)
	if err != nil || notNumber != nil || !bytes.HasPrefix(version, []byte("WARC/")) {
		return nil, errors.New("a WARC record's header is garbled")
	}
	return &storedRecord{header, &io.LimitedReader{R: rest, N: int64(size)}}, nil
}

func (r *storedRecord) skip() error {
	if _, err := io.Copy(io.Discard, r.block); err != nil || r.block.N == 0 {
		return err
	}
	return io.ErrUnexpectedEOF
}

func (r *storedRecord) url(field string) string { return strings.Trim(r.Get(field), "<>") }

func (r *storedRecord) date(field string) time.Time {
	date, _ := time.Parse(time.RFC3339, r.Get(field)) // zero if it has none
	return date
}

// response reads the HTTP message of a response or revisit record, or returns nil.
func (r *storedRecord) response() *http.Response {
	limited := &io.LimitedReader{R: r.block, N: maxRecordHead}
	response, _ := http.ReadResponse(bufio.NewReader(limited), nil) // nil for DNS and the like
	limited.N = r.block.N
	return response
}

// metadata decodes one of our metadata records.
func metadata[T earlier | listedPage](r *storedRecord) (result T, err error) {
	err = json.NewDecoder(io.LimitReader(r.block, maxHeadBytes)).Decode(&result)
	return result, err
}

// original names the response that has the body of a response or revisit record.
func (r *storedRecord) original() Original {
	if r.Get("WARC-Type") == "revisit" {
		return Original{
			URL: cmp.Or(r.url("WARC-Refers-To-Target-URI"), r.url("WARC-Target-URI")), RecordID: r.Get("WARC-Refers-To"),
			PayloadDigest: r.Get("WARC-Payload-Digest"), Date: r.date("WARC-Refers-To-Date"),
		}
	}
	return Original{URL: r.url("WARC-Target-URI"), RecordID: r.Get("WARC-Record-ID"), PayloadDigest: r.Get("WARC-Payload-Digest"), Date: r.date("WARC-Date")}
}

// warcResults gives the results in our own archives, and makes one of each successful response in any other.
func warcResults(content *bufio.Reader) func() (earlier, error) {
	var ours bool
	var last Original
	take := func(record *storedRecord) (r earlier, err error) {
		switch record.Get("WARC-Type") {
		case "warcinfo":
			info, _ := io.ReadAll(io.LimitReader(record.block, int64(len(warcInfo)))) // skip reports an error
			ours = string(info) == warcInfo
		case "response", "revisit":
			last = record.original()
			if !ours {
				r = record.foreignResult()
			}
		case "metadata":
			if ours {
				r, err = metadata[earlier](record)
			}
		}
		r.original = last
		return r, err
	}
	return func() (earlier, error) {
		for {
			record, err := readRecord(content)
			if err != nil {
				return earlier{}, err
			}
			r, err := take(record)
			if err := cmp.Or(record.skip(), err); err != nil {
				return r, fmt.Errorf("the record of %.200q: %w", record.url("WARC-Target-URI"), err)
			}
			if r.Outcome != "" {
				return r, nil
			}
		}
	}
}

// foreignResult has no outcome unless the response was a success.
func (r *storedRecord) foreignResult() earlier {
	response := r.response()
	if response == nil || response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotModified {
		return earlier{}
	}
	result := earlier{URL: r.url("WARC-Target-URI"), Outcome: task.OK, foreign: true}
	result.ETag, result.LastModified = response.Header.Get("ETag"), response.Header.Get("Last-Modified")
	if r.Get("WARC-Type") == "response" && response.StatusCode == http.StatusOK {
		result.Digest = bodyDigest(response)
	}
	return result
}

// bodyDigest is what a result's digest would be, or "" if the body cannot be decoded.
func bodyDigest(response *http.Response) string {
	var body io.Reader = response.Body
	switch strings.ToLower(response.Header.Get("Content-Encoding")) {
	case "", "identity":
	case "gzip", "x-gzip":
		inflated, err := gzip.NewReader(body)
		if err != nil {
			return ""
		}
		body = inflated
	default:
		return ""
	}
	hash := xxh3.New()
	if size, err := io.Copy(hash, io.LimitReader(body, maxDigested)); err != nil || size == maxDigested {
		return ""
	}
	sum := hash.Sum128().Bytes()
	return hex.EncodeToString(sum[:])
}
