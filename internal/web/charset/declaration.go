package charset

import (
	"bytes"
	"regexp"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// As in browsers, a <meta> counts anywhere in the first kilobyte, and later while still in the head.
const (
	alwaysSearched = 1024
	mostSearched   = 64 << 10
)

var (
	xmlEncoding    = regexp.MustCompile(`^\s*<\?xml\s[^>]*?encoding\s*=\s*["']([^"'>]+)["']`)
	contentCharset = regexp.MustCompile(`(?i)charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;"'][^\s;]*))`)
)

// declaration returns the encoding that a page names for itself, or "".
func declaration(page []byte, isHTML bool) string {
	name := ""
	if isHTML {
		name = metaCharset(page[:min(len(page), mostSearched)])
	}
	if name == "" {
		if match := xmlEncoding.FindSubmatch(page[:min(len(page), alwaysSearched)]); match != nil {
			name = Name(string(match[1]))
		}
	}
	switch name {
	case "utf-16be", "utf-16le": // cannot be right, since the declaration was readable as ASCII
		return UTF8
	case "x-user-defined":
		return windows1252
	}
	return name
}

func metaCharset(page []byte) string {
	tokens := html.NewTokenizer(bytes.NewReader(page))
	for seen, inHead := 0, true; inHead || seen < alwaysSearched; {
		kind := tokens.Next()
		if kind == html.ErrorToken {
			break
		}
		seen += len(tokens.Raw())
		if kind != html.StartTagToken && kind != html.SelfClosingTagToken {
			continue
		}
		switch tag, _ := tokens.TagName(); atom.Lookup(tag) {
		case atom.Meta:
			if name := charsetOfMeta(tokens); name != "" {
				return name
			}
		case atom.Html, atom.Head, atom.Title, atom.Base, atom.Link, atom.Script, atom.Noscript, atom.Style:
		default:
			inHead = false
		}
	}
	return ""
}

func charsetOfMeta(tokens *html.Tokenizer) string {
	var content []byte
	isContentType := false
	for more := true; more; {
		var key, value []byte
		switch key, value, more = tokens.TagAttr(); string(key) {
		case "charset":
			return Name(string(value))
		case "content":
			content = value
		case "http-equiv":
			isContentType = strings.EqualFold(string(value), "content-type")
		}
	}
	if !isContentType {
		return ""
	}
	return Name(Label(string(content)))
}

// Label returns the charset parameter of a Content-Type, however loosely it is written, or "".
func Label(contentType string) string {
	if !strings.Contains(contentType, "=") {
		return ""
	}
	if strings.HasSuffix(contentType, "; charset=utf-8") || strings.HasSuffix(contentType, "; charset=UTF-8") {
		return UTF8
	}
	if match := contentCharset.FindStringSubmatch(contentType); match != nil {
		return match[1] + match[2] + match[3]
	}
	return ""
}
