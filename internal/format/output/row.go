package output

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// row is a result in Parquet. A string that is empty is null.
type row struct {
	ID           string    `parquet:"id"`
	Job          string    `parquet:"job,dict"`
	URL          string    `parquet:"url"`
	FinalURL     string    `parquet:"final_url,optional"`
	Outcome      string    `parquet:"outcome,dict"`
	Status       int32     `parquet:"status,optional"`
	ErrorKind    string    `parquet:"error_kind,optional"`
	ErrorMessage string    `parquet:"error_message,optional"`
	ContentType  string    `parquet:"content_type,optional"`
	Charset      string    `parquet:"charset,optional"`
	Size         int64     `parquet:"size"`
	ETag         string    `parquet:"etag,optional"`
	LastModified string    `parquet:"last_modified,optional"`
	Digest       string    `parquet:"digest,optional"`
	Snapshot     string    `parquet:"snapshot,optional"`
	Changed      *bool     `parquet:"changed,optional"`
	Attempts     int32     `parquet:"attempts"`
	Redirects    []string  `parquet:"redirects,list"`
	MovedTo      string    `parquet:"moved_to,optional"`
	Depth        int32     `parquet:"depth"`
	Parent       string    `parquet:"parent,optional"`
	Round        int32     `parquet:"round"`
	FetchedAt    time.Time `parquet:"fetched_at,timestamp(microsecond)"`
	TotalMs      float64   `parquet:"total_ms"`
	Downloader   string    `parquet:"downloader,optional"`
	ScriptErrors []string  `parquet:"script_errors,list"`
	// Headers joins a header's values with line breaks, and Meta is JSON.
	Headers   map[string]string `parquet:"headers"`
	Meta      string            `parquet:"meta,optional"`
	Extracted *extractedRow     `parquet:"extracted,optional"`

	Text       *string `parquet:"text,optional"`
	Body       []byte  `parquet:"body,optional"`
	Screenshot []byte  `parquet:"screenshot,optional"`
}

// extractedRow has a value that is a string as it is, any other as JSON, and null where nothing matched.
type extractedRow struct {
	Title       string             `parquet:"title,optional"`
	Language    string             `parquet:"language,optional"`
	Description string             `parquet:"description,optional"`
	Canonical   string             `parquet:"canonical,optional"`
	JSONLD      []string           `parquet:"json_ld,list"`
	Markdown    string             `parquet:"markdown,optional"`
	Text        string             `parquet:"text,optional"`
	Links       []string           `parquet:"links,list"`
	Fields      map[string]*string `parquet:"fields"`
	Previous    map[string]*string `parquet:"previous"`
	Data        map[string]*string `parquet:"data"`
	Error       string             `parquet:"error,optional"`
}

func rowOf(r *task.FetchResult) (_ *row, err error) {
	cause, page := cmp.Or(r.Error, new(task.Error)), cmp.Or(r.Page, new(task.Page))
	w := &row{
		ID: r.ID, Job: r.Job, URL: r.URL, FinalURL: r.FinalURL, Outcome: string(r.Outcome), Status: int32(r.Status),
		ErrorKind: string(cause.Kind), ErrorMessage: cause.Message, ContentType: page.ContentType, Charset: page.Charset, Size: page.Size,
		ETag: r.ETag, LastModified: r.LastModified, Digest: r.Digest, Snapshot: r.Snapshot, Changed: r.Changed,
		Attempts: int32(r.Attempts), MovedTo: r.MovedTo, Depth: int32(r.Depth), Parent: r.Parent, Round: int32(r.Round),
		FetchedAt: r.FetchedAt, TotalMs: r.Timing.Total, Downloader: r.Downloader, ScriptErrors: r.ScriptErrors,
		Headers: make(map[string]string, len(r.Headers)), Meta: jsonText(r.Meta), Extracted: extractedRowOf(r.Extracted),
	}
	for name, values := range r.Headers {
		w.Headers[name] = strings.Join(values, "\n")
	}
	for _, hop := range r.Redirects {
		w.Redirects = append(w.Redirects, hop.URL)
	}
	switch {
	case !r.Page.HasBody():
	case r.Page.IsText():
		w.Text = new(string)
		*w.Text, err = r.Page.Text()
	default:
		w.Body, err = r.Page.Bytes()
	}
	if err == nil && r.Screenshot.HasBody() {
		w.Screenshot, err = r.Screenshot.Bytes()
	}
	return w, err
}

func extractedRowOf(e *task.Extracted) *extractedRow {
	if e == nil {
		return nil
	}
	w := &extractedRow{
		Title: e.Title, Language: e.Language, Description: e.Description, Canonical: e.Canonical, Markdown: e.Markdown, Text: e.Text,
		Links: e.Links, Fields: cellsOf(e.Fields), Previous: cellsOf(e.Previous), Data: cellsOf(e.Data), Error: e.Error,
	}
	for _, block := range e.JSONLD {
		w.JSONLD = append(w.JSONLD, jsonText(block))
	}
	return w
}

func cellsOf(values map[string]task.Value) map[string]*string {
	cells := make(map[string]*string, len(values))
	for name, value := range values {
		if cells[name] = nil; len(value) > 0 {
			cells[name] = new(cellOf(value))
		}
	}
	return cells
}

// cellOf is a string as it is, and any other value as JSON.
func cellOf(value task.Value) string {
	text := jsonText(value)
	if strings.HasPrefix(text, `"`) {
		_ = json.Unmarshal([]byte(text), &text) // it is a JSON string
	}
	return text
}

// jsonText is "" for no value.
func jsonText(value task.Value) string {
	if len(value) == 0 {
		return ""
	}
	text, _ := value.MarshalJSON() // decoding the result has checked it
	return string(text)
}
