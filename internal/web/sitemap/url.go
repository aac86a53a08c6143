package sitemap

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// decode turns a URL as it was written into text. One that is UTF-8 is taken for that, as servers
// often declare a default that is not so. A byte that makes no sense is percent-encoded.
func (s *Source) decode(written []byte) string {
	if !utf8.Valid(written) {
		if charset, err := htmlindex.Get(s.Charset); err == nil {
			if decoded, err := charset.NewDecoder().Bytes(written); err == nil && !bytes.ContainsRune(decoded, utf8.RuneError) {
				written = decoded
			}
		}
	}
	url := make([]byte, 0, len(written))
	for len(written) > 0 {
		r, size := utf8.DecodeRune(written)
		switch {
		case r == utf8.RuneError && size == 1:
			url = fmt.Appendf(url, "%%%02X", written[0])
		case r >= ' ' && r != '\x7f' && r != '\ufeff' && r != '\u200b':
			url = append(url, written[:size]...)
		}
		written = written[size:]
	}
	return string(bytes.TrimSpace(url[:min(len(url), task.MaxURLBytes+1)]))
}

func isAbsolute(url string) bool {
	scheme, _, ok := strings.Cut(url, "://")
	return ok && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

// absolute resolves a relative URL against a base, which may be zero. It leaves words that are no URL as they are.
func absolute(url string, base task.URL) string {
	if isAbsolute(url) || base.Host == "" || !strings.HasPrefix(url, "/") && strings.ContainsFunc(url, unicode.IsSpace) {
		return url
	}
	host, _, _ := strings.Cut(strings.TrimPrefix(url, "www."), "/")
	if strings.EqualFold(host, strings.TrimPrefix(base.Authority(), "www.")) { // only the scheme is missing
		url = "//" + url
	}
	if u, err := base.Resolve(url); err == nil && len(u.Target) < task.MaxURLBytes-len(u.Origin()) {
		return u.String()
	}
	return url
}
