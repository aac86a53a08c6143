package links

import (
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const whitespace = " \t\n\f\r"

// splitFragment trims a reference. It returns no target for one that needs no request.
func splitFragment(ref string) (target, fragment string) {
	target = strings.Trim(ref, whitespace)
	if i := strings.IndexByte(target, '#'); i >= 0 {
		target, fragment = target[:i], target[i:]
	}
	if strings.HasPrefix(target, "data:") {
		return "", ""
	}
	return target, fragment
}

// resolve makes a reference in a page of some charset absolute.
func resolve(base task.URL, ref, charset string) (task.URL, error) {
	u, err := base.Resolve(joinPlain(base, encodeQuery(ref, charset)))
	u.User, u.Password = "", ""
	return WithoutSession(u), err
}

// Servers put these in links until they see that a client keeps cookies.
var (
	sessionInPath  = regexp.MustCompile(`(?i);(?:jsessionid|phpsessid|sessionid|sid)=[^/;]*|/\((?:[A-Z]\([\w-]+\))+\)`)
	sessionInQuery = regexp.MustCompile(`(?i)&(?:jsessionid|phpsessid|oscsid|zenid)=[^&]*`)
)

// WithoutSession removes a session id from a URL.
func WithoutSession(u task.URL) task.URL {
	path, query, hasQuery := strings.Cut(u.Target, "?")
	if strings.ContainsAny(path, ";(") {
		path = "/" + strings.TrimPrefix(sessionInPath.ReplaceAllString(path, ""), "/")
		u.Target = path
		if hasQuery {
			u.Target += "?" + query
		}
	}
	if (strings.Contains(query, "id=") || strings.Contains(query, "ID=")) && sessionInQuery.MatchString("&"+query) {
		u.Target = path + strings.Replace(sessionInQuery.ReplaceAllString("&"+query, ""), "&", "?", 1)
	}
	return u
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
