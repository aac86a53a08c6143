package links

import (
	"regexp"
	"strings"

	"golang.org/x/net/html/atom"

	"github.com/fetchpoint/fetchpoint/internal/web/plaintag"
)

// sources has the role of the src attribute of each element that loads it.
var sources = map[atom.Atom]Role{
	atom.Frame: Page | Asset, atom.Iframe: Page | Asset,
	atom.Img: Asset, atom.Image: Asset, atom.Script: Asset, atom.Source: Asset, atom.Track: Asset, atom.Audio: Asset,
	atom.Video: Asset, atom.Embed: Asset, atom.Input: Asset, atom.Bgsound: Asset,
}

// attribute takes the URLs in an attribute of the current tag, and returns its new value if it can have any.
func (m *markup) attribute(a plaintag.Attribute) (value string, known bool) {
	element := m.tag.element
	switch string(a.Name) {
	case "href", "xlink:href":
		return m.href(string(a.Value))
	case "src":
		return m.addTarget(string(a.Value), sources[element]), sources[element] != 0
	case "content":
		if !strings.EqualFold(m.tag.get("http-equiv"), "refresh") {
			return "", false
		}
		wait, target := splitRefresh(string(a.Value))
		return wait + "url=" + m.add(target, Refresh, ""), target != ""
	case "srcdoc":
		return m.scanSrcdoc(string(a.Value)), true
	case "action", "formaction": // it is not followed, but must still work in a rewritten page
		return m.add(string(a.Value), 0, ""), element == atom.Form || element == atom.Button || element == atom.Input
	}
	if m.want&Asset == 0 {
		return "", false
	}
	switch string(a.Name) {
	case "srcset", "imagesrcset", "data-srcset", "data-lazy-srcset", "data-bgset":
		return m.scanSrcset(string(a.Value)), true
	case "style", "fill", "stroke", "filter", "mask", "clip-path", "cursor", "marker-start", "marker-mid", "marker-end":
		return m.scanCSS(string(a.Value)), true
	case "poster", "lowsrc":
		return m.addTarget(string(a.Value), Asset), true
	case "data":
		if element == atom.Object {
			return m.addTarget(string(a.Value), Asset), true
		}
	case "data-src", "data-original", "data-lazy", "data-lazy-src", "data-poster", "data-bg", "data-background", "data-background-image", "background":
		return m.lazy(string(a.Value)), true
	}
	return "", false
}

func (m *markup) href(ref string) (value string, known bool) {
	switch m.tag.element {
	case atom.A, atom.Area, atom.Link:
		return m.addTarget(ref, Page), true
	case atom.Image, atom.Script:
		return m.addTarget(ref, Asset), true
	case atom.Base:
		if m.base == nil && !m.framed {
			m.base = new(ref)
		}
		return "", true
	}
	return "", false
}

var (
	imageName = regexp.MustCompile(`(?i)\.(?:png|jpe?g|gif|webp|avif|svg|bmp|ico)(?:[?#]|$)`)
	template  = regexp.MustCompile(`{{|\${|<%|{%`)
)

// lazy takes what a script will load. Such attributes also hold flags, colours and templates, so it must look like a URL.
func (m *markup) lazy(ref string) string {
	switch role := sources[m.tag.element]; {
	case template.MatchString(ref):
	case strings.Contains(ref, "url("):
		return m.scanCSS(ref)
	case role != 0 && strings.ContainsAny(ref, "./?"):
		return m.addTarget(ref, role)
	case imageName.MatchString(ref), strings.HasPrefix(ref, "/") && m.tag.get("background") == ref:
		return m.addTarget(ref, Asset)
	}
	return ref
}

// scanSrcdoc reads a frame that is written out in its page. One within it is not read, as each level costs the whole again.
func (m *markup) scanSrcdoc(text string) string {
	if m.framed {
		return text
	}
	m.framed = true
	defer func() { m.framed = false }()
	var out strings.Builder
	_ = m.scanMarkup(strings.NewReader(text), &out) // neither end can fail
	return out.String()
}

// scanSrcset reads "URL descriptors, URL descriptors", where a URL may itself hold commas.
func (m *markup) scanSrcset(set string) string {
	var candidates []string
	for rest := strings.TrimLeft(set, whitespace+","); rest != ""; rest = strings.TrimLeft(rest, whitespace+",") {
		end := strings.IndexAny(rest, whitespace)
		if end < 0 {
			end = len(rest)
		}
		ref, descriptors := rest[:end], ""
		rest = rest[end:]
		if !strings.HasSuffix(ref, ",") {
			descriptors, rest, _ = strings.Cut(rest, ",")
		}
		if !template.MatchString(ref) {
			ref = m.addTarget(strings.TrimRight(ref, ","), Asset)
		}
		candidates = append(candidates, ref+descriptors)
	}
	return strings.Join(candidates, ", ")
}
