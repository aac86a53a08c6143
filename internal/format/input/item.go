package input

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fetchpoint/fetchpoint/internal/base/text"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// item is one line, row or entry of the input.
type item struct {
	// line counts entries if inArray is set.
	line    int
	inArray bool
	// raw is a URL as it was written, or a whole task if isJSON.
	raw     string
	isJSON  bool
	meta    task.Value
	sitemap bool
	// fault is set when the item is already known to make no task.
	fault error
}

var errNotUTF8 = errors.New("the text is not UTF-8: save the file as UTF-8")

// build makes the item's task. With an error, the task holds what could be read.
func (r *Reader) build(it item) (t *task.Task, url task.URL, err error) {
	template := &r.options.Template
	switch {
	case it.fault != nil:
		return nil, url, it.fault
	case !utf8.ValidString(it.raw):
		return nil, url, errNotUTF8
	case it.isJSON:
		if t, err = task.DecodeTask([]byte(it.raw)); err != nil {
			return t, url, err
		}
		fillIn(t, template, it.raw)
	default:
		t = new(*template)
		t.URL, t.Sitemap = it.raw, it.sitemap
		if it.meta != nil {
			t.Meta = it.meta
		}
	}
	if t.URL != "" {
		complete, err := completeURL(t.URL)
		if err != nil {
			return t, url, err
		}
		if !hasScheme(trimURL(t.URL)) && isDefaultHTTPS(complete) {
			t.MarkSchemeGuessed()
		}
		t.URL = complete
	}
	if url, err = t.Validate(); err == nil && (it.isJSON || len(it.raw)+len(it.meta) > templateMargin/2) {
		err = checkSize(t, task.MaxTaskBytes, &r.scratch)
	}
	return t, url, err
}

// templateMargin is how far a template must stay below the size limit,
// so that a task from a short line needs no size check.
const templateMargin = 8 << 10

func checkTemplate(template task.Task) error {
	template.URL = "http://localhost/"
	if _, err := template.Validate(); err != nil {
		return err
	}
	return checkSize(&template, task.MaxTaskBytes-templateMargin, new([]byte))
}

func checkSize(t *task.Task, limit int, scratch *[]byte) (err error) {
	if *scratch, err = task.AppendTask((*scratch)[:0], t); err == nil && len(*scratch) > limit {
		return fmt.Errorf("the task, with its body and meta, is larger than %d KiB", limit>>10)
	}
	return err
}

// fillIn gives a JSON task what it does not set itself.
func fillIn(t, template *task.Task, line string) {
	bodiless := strings.EqualFold(t.Method, http.MethodGet) || strings.EqualFold(t.Method, http.MethodHead)
	if !t.HasPayload() && !bodiless && template.HasPayload() {
		t.Payload = template.Payload
	}
	for name, values := range template.Headers {
		if t.Headers.Values(name) == nil {
			t.Headers.Set(name, values...)
		}
	}
	if len(template.Cookies) > 0 {
		own := t.Cookies
		t.Cookies = maps.Clone(template.Cookies)
		maps.Copy(t.Cookies, own)
	}
	t.Method, t.Charset = cmp.Or(t.Method, template.Method), cmp.Or(t.Charset, template.Charset)
	t.Downloader, t.Proxy = cmp.Or(t.Downloader, template.Downloader), cmp.Or(t.Proxy, template.Proxy)
	t.NotBefore, t.Crawl = cmp.Or(t.NotBefore, template.NotBefore), cmp.Or(t.Crawl, template.Crawl)
	t.Extraction, t.State = t.Or(template.Extraction), template.State
	if t.Meta == nil {
		t.Meta = template.Meta
	}
	if template.Priority != 0 || template.Idempotent || template.Binary {
		// For these fields an explicit zero or false also beats the template, so the line is decoded again on top of it.
		stated := struct {
			Priority           *json.RawMessage
			Idempotent, Binary bool
		}{nil, template.Idempotent, template.Binary}
		_ = json.Unmarshal([]byte(line), &stated)
		t.Idempotent, t.Binary = stated.Idempotent, stated.Binary
		if stated.Priority == nil {
			t.Priority = template.Priority
		}
	}
}

// maxShownBytes bounds the text and the cause of a rejected line.
const maxShownBytes = 1 << 10

// rejected keeps the id and meta where it can, so that the caller knows which task the result answers.
func rejected(partial *task.Task, it item, place string, cause error) *task.Task {
	t := &task.Task{URL: it.raw, Meta: it.meta}
	if partial != nil {
		t.URL, t.Meta = cmp.Or(partial.URL, it.raw), partial.Meta
		if len(partial.ID) <= task.MaxIDBytes {
			t.ID = partial.ID
		}
	}
	if len(t.Meta) > task.MaxTaskBytes/2 {
		t.Meta = nil
	}
	t.URL = printable(withoutSecrets(t.URL))
	t.State.Rejected = printable(place + ": " + cause.Error())
	return t
}

var (
	credentials = regexp.MustCompile(`://\S*@`)
	// jsonPastURL is the rest of a JSON line after its id and url: headers, cookies or a body.
	jsonPastURL = regexp.MustCompile(`(?s)^(\{(?:\s*"(?:id|url)"\s*:\s*"[^"]*"?\s*,?)*[^:]*).*`)
)

func withoutSecrets(text string) string {
	if strings.HasPrefix(text, "{") {
		text = jsonPastURL.ReplaceAllString(text[:min(len(text), task.MaxURLBytes)], "$1")
	}
	if _, err := task.ParseURL(text); err != nil {
		text = credentials.ReplaceAllString(text, "://")
	}
	if strings.Contains(text, ":") { // without a colon, an @ belongs to a mail address
		text = task.WithoutCredentials(text)
	}
	return text
}

// printable bounds text, and makes it safe to show on a terminal.
func printable(s string) string {
	if len(s) > maxShownBytes {
		s = text.Clip(s, maxShownBytes) + "…"
	}
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return ' '
		}
		return c
	}, s)
}
