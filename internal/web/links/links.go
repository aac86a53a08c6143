// Package links finds, and can replace, the URLs that a page, image, style sheet or module refers to.
package links

import (
	"cmp"
	"io"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// maxLinkBytes bounds a page's links, which a long base URL makes far larger than the page.
const maxLinkBytes = 64 << 20

// Role is what a URL is to the page that names it. It can be several things: a frame is a Page and an Asset.
type Role uint8

const (
	// Page is somewhere that a reader can go.
	Page Role = 1 << iota
	// Asset is something that the page needs in order to be shown.
	Asset
	// Nofollow is a Page that crawlers are asked to keep away from.
	Nofollow
	// Refresh is where the page sends its reader by itself.
	Refresh
	// Logout marks a link whose text says that it ends a session.
	Logout
	// Routes, in a wanted role, keeps apart the links to pages that differ only in their task.Route.
	Routes

	// Pages are all the roles of a link to a page.
	Pages = Page | Nofollow | Refresh | Logout
)

// Link is an absolute http or https URL, without credentials, session id or fragment.
type Link struct {
	URL  task.URL
	Role Role
	// Policy is the referrer policy that the page sets for it, or "".
	Policy string
	// Route is empty unless Routes are wanted.
	Route string
}

func (l Link) String() string { return l.URL.String() + l.Route }

// Find returns the links in a response's headers and body that have a role in want, in their order and each once.
func Find(page *task.Page, headers task.Header, at task.URL, want Role) ([]Link, error) {
	d := &document{want: want, index: map[string]int{}}
	d.readHeaders(headers, at, IsHTML(page))
	if err := d.scan(page, nil); err != nil || page == nil {
		return nil, err
	}
	return d.links(at, page.Charset)
}

// IsHTML reports whether a page says that it is HTML, or is text of no stated type.
func IsHTML(page *task.Page) bool {
	return page != nil && (page.ContentType == "text/html" || page.ContentType == "application/xhtml+xml" ||
		page.ContentType == "" && page.IsText())
}

// IsMarkup is IsHTML that also holds for SVG, which can link to pages too.
func IsMarkup(page *task.Page) bool {
	return IsHTML(page) || page != nil && page.ContentType == "image/svg+xml"
}

// document gathers references as they are written: a <base> or nofollow applies to earlier ones too.
type document struct {
	want     Role
	refs     []reference
	index    map[string]int
	base     *string
	nofollow bool
	policy   string
	// replace, if set, turns gathering into rewriting.
	replace func(ref string) string
	// framed is set within a frame's srcdoc.
	framed bool
}

type reference struct {
	text, policy string
	role         Role
}

// scan reads a body of any type. If the document is being rewritten, that goes to out.
func (d *document) scan(page *task.Page, out io.Writer) error {
	var scanText func(string) string
	switch {
	case IsMarkup(page):
	case page == nil || d.want&Asset == 0:
		return nil
	case page.ContentType == "text/css":
		scanText = d.scanCSS
	case strings.HasSuffix(page.ContentType, "javascript") && page.Size <= maxModuleBytes:
		scanText = d.scanModule
	case page.ContentType == "application/manifest+json":
		scanText = d.scanManifest
	default:
		return nil
	}
	if scanText != nil {
		text, err := page.Text()
		if text = scanText(text); err == nil && out != nil {
			_, err = io.WriteString(out, text)
		}
		return err
	}
	text, err := page.OpenText()
	if err != nil {
		return err
	}
	defer text.Close()
	return d.scanMarkup(text, out)
}

// add takes a reference, and returns what is to stand in its place.
func (d *document) add(ref string, role Role, policy string) string {
	if d.replace != nil {
		return d.replace(ref)
	}
	text, fragment := splitFragment(ref)
	if d.want&Routes != 0 && role&Asset == 0 {
		text += task.Route(fragment)
	}
	if role&d.want == 0 || text == "" {
		return ref
	}
	if at, ok := d.index[text]; ok {
		d.refs[at].role |= role
	} else {
		d.index[text], d.refs = len(d.refs), append(d.refs, reference{text, policy, role})
	}
	return ref
}

func (d *document) baseURL(at task.URL) task.URL {
	if d.base != nil {
		if declared, err := at.Resolve(*d.base); err == nil {
			return declared
		}
	}
	return at
}

func (d *document) links(at task.URL, charset string) (found []Link, _ error) {
	base, index, left := d.baseURL(at), make(map[Link]int, len(d.refs)), maxLinkBytes
	for _, ref := range d.refs {
		if left -= len(base.Host) + len(base.Target) + len(ref.text); left < 0 {
			return nil, task.Errorf(task.KindTooLarge, "the page's links come to more than %d MiB", maxLinkBytes>>20)
		}
		if d.nofollow && ref.role&Page != 0 {
			ref.role = ref.role&^Page | Nofollow
		}
		target, route := splitFragment(ref.text)
		u, err := resolve(base, cmp.Or(target, base.Target), charset)
		if err != nil || ref.role&d.want == 0 {
			continue
		}
		key := Link{URL: u, Route: route}
		if at, ok := index[key]; ok {
			found[at].Role |= ref.role & d.want
		} else {
			index[key], found = len(found), append(found, Link{u, ref.role & d.want, cmp.Or(ref.policy, d.policy), route})
		}
	}
	return found, nil
}
