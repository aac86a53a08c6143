package links

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/fetchpoint/fetchpoint/internal/web/plaintag"
)

// tag is the last one read. Its bytes last until the tokenizer moves on.
type tag struct {
	plaintag.Tag
	element atom.Atom
}

func (t *tag) takeAttributes(tokens *html.Tokenizer, more bool) {
	for t.Attributes = t.Attributes[:0]; more; {
		var a plaintag.Attribute
		a.Name, a.Value, more = tokens.TagAttr()
		t.Attributes = append(t.Attributes, a)
	}
}

func (t *tag) get(name string) string {
	for _, a := range t.Attributes {
		if string(a.Name) == name {
			return string(a.Value)
		}
	}
	return ""
}

// markup is the state of a scan of HTML or SVG.
type markup struct {
	*document
	tokens *html.Tokenizer
	tag    tag
	// rawText, if set, scans the text that comes next, as that of a <style> is.
	rawText func(string) string
	// anchor is the target of the <a> whose text comes next.
	anchor string
}

// scanMarkup writes the document to out, if that is not nil.
func (d *document) scanMarkup(text io.Reader, out io.Writer) error {
	input := newFeed(text)
	defer input.release()
	m := markup{document: d, tokens: html.NewTokenizer(input)}
	for kind := html.DoctypeToken; ; {
		// After a start tag the tokenizer may be about to read raw text.
		if out == nil && kind != html.StartTagToken && kind != html.SelfClosingTagToken && len(m.tokens.Buffered()) == 0 {
			input.skip(m.scanPlain(input.window()))
		}
		input.beginToken()
		kind = m.tokens.Next()
		written := ""
		if out != nil {
			written = string(m.tokens.Raw()) // reading a tag changes its bytes
		}
		switch kind {
		case html.StartTagToken, html.SelfClosingTagToken:
			if edits := m.startTag(); edits != nil {
				written = editTag(written, edits)
			}
		case html.TextToken:
			written = m.text(m.tokens.Raw(), written)
		case html.EndTagToken:
			m.endTag(m.tokens.Raw())
		case html.CommentToken:
			written = m.instruction(written)
		}
		if out != nil {
			if _, err := io.WriteString(out, written); err != nil {
				return err
			}
		}
		if kind == html.ErrorToken {
			if err := m.tokens.Err(); !errors.Is(err, io.EOF) {
				return err
			}
			return nil
		}
	}
}

var logoutText = regexp.MustCompile(`(?i)^\W*(?:log|sign)[ -]?(?:out|off)\W*$`)

func (m *markup) endTag(raw []byte) {
	m.rawText = nil
	if len(raw) == len("</a>") && raw[2]|0x20 == 'a' {
		m.anchor = ""
	}
}

func (m *markup) text(raw []byte, written string) string {
	if m.rawText != nil {
		return m.rawText(string(raw))
	}
	if m.anchor != "" && m.want&Logout != 0 {
		if words := bytes.TrimSpace(raw); len(words) < 16 && logoutText.Match(words) {
			m.add(m.anchor, Logout, "")
		}
	}
	return written
}

var xmlStylesheet = regexp.MustCompile(`^(<\?xml-stylesheet[^>]*\shref\s*=\s*["'])([^"']*)(?s:(.*))`)

// instruction takes the style sheet of an XML document, which to the tokenizer is a comment.
func (m *markup) instruction(written string) string {
	if parts := xmlStylesheet.FindSubmatch(m.tokens.Raw()); parts != nil {
		return string(parts[1]) + html.EscapeString(m.add(html.UnescapeString(string(parts[2])), Asset, "")) + string(parts[3])
	}
	return written
}

// startTag returns the changes to a tag of a document that is being rewritten.
func (m *markup) startTag() (edits map[string]edit) {
	t := &m.tag
	name, more := m.tokens.TagName()
	t.element, m.rawText = elementNamed(name), nil
	// In XHTML and SVG, <script/> and <title/> are empty, and must not swallow the page.
	raw := m.tokens.Raw()
	empty := raw[len(raw)-2] == '/'
	if empty || t.element == atom.Noscript || t.element == atom.Noframes || t.element == atom.Noembed {
		m.tokens.NextIsNotRawText()
	}
	if !m.wants(t.element) {
		return nil
	}
	t.takeAttributes(m.tokens, more)
	return m.scanTag(empty)
}

// elementNamed takes SVG's other ways to load a picture for an <image>.
func elementNamed(name []byte) atom.Atom {
	if string(name) == "use" || string(name) == "feimage" {
		return atom.Image
	}
	return atom.Lookup(name)
}

// wants reports whether an element's attributes can matter. Any element can name an asset, in its style.
func (m *markup) wants(element atom.Atom) bool {
	switch element {
	case atom.A, atom.Area, atom.Base, atom.Frame, atom.Iframe, atom.Link, atom.Meta:
		return true
	default:
		return m.want&Asset != 0
	}
}

func (m *markup) scanTag(empty bool) (edits map[string]edit) {
	m.notePageWide(m.want&Asset != 0 && !empty)
	for _, a := range m.tag.Attributes {
		value, known := m.attribute(a)
		if m.replace == nil {
			continue
		}
		remove := string(a.Name) == "integrity" || string(a.Name) == "crossorigin" ||
			string(a.Name) == "http-equiv" && bytes.EqualFold(a.Value, []byte("content-security-policy"))
		if _, repeated := edits[string(a.Name)]; !repeated && (remove || known && value != string(a.Value)) {
			if edits == nil {
				edits = map[string]edit{}
			}
			edits[string(a.Name)] = edit{value, remove}
		}
	}
	return edits
}

// notePageWide takes what a tag says of the page, or of the text that follows it.
func (m *markup) notePageWide(scanText bool) {
	switch t := &m.tag; {
	case t.element == atom.A:
		m.anchor = t.get("href")
	case t.element == atom.Meta && !m.framed:
		switch strings.ToLower(t.get("name")) {
		case "robots", productToken:
			m.nofollow = m.nofollow || saysNofollow(t.get("content"))
		case "referrer":
			m.setPolicy(t.get("content"))
		}
	case !scanText:
	case t.element == atom.Style:
		m.rawText = m.scanCSS
	case t.element == atom.Script && t.get("type") == "module":
		m.rawText = m.scanModule
	case t.element == atom.Script && t.get("type") == "importmap":
		m.rawText = m.scanImportMap
	}
}

// addTarget takes the URL that a tag leads to or shows.
func (m *markup) addTarget(ref string, role Role) string {
	rel, policy := strings.Fields(strings.ToLower(m.tag.get("rel"))), knownPolicy(m.tag.get("referrerpolicy"))
	if m.tag.element == atom.Link {
		role = linkRole(rel)
	}
	if slices.Contains(rel, "noreferrer") {
		policy = "no-referrer"
	}
	if role&Page != 0 && slices.Contains(rel, "nofollow") {
		role = role&^Page | Nofollow
	}
	return m.add(ref, role, policy)
}

func linkRole(rel []string) (role Role) {
	for _, kind := range rel {
		switch kind {
		case "stylesheet", "icon", "apple-touch-icon", "apple-touch-icon-precomposed", "apple-touch-startup-image", "mask-icon",
			"manifest", "preload", "modulepreload":
			return Asset
		case "prefetch":
			return Page | Asset
		case "dns-prefetch", "preconnect", "pingback", "webmention", "profile", "edituri":
			return 0
		}
	}
	return Page
}
