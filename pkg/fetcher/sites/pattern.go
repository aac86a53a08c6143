package sites

import (
	"fmt"
	"iter"
	"net/netip"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Defaults is the pattern of the `defaults:` section.
const Defaults = "*"

// Pattern normalises a host or *.suffix as task.URL.Site does, and "defaults" to Defaults.
// It refuses a scheme, port or path, since settings cannot be narrowed to those.
func Pattern(text string) (string, error) {
	text = strings.TrimSpace(text)
	if text == Defaults || text == "defaults" {
		return Defaults, nil
	}
	host, wild := strings.CutPrefix(text, "*.")
	if address, err := netip.ParseAddr(host); err == nil && address.Is6() {
		host = "[" + host + "]"
	}
	u, err := task.ParseURL("http://" + host + "/")
	if err == nil && !strings.ContainsAny(host, `/\?#@*,`) && !strings.Contains(host[strings.LastIndex(host, "]")+1:], ":") &&
		!strings.HasPrefix(u.Site(), ".") {
		if !wild {
			return u.Site(), nil
		}
		if _, notAddress := netip.ParseAddr(u.Host); notAddress != nil {
			return "*." + u.Site(), nil
		}
	}
	if whole, wholeErr := task.ParseURL(text); wholeErr == nil {
		u, err = whole, nil
	}
	if err == nil && !strings.ContainsAny(u.Host, "*,") && u.Host[0] != '.' && !wild {
		return "", fmt.Errorf("a site is a host name, with no scheme, port or path: write %s", u.Site())
	}
	return "", fmt.Errorf("%.80q is neither a host, such as example.com, nor a suffix, such as *.example.com",
		task.WithoutCredentials(text))
}

// suffixes yields ".b.c" and then ".c" for "a.b.c".
func suffixes(site string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 1; i < len(site); i++ {
			if site[i] == '.' && !yield(site[i:]) {
				return
			}
		}
	}
}

func title(pattern string) string {
	if pattern == Defaults {
		return "defaults"
	}
	return pattern
}
