package task

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"unicode/utf8"
)

// plainResult has a result's fields without its JSON methods.
type plainResult FetchResult

// jsonHead is the JSON form of a result, up to its bodies.
type jsonHead struct {
	plainResult
	ContentType string `json:"content_type"`
	Charset     string `json:"charset"`
	Size        int64  `json:"size"`
}

const (
	// jsonPiece is how much of a body is escaped at a time, and jsonBatch how much of a line is written at a time.
	jsonPiece = 32 << 10
	jsonBatch = 256 << 10
	// maxHeldText is the largest page that is inflated whole, to skip the charset decoder.
	maxHeldText = 4 << 20
)

// jsonLine holds the buffers for writing one result.
type jsonLine struct {
	w    io.Writer
	out  []byte
	text []byte
	head jsonHead
}

var jsonLines = sync.Pool{New: func() any { return new(jsonLine) }}

// WriteJSON writes the result as one line of JSON. A text page becomes "text", in UTF-8, and
// any other "body_base64"; "text" is null when there is no body. Large bodies are streamed,
// so an error can leave part of a line behind.
func (r *FetchResult) WriteJSON(w io.Writer) error {
	line := jsonLines.Get().(*jsonLine)
	defer jsonLines.Put(line)
	line.w, line.out = w, line.out[:0]
	err := line.write(r)
	line.w, line.head = nil, jsonHead{}
	return err
}

func (l *jsonLine) write(r *FetchResult) error {
	err := l.writeHead(r)
	switch {
	case err != nil:
	case !r.Page.HasBody():
		l.out = append(l.out, `,"text":null`...)
	case r.Page.IsText():
		err = l.writeString("text", r.Page, l.writeText)
	default:
		err = l.writeString("body_base64", r.Page, l.writeBase64)
	}
	if err == nil && r.Screenshot.HasBody() {
		err = l.writeString("screenshot_base64", r.Screenshot, l.writeBase64)
	}
	if err == nil {
		l.out = append(l.out, "}\n"...)
		_, err = l.w.Write(l.out)
	}
	return err
}

// writeHead leaves the object open.
func (l *jsonLine) writeHead(r *FetchResult) error {
	head := &l.head
	head.plainResult = plainResult(*r)
	head.Version = WireVersion
	if head.Headers == nil {
		head.Headers = Header{}
	}
	if head.Redirects == nil {
		head.Redirects = []Redirect{}
	}
	if r.Page != nil {
		head.ContentType, head.Charset, head.Size = r.Page.ContentType, r.Page.Charset, r.Page.Size
	}
	buffer := bytes.NewBuffer(l.out)
	e := json.NewEncoder(buffer)
	e.SetEscapeHTML(false)
	err := e.Encode(head)
	l.out = bytes.TrimSuffix(buffer.Bytes(), []byte("}\n"))
	return err
}

func (l *jsonLine) writeString(name string, page *Page, content func(*Page) error) error {
	page, done := page.spendInflated()
	defer done()
	l.out = append(append(append(l.out, `,"`...), name...), `":"`...)
	err := content(page)
	l.out = append(l.out, '"')
	return err
}

func (l *jsonLine) writeText(page *Page) error {
	if text, ok := l.heldUTF8(page); ok {
		_, err := l.escape(text, true)
		return err
	}
	body, err := page.OpenText()
	if err != nil {
		return err
	}
	defer body.Close()
	piece := l.scratch(jsonPiece)
	for kept := 0; ; {
		n, readErr := body.Read(piece[kept:])
		if readErr != nil && readErr != io.EOF {
			return readErr
		}
		rest, err := l.escape(piece[:kept+n], readErr == io.EOF)
		if err != nil || readErr == io.EOF {
			return err
		}
		kept = copy(piece, rest)
	}
}

// heldUTF8 returns the body of a small page that is valid UTF-8 as it stands, which most are.
func (l *jsonLine) heldUTF8(page *Page) (text []byte, ok bool) {
	if page.Charset != "utf-8" || page.Source != nil || page.Chunks != nil || page.Size < 0 || page.Size > maxHeldText {
		return nil, false
	}
	if body, held := page.inMemory(); held {
		return asText(body)
	}
	body, err := page.Open()
	if err != nil {
		return nil, false
	}
	defer body.Close()
	text = l.scratch(int(page.Size) + 1)
	size := 0
	for err == nil && size < len(text) {
		var n int
		n, err = body.Read(text[size:])
		size += n
	}
	text, ok = asText(text[:size])
	return text, ok && errors.Is(err, io.EOF)
}

func (l *jsonLine) scratch(size int) []byte {
	l.text = slices.Grow(l.text[:0], size)
	return l.text[:size]
}

// escape adds text to the line. Unless the text is complete, it returns a last character that may not be.
func (l *jsonLine) escape(text []byte, complete bool) (rest []byte, err error) {
	for len(text) > 0 && err == nil {
		end := min(len(text), jsonPiece)
		if end == len(text) && !complete {
			end--
		}
		for end > 0 && end < len(text) && !utf8.RuneStart(text[end]) {
			end--
		}
		if end == 0 {
			break
		}
		l.out, text = appendEscaped(l.out, text[:end]), text[end:]
		err = l.spill()
	}
	return text, err
}

func (l *jsonLine) writeBase64(page *Page) error {
	body, err := page.Open()
	if err != nil {
		return err
	}
	defer body.Close()
	e := base64.NewEncoder(base64.StdEncoding, l)
	if _, err := io.CopyBuffer(e, body, l.scratch(jsonPiece)); err != nil {
		return err
	}
	return e.Close()
}

// Write adds bytes that need no escaping.
func (l *jsonLine) Write(p []byte) (int, error) {
	l.out = append(l.out, p...)
	return len(p), l.spill()
}

func (l *jsonLine) spill() error {
	if len(l.out) < jsonBatch {
		return nil
	}
	_, err := l.w.Write(l.out)
	l.out = l.out[:0]
	return err
}

// MarshalJSON returns what WriteJSON writes, without the line break.
func (r FetchResult) MarshalJSON() ([]byte, error) {
	var line bytes.Buffer
	err := r.WriteJSON(&line)
	return bytes.TrimSuffix(line.Bytes(), []byte("\n")), err
}

// UnmarshalJSON reads what WriteJSON wrote. Text is already decoded, so its page's charset is utf-8.
func (r *FetchResult) UnmarshalJSON(data []byte) error {
	var line struct {
		jsonHead
		Text       *string `json:"text"`
		Body       []byte  `json:"body_base64"`
		Screenshot []byte  `json:"screenshot_base64"`
	}
	if err := json.Unmarshal(data, &line); err != nil {
		return fmt.Errorf("bad JSON result: %w", err)
	}
	if line.Version > WireVersion {
		return newerVersion(line.Version)
	}
	*r = FetchResult(line.plainResult)
	switch {
	case line.Text != nil:
		r.Page = TextPage(line.ContentType, *line.Text)
	case line.Body != nil:
		r.Page = &Page{ContentType: line.ContentType, Size: int64(len(line.Body)), Body: line.Body}
	case line.Size > 0:
		r.Page = &Page{ContentType: line.ContentType, Charset: line.Charset, Size: line.Size}
	}
	if line.Screenshot != nil {
		r.Screenshot = &Page{ContentType: "image/png", Size: int64(len(line.Screenshot)), Body: line.Screenshot}
	}
	return nil
}
