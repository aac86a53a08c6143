package task

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	whatwgerrors "github.com/nlnwa/whatwg-url/errors"
	whatwg "github.com/nlnwa/whatwg-url/url"
)

// URL is an http or https URL in its WHATWG form, without a fragment.
type URL struct {
	Scheme string
	// Host is lower case and punycode; an IPv6 address has no brackets.
	Host string
	// Port is empty for the scheme's default.
	Port string
	// Target is the path and query, as they go into a request.
	Target string
	// User and Password are percent-encoded. String leaves them out.
	User, Password string
}

// ParseURL parses an absolute http or https URL as a browser does.
func ParseURL(raw string) (URL, error) {
	if u, ok := splitCanonical(raw); ok {
		return u, nil
	}
	return parseAgainst("", raw)
}

// Resolve parses a link or Location against u. The result has credentials only if ref does.
func (u URL) Resolve(ref string) (URL, error) {
	if resolved, ok := splitCanonical(ref); ok {
		return resolved, nil
	}
	return parseAgainst(u.String(), ref)
}

// maxUserinfoBytes is small because the library's time grows with its square: a second for 32 KiB.
const maxUserinfoBytes = 2 << 10

var upToLastAt = regexp.MustCompile(`^(?:[^/?#:]*:)?[\x00- /\\]*[^/?#]*@`)

func parseAgainst(base, ref string) (URL, error) {
	if len(ref) > MaxURLBytes {
		return URL{}, fmt.Errorf("the URL is longer than %d bytes", MaxURLBytes)
	}
	if len(ref) > maxUserinfoBytes && len(upToLastAt.FindString(ref)) > maxUserinfoBytes {
		return URL{}, fmt.Errorf("the user name and password are longer than %d bytes", maxUserinfoBytes)
	}
	parsed, err := parseWHATWG(base, ref)
	if err != nil {
		return URL{}, fmt.Errorf("not a URL (%s)", strings.ToLower(string(whatwgerrors.Type(err))))
	}
	if scheme := parsed.Scheme(); scheme != "http" && scheme != "https" {
		return URL{}, errors.New("the URL must start with http:// or https://")
	}
	if len(parsed.Hostname()) > maxHostBytes {
		return URL{}, fmt.Errorf("the host name is longer than %d bytes", maxHostBytes)
	}
	// The serialised form keeps a "?" with nothing after it, which the getters lose.
	rest := parsed.Href(true)[len(parsed.Scheme())+len("://"):]
	return URL{
		Scheme: parsed.Scheme(), Host: strings.Trim(parsed.Hostname(), "[]"), Port: parsed.Port(),
		Target: rest[strings.IndexByte(rest, '/'):], User: parsed.Username(), Password: parsed.Password(),
	}, nil
}

// parseWHATWG hides the hyphens of an ASCII host from the library. The standard only lower-cases
// such a name, but the library checks its xn-- labels and takes "-1" for part of an IPv4 address.
func parseWHATWG(base, ref string) (*whatwg.Url, error) {
	hidden := ""
	parser := whatwg.NewParser(
		whatwg.WithPreParseHostFunc(func(_ *whatwg.Url, host string) string {
			hidden = ""
			if !strings.Contains(host, "-") || strings.ContainsFunc(host, mayBeUnicode) {
				return host
			}
			hidden = host
			return strings.ReplaceAll(host, "-", "z")
		}),
		whatwg.WithPostParseHostFunc(func(_ *whatwg.Url, host string) string {
			return cmp.Or(strings.ToLower(hidden), host)
		}),
	)
	if base == "" {
		return parser.Parse(ref)
	}
	return parser.ParseRef(base, ref)
}

func mayBeUnicode(c rune) bool { return c >= utf8.RuneSelf || c == '%' }

// String returns the URL without credentials.
func (u URL) String() string { return u.Scheme + "://" + u.Authority() + u.Target }

// Origin returns the scheme, host and port.
func (u URL) Origin() string { return u.Scheme + "://" + u.Authority() }

// SameOrigin reports whether scheme, host and port all match.
func (u URL) SameOrigin(other URL) bool {
	return u.Scheme == other.Scheme && u.Host == other.Host && u.Port == other.Port
}

// UpgradesTo reports whether u is http and to is https on the same host, both on their default ports.
func (u URL) UpgradesTo(to URL) bool {
	return u.Scheme == "http" && to.Scheme == "https" && u.Host == to.Host && u.Port == "" && to.Port == ""
}

// Authority returns the value of the Host header.
func (u URL) Authority() string {
	switch {
	case u.Port != "":
		return net.JoinHostPort(u.Host, u.Port)
	case strings.Contains(u.Host, ":"):
		return "[" + u.Host + "]"
	}
	return u.Host
}

// Address returns the host and port to dial.
func (u URL) Address() string {
	switch {
	case u.Port != "":
		return u.Authority()
	case u.Scheme == "https":
		return net.JoinHostPort(u.Host, "443")
	}
	return net.JoinHostPort(u.Host, "80")
}

// Site returns the unit of politeness: the host, whatever the scheme and port.
func (u URL) Site() string {
	if site := strings.TrimRight(u.Host, "."); site != "" {
		return site
	}
	return u.Host
}

// Path returns Target without its query.
func (u URL) Path() string {
	path, _, _ := strings.Cut(u.Target, "?")
	return path
}

// Credentials returns the decoded user name and password, if the URL has either.
func (u URL) Credentials() (user, password string, ok bool) {
	return unescape(u.User), unescape(u.Password), u.User != "" || u.Password != ""
}

func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

// userinfo reaches to the last "@" before the path, as in a browser. Failing that, a
// password may hold the "/", "?" or "#" that made the text no URL in the first place.
var (
	userinfo       = regexp.MustCompile(`^([^@/\\]*?[/\\]+|\s*[hH][tT][tT][pP][sS]?:)?[^/\\?#]*@`)
	brokenUserinfo = regexp.MustCompile(`^([^@/\\]*?[/\\]+)?[^/\\?#:]*:.*@`)
)

// WithoutCredentials removes the user name and password from text that may or may not be a valid URL.
func WithoutCredentials(raw string) string {
	if !strings.Contains(raw, "@") {
		return raw
	}
	u, err := ParseURL(raw)
	if err != nil {
		return userinfo.ReplaceAllString(brokenUserinfo.ReplaceAllString(raw, "$1"), "$1")
	}
	if _, _, has := u.Credentials(); has {
		return u.String()
	}
	return raw
}

// Fragment returns the end of a URL or reference from its "#" on, or "".
func Fragment(ref string) string {
	if i := strings.IndexByte(ref, '#'); i >= 0 {
		return ref[i:]
	}
	return ""
}

// Route returns the Fragment if it names a page of a script's router, as "#/about" and "#!about" do, or "".
func Route(ref string) string {
	fragment := Fragment(ref)
	if len(fragment) > 2 && (fragment[1] == '/' || fragment[1] == '!') && fragment != "#!/" {
		return fragment
	}
	return ""
}
