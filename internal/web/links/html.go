package links

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const whitespace = " \t\n\f\r"

// carrier is an attribute whose value is one URL.
type carrier struct {
	attribute atom.Atom
	role      Role
}

var carriers = map[atom.Atom][]carrier{
	atom.A:      {{atom.Href, Page}},
	atom.Area:   {{atom.Href, Page}},
	atom.Frame:  {{atom.Src, Page | Asset}},
	atom.Iframe: {{atom.Src, Page | Asset}},
	atom.Img:    {{atom.Src, Asset}},
	atom.Image:  {{atom.Href, Asset}, {atom.Src, Asset}},
	atom.Script: {{atom.Src, Asset}},
	atom.Source: {{atom.Src, Asset}},
	atom.Track:  {{atom.Src, Asset}},
	atom.Audio:  {{atom.Src, Asset}},
	atom.Video:  {{atom.Src, Asset}, {atom.Poster, Asset}},
	atom.Embed:  {{atom.Src, Asset}},
	atom.Input:  {{atom.Src, Asset}},
	atom.Object: {{atom.Data, Asset}},
}

// tag is a start tag. Its bytes last until the tokenizer moves on.
type tag struct {
	name       atom.Atom
	attributes []attribute
}

type attribute struct{ name, value []byte }

func (t *tag) read(tokens *html.Tokenizer, more bool) {
	for t.attributes = t.attributes[:0]; more; {
		var a attribute
		a.name, a.value, more = tokens.TagAttr()
		t.attributes = append(t.attributes, a)
	}
}

func (t *tag) find(name string) (string, bool) {
	for _, a := range t.attributes {
		if string(a.name) == name {
			return string(a.value), true
		}
	}
	return "", false
}

func (t *tag) get(name string) string {
	value, _ := t.find(name)
	return value
}

// eachTag visits the start tags that wanted accepts, and the text of <style> elements.
func eachTag(text io.Reader, wanted func(atom.Atom) bool, visit func(*tag), style func([]byte)) error {
	tokens := html.NewTokenizer(text)
	var t tag
	for {
		switch tokens.Next() {
		case html.ErrorToken:
			if err := tokens.Err(); !errors.Is(err, io.EOF) {
				return err
			}
			return nil
		case html.StartTagToken, html.SelfClosingTagToken:
			name, more := tokens.TagName()
			t.name = atom.Lookup(name)
			// In XHTML and SVG, <script/> and <title/> are empty, and must not swallow the page.
			if raw := tokens.Raw(); t.name == atom.Noscript || raw[len(raw)-2] == '/' {
				tokens.NextIsNotRawText()
			}
			if wanted(t.name) {
				t.read(tokens, more)
				visit(&t)
			}
		case html.TextToken:
			if t.name == atom.Style {
				style(tokens.Raw())
			}
		default:
			t.name = 0
		}
	}
}

func (d *document) scanHTML(text io.Reader) error {
	wanted := func(name atom.Atom) bool {
		switch name {
		case atom.A, atom.Area, atom.Base, atom.Frame, atom.Iframe, atom.Link, atom.Meta:
			return true
		}
		return d.want&Asset != 0
	}
	return eachTag(text, wanted, d.visit, func(sheet []byte) {
		if d.want&Asset != 0 {
			d.scanCSS(string(sheet))
		}
	})
}

var refresh = regexp.MustCompile(`(?is)^\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))`)

func (d *document) visit(t *tag) {
	rel := strings.Fields(strings.ToLower(t.get("rel")))
	allowed := Page | Asset
	if slices.Contains(rel, "nofollow") {
		allowed = Asset
	}
	for _, c := range carriers[t.name] {
		d.add(t.get(c.attribute.String()), c.role&allowed)
	}
	switch t.name {
	case atom.Link:
		d.add(t.get("href"), linkRole(rel)&allowed)
	case atom.Base:
		if href, ok := t.find("href"); ok && d.base == nil {
			d.base = &href
		}
	case atom.Meta:
		if name := strings.ToLower(t.get("name")); name == "robots" || name == productToken {
			d.nofollow = d.nofollow || SaysNofollow(t.get("content"))
		} else if strings.EqualFold(t.get("http-equiv"), "refresh") {
			if target := refresh.FindStringSubmatch(t.get("content")); target != nil {
				d.add(strings.Join(target[1:], ""), Page)
			}
		}
	}
	if d.want&Asset != 0 {
		d.scanSrcset(t.get("srcset"))
		d.scanCSS(t.get("style"))
		d.add(t.get("background"), Asset)
	}
}

func linkRole(rel []string) (role Role) {
	for _, kind := range rel {
		switch kind {
		case "stylesheet", "icon", "apple-touch-icon", "apple-touch-icon-precomposed", "mask-icon", "manifest", "preload", "modulepreload":
			return Asset
		case "dns-prefetch", "preconnect", "pingback", "webmention", "profile", "edituri":
			return 0
		}
	}
	return Page
}

// scanSrcset reads "URL descriptors, URL descriptors", where a URL may itself hold commas.
func (d *document) scanSrcset(set string) {
	for set = strings.TrimLeft(set, whitespace+","); set != ""; set = strings.TrimLeft(set, whitespace+",") {
		end := strings.IndexAny(set, whitespace)
		if end < 0 {
			end = len(set)
		}
		candidate := set[:end]
		set = set[end:]
		if !strings.HasSuffix(candidate, ",") {
			_, set, _ = strings.Cut(set, ",")
		}
		d.add(strings.TrimRight(candidate, ","), Asset)
	}
}

const productToken = "fetchpoint"

// SaysNofollow reads a robots meta tag's content, or an X-Robots-Tag header, which may name another crawler.
func SaysNofollow(directives string) bool {
	ours := true
	for directive := range strings.SplitSeq(strings.ToLower(directives), ",") {
		if agent, rest, ok := strings.Cut(directive, ":"); ok {
			agent = strings.TrimSpace(agent)
			if strings.HasPrefix(agent, "max-") || agent == "unavailable_after" {
				continue
			}
			ours, directive = agent == productToken, rest
		}
		if words := strings.Fields(directive); ours && (slices.Contains(words, "nofollow") || slices.Contains(words, "none")) {
			return true
		}
	}
	return false
}

// HiddenFields returns the hidden inputs of the first form with a password field, or else the first that has any.
func HiddenFields(text io.Reader) (map[string]string, error) {
	var chosen map[string]string
	form, sawPassword := map[string]string{}, false
	wanted := func(name atom.Atom) bool { return name == atom.Form || name == atom.Input }
	err := eachTag(text, wanted, func(t *tag) {
		switch kind, name := strings.ToLower(t.get("type")), t.get("name"); {
		case t.name == atom.Form:
			form = map[string]string{}
		case kind == "password" && !sawPassword:
			chosen, sawPassword = form, true
		case kind == "hidden" && name != "":
			form[name] = t.get("value")
			if chosen == nil {
				chosen = form
			}
		}
	}, func([]byte) {})
	return chosen, err
}
