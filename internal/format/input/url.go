package input

import (
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/publicsuffix"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var (
	errNoURL   = errors.New("not a URL or a host name")
	errTwoURLs = errors.New("there is more than one URL here: put each on a line of its own")
	errTab     = errors.New("the URL has a tab or line break inside it")
	errOddHost = errors.New("the host name has a character that no host name can have")

	secondURL = regexp.MustCompile(`(?i)\s["'<]?https?://`)
	anyScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://`)

	// privateDomains are top-level domains that are in use but not in the public suffix list.
	privateDomains = []string{"localhost", "test", "example", "invalid", "local", "internal", "lan"}
	quotePairs     = [...][2]string{{`"`, `"`}, {"'", "'"}, {"<", ">"}, {"“", "”"}, {"‘", "’"}, {"`", "`"}}
)

// completeURL takes a URL as someone wrote it. It removes what surrounds it, supplies a missing
// scheme and lower-cases the host. The rest stays, so that users can match results to their own data.
func completeURL(written string) (string, error) {
	text := trimURL(written)
	if !hasScheme(text) {
		scheme, ok := schemeForBare(strings.TrimPrefix(text, "//"))
		if !ok {
			return "", errNoURL
		}
		text = scheme + "://" + strings.TrimPrefix(text, "//")
	}
	url, err := task.ParseURL(text)
	switch {
	case err != nil:
		return "", err
	case strings.ContainsAny(text, "\t\r\n"):
		return "", errTab
	case strings.Contains(text, " ") && secondURL.MatchString(text):
		return "", errTwoURLs
	case strings.ContainsAny(url.Host, `,;"'!$&()*+={}`+"`"):
		return "", errOddHost
	}
	if strings.HasPrefix(text, url.Scheme) && strings.Contains(text, url.Host) {
		return text, nil
	}
	if origin := url.Origin(); len(text) >= len(origin) && strings.EqualFold(text[:len(origin)], origin) {
		text = origin + text[len(origin):]
	}
	return text, nil
}

// isDefaultHTTPS is false for a name with a port, even 443, which leaves no doubt about the scheme.
func isDefaultHTTPS(complete string) bool {
	rest, secure := strings.CutPrefix(complete, "https://")
	return secure && !strings.Contains(rest[:strings.IndexAny(rest+"/", "/?#")], ":")
}

func isURL(written string) bool {
	_, err := completeURL(written)
	return err == nil
}

func trimURL(text string) string {
	text = trimSpace(text)
	for _, pair := range quotePairs {
		if inner, ok := strings.CutPrefix(text, pair[0]); ok {
			if inner, ok = strings.CutSuffix(inner, pair[1]); ok && (pair[1] != `"` || !strings.Contains(inner, `"`)) {
				return trimSpace(inner)
			}
		}
	}
	return text
}

// trimSpace also removes what copying and joining files leave: zero-width spaces, byte order marks and the DOS end mark.
func trimSpace(text string) string {
	return strings.TrimFunc(text, func(c rune) bool {
		return unicode.IsSpace(c) || c == '\ufeff' || '\u200b' <= c && c <= '\u200f' || c == '\x1a'
	})
}

func hasScheme(text string) bool {
	for _, scheme := range [...]string{"https:", "http:"} {
		if len(text) >= len(scheme) && strings.EqualFold(text[:len(scheme)], scheme) {
			return true
		}
	}
	return strings.Contains(text, "://") && anyScheme.MatchString(text)
}

// schemeForBare accepts text that starts with an IP address, a name with a port, or a name
// under a real top-level domain, which sets example.com apart from urls.txt and 19.99.
func schemeForBare(text string) (scheme string, ok bool) {
	authority := text
	if end := strings.IndexAny(text, "/?#"); end >= 0 {
		authority = text[:end]
	}
	if authority == "" || strings.ContainsAny(authority, `@\ `) || !utf8.ValidString(authority) {
		return "", false
	}
	url, err := task.ParseURL("http://" + authority)
	if err != nil {
		return "", false
	}
	site := url.Site()
	domain := site[strings.LastIndexByte(site, '.')+1:]
	hasPort := strings.LastIndexByte(authority, ':') > strings.LastIndexByte(authority, ']') && !strings.HasSuffix(authority, ":")
	_, notAddress := netip.ParseAddr(site)
	switch {
	case notAddress == nil:
		ok = strings.HasPrefix(authority, site) || authority[0] == '['
	case hasPort || domain == "localhost":
		ok = true
	default:
		_, public := publicsuffix.PublicSuffix("name." + domain)
		return "https", domain != site && site[0] != '.' && (public || slices.Contains(privateDomains, domain))
	}
	if url.Port == "443" {
		return "https", ok
	}
	return "http", ok
}
