package charset

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

var (
	label     = regexp.MustCompile(`(?i)(charset\s*=\s*["']?\s*)([\w.:-]+)`)
	metaLabel = regexp.MustCompile(`<meta [^>]*` + label.String())
)

// RelabelContentType makes a Content-Type that names a charset name UTF-8.
func RelabelContentType(value string) string {
	if found := label.FindStringSubmatch(value); found == nil || strings.EqualFold(found[2], UTF8) {
		return value
	}
	return label.ReplaceAllString(value, "${1}"+UTF8)
}

// RelabelHTML makes the meta elements of a serialised DOM name UTF-8.
func RelabelHTML(page string) string {
	legacy := func(match []string) bool { return !strings.EqualFold(match[2], UTF8) }
	if !slices.ContainsFunc(metaLabel.FindAllStringSubmatch(page, -1), legacy) {
		return page
	}
	var out strings.Builder
	tokens := html.NewTokenizer(strings.NewReader(page))
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		raw := string(tokens.Raw())
		if kind == html.StartTagToken && strings.HasPrefix(raw, "<meta ") && slices.ContainsFunc(tokens.Token().Attr, declaresCharset) {
			raw = RelabelContentType(raw)
		}
		out.WriteString(raw)
	}
	return out.String()
}

func declaresCharset(a html.Attribute) bool {
	return a.Key == "charset" || a.Key == "http-equiv" && strings.EqualFold(a.Val, "content-type")
}
