// Package links finds the URLs that an HTML page or a style sheet refers to.
package links

import (
	"io"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// maxLinkBytes bounds a page's links, which a long base URL makes far larger than the page.
const maxLinkBytes = 64 << 20

// Role is what a URL is to the page that names it. A frame has both roles.
type Role uint8

const (
	// Page is somewhere that a reader can go.
	Page Role = 1 << iota
	// Asset is something that the page needs in order to be shown.
	Asset
)

// Link is an absolute http or https URL, without credentials or fragment.
type Link struct {
	URL  task.URL
	Role Role
}

// Find returns the links of a page in their order, each once, that have a role in want.
// It honours <base> and nofollow. A page that is neither HTML nor CSS has none.
func Find(page *task.Page, at task.URL, want Role) ([]Link, error) {
	isCSS := page != nil && page.ContentType == "text/css" && want&Asset != 0
	if want == 0 || !isCSS && !IsHTML(page) {
		return nil, nil
	}
	text, err := page.OpenText()
	if err != nil {
		return nil, err
	}
	defer text.Close()
	d := document{want: want, index: map[string]int{}}
	if isCSS {
		var sheet []byte
		sheet, err = io.ReadAll(text)
		d.scanCSS(string(sheet))
	} else {
		err = d.scanHTML(text)
	}
	if err != nil {
		return nil, err
	}
	return d.resolve(at, page.Charset)
}

// IsHTML reports whether a page says that it is HTML, or is text of no stated type.
func IsHTML(page *task.Page) bool {
	return page != nil && (page.ContentType == "text/html" || page.ContentType == "application/xhtml+xml" ||
		page.ContentType == "" && page.IsText())
}

// document gathers references as they are written: a <base> or nofollow applies to earlier ones too.
type document struct {
	want     Role
	refs     []reference
	index    map[string]int
	base     *string
	nofollow bool
}

type reference struct {
	text string
	role Role
}

func (d *document) add(text string, role Role) {
	text, _, _ = strings.Cut(strings.Trim(text, whitespace), "#")
	if role&d.want == 0 || text == "" || strings.HasPrefix(text, "data:") {
		return
	}
	if at, ok := d.index[text]; ok {
		d.refs[at].role |= role
		return
	}
	d.index[text] = len(d.refs)
	d.refs = append(d.refs, reference{text, role})
}

func (d *document) resolve(base task.URL, charset string) (found []Link, _ error) {
	if d.base != nil {
		if declared, err := base.Resolve(*d.base); err == nil {
			base = declared
		}
	}
	if d.nofollow {
		d.want &^= Page
	}
	index, left := make(map[task.URL]int, len(d.refs)), maxLinkBytes
	for _, ref := range d.refs {
		if left -= len(base.Host) + len(base.Target) + len(ref.text); left < 0 {
			return nil, task.Errorf(task.KindTooLarge, "the page's links come to more than %d MiB", maxLinkBytes>>20)
		}
		u, err := base.Resolve(joinPlain(base, encodeQuery(ref.text, charset)))
		if err != nil || ref.role&d.want == 0 {
			continue
		}
		u.User, u.Password = "", ""
		if at, ok := index[u]; ok {
			found[at].Role |= ref.role & d.want
		} else {
			index[u], found = len(found), append(found, Link{u, ref.role & d.want})
		}
	}
	return found, nil
}

// joinPlain makes the commonest relative references absolute, which spares most of them the full parser.
func joinPlain(base task.URL, ref string) string {
	startsPlain := func(s string) bool { return s != "" && ('a' <= s[0] && s[0] <= 'z' || '0' <= s[0] && s[0] <= '9') }
	if rest, rooted := strings.CutPrefix(ref, "/"); rooted && startsPlain(rest) {
		return base.Origin() + ref
	}
	folder, rest := base.Path(), ref
	folder = folder[:strings.LastIndexByte(folder, '/')+1]
	for ; strings.HasPrefix(rest, "../") && folder != "/"; rest = rest[len("../"):] {
		folder = folder[:strings.LastIndexByte(folder[:len(folder)-1], '/')+1]
	}
	if startsPlain(rest) && !strings.Contains(rest, ":") {
		return base.Origin() + folder + rest
	}
	return ref
}

// encodeQuery writes a query in the page's own charset, as a browser does.
func encodeQuery(ref, charset string) string {
	path, query, ok := strings.Cut(ref, "?")
	if !ok || strings.HasPrefix(charset, "utf-") || utf8.RuneCountInString(query) == len(query) {
		return ref
	}
	legacy, err := htmlindex.Get(charset)
	if err != nil {
		return ref
	}
	out, encoder := []byte(path+"?"), encoding.HTMLEscapeUnsupported(legacy.NewEncoder())
	for _, r := range query {
		if r < utf8.RuneSelf {
			out = append(out, byte(r))
		} else if encoded, err := encoder.String(string(r)); err == nil {
			out = append(out, url.QueryEscape(encoded)...)
		}
	}
	return string(out)
}
