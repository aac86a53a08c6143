package links

import (
	"io"
	"regexp"
	"strings"

	"golang.org/x/net/html"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// CanRewrite reports whether Rewrite takes a page.
func CanRewrite(page *task.Page) bool { return IsMarkup(page) || page.ContentType == "text/css" }

// Rewrite writes a page in UTF-8, with what replace gives for each URL in place of the reference to it. Fragments
// stay. What would keep the page from working as a local file goes: its <base>, integrity checks and content policy.
func Rewrite(out io.Writer, page *task.Page, at task.URL, replace func(task.URL) string) error {
	survey := &document{}
	if err := survey.scan(page, nil); err != nil {
		return err
	}
	base, left := survey.baseURL(at), maxLinkBytes
	d := &document{want: Pages | Asset, replace: func(ref string) string {
		target, fragment := splitFragment(ref)
		u, err := resolve(base, target, page.Charset)
		if target == "" || err != nil || left < 0 {
			return ref
		}
		left -= len(u.Target)
		return replace(u) + fragment
	}}
	return d.scan(page, out)
}

var (
	tagName        = regexp.MustCompile(`^<[^\s/>]*`)
	attributeInTag = regexp.MustCompile(`([^\s/>][^\s/>=]*)(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]*))?`)
)

// edit is an attribute's new value, or its removal.
type edit struct {
	value  string
	remove bool
}

// editTag changes some attributes of a start tag, and leaves the rest as it was written, since SVG minds letter case.
func editTag(raw string, edits map[string]edit) string {
	start := tagName.FindString(raw)
	return start + attributeInTag.ReplaceAllStringFunc(raw[len(start):], func(written string) string {
		name := attributeInTag.FindStringSubmatch(written)[1]
		switch e, edited := edits[strings.ToLower(name)]; {
		case !edited:
			return written
		case e.remove:
			return ""
		default:
			return name + `="` + html.EscapeString(e.value) + `"`
		}
	})
}
