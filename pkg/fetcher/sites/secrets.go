package sites

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/publicsuffix"

	"github.com/fetchpoint/fetchpoint/internal/format/strictyaml"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var (
	reference = regexp.MustCompile(`\$\{FETCHPOINT_SECRET_\w+\}`)
	// nearReference is what someone who meant a reference may have written instead.
	nearReference = regexp.MustCompile(`\$\{[A-Z][A-Z0-9_]*\}|(?i)\$[{(]? *FETCHPOINT_SECRET`)
	secretName    = regexp.MustCompile(`(?i)auth|bearer|cookie|credential|jwt|key|pass|pwd|secret|session|signature|token`)
)

// takesSecrets lists the settings that resolve fills in.
var takesSecrets = []string{"headers", "cookies", "tls.ca", "tls.cert", "tls.key", "proxy.urls", "plugins"}

// references refuses a reference to a secret that would not be filled in, and so be sent as it is written.
func (c *checker) references() {
	var visit func(path string, node *yaml.Node)
	visit = func(path string, node *yaml.Node) {
		allowed := slices.Contains(takesSecrets, path)
		switch {
		case node.Kind == yaml.MappingNode && !allowed:
			for key, value := range strictyaml.Pairs(node) {
				visit(strings.TrimPrefix(path+"."+key.Value, "."), value)
			}
		case node.Kind != yaml.ScalarNode:
			for _, child := range node.Content {
				visit(path, child)
			}
		case !strings.Contains(node.Value, "$"):
		case nearReference.MatchString(reference.ReplaceAllString(node.Value, "")):
			c.noteAt(node, path, errors.New("a variable is written ${FETCHPOINT_SECRET_NAME}, and no others are read"))
		case !allowed && reference.MatchString(node.Value):
			c.noteAt(node, path, errors.New("secrets are read only in "+strings.Join(takesSecrets, ", ")))
		}
	}
	visit("", c.given)
}

// credentials refuses credentials that would go to strangers: every site, or all of *.com.
func (c *checker) credentials(pattern string, s *fetcher.Settings) {
	if suffix, wild := strings.CutPrefix(pattern, "*."); wild {
		if public, icann := publicsuffix.PublicSuffix(suffix); !icann || public != suffix {
			return
		}
	} else if pattern != Defaults {
		return
	}
	refuse := func(path string, found bool) {
		c.note(path, require(!found, "these credentials would go to every site here: move them to one site's entry under `sites:`"))
	}
	for _, header := range slices.Sorted(maps.Keys(s.Headers)) {
		refuse("headers."+header, secretName.MatchString(header) || reference.MatchString(s.Headers[header]))
	}
	refuse("cookies", len(s.Cookies) > 0)
	refuse("tls.cert", s.TLS.Cert != "")
	refuse("plugins", hasPlugin(s.Plugins, "login"))
}

// resolve returns s with its references filled in.
func resolve(s fetcher.Settings, secrets func(string) (string, bool)) (fetcher.Settings, error) {
	var unset []string
	fill := func(text string) string {
		return reference.ReplaceAllStringFunc(text, func(match string) string {
			variable := match[len("${") : len(match)-len("}")]
			value, ok := secrets(variable)
			if !ok || value == "" {
				unset = append(unset, variable)
			}
			return value
		})
	}
	s.Headers, s.Cookies = maps.Clone(s.Headers), maps.Clone(s.Cookies)
	for _, values := range []map[string]string{s.Headers, s.Cookies} {
		for key, value := range values {
			values[key] = fill(value)
		}
	}
	s.TLS.CA, s.TLS.Cert, s.TLS.Key = fill(s.TLS.CA), fill(s.TLS.Cert), fill(s.TLS.Key)
	s.Proxy.URLs, s.Plugins = slices.Clone(s.Proxy.URLs), slices.Clone(s.Plugins)
	for i, proxy := range s.Proxy.URLs {
		s.Proxy.URLs[i] = fill(proxy)
	}
	for i, plugin := range s.Plugins {
		s.Plugins[i].Options = plugin.Options.MapText(fill)
	}
	if len(unset) > 0 {
		slices.Sort(unset)
		return s, fmt.Errorf("the site's settings need %s, unset or empty in the worker's environment",
			strings.Join(slices.Compact(unset), " and "))
	}
	c := checker{given: strictyaml.Map()}
	c.request(&s)
	c.values(&s)
	return s, c.fault
}

// Removing a shorter secret from messages would garble them, and the gaps would give it away.
const (
	shortestSecret  = 4
	shortestLiteral = 8
)

// secretSet collects the values to keep out of messages.
type secretSet map[string]struct{}

// add takes a value with the parts and spellings in which an error may quote it.
func (set secretSet) add(value string, shortest int) {
	parts := []string{value, strings.TrimSpace(value), authScheme.ReplaceAllString(value, "")}
	if u, err := url.Parse(value); err == nil {
		password, _ := u.User.Password()
		parts = append(parts, password)
	}
	for _, part := range parts {
		if len(part) >= shortest {
			quoted := fmt.Sprintf("%q", part)
			for _, spelling := range []string{part, url.QueryEscape(part), url.PathEscape(part), quoted[1 : len(quoted)-1]} {
				set[spelling] = struct{}{}
			}
		}
	}
}

// addLiterals takes the credentials that a layer spells out.
func (set secretSet) addLiterals(settings *yaml.Node) {
	strictyaml.MapText(settings, func(path []string, text string) string {
		if conceal(path, text) != text {
			set.add(text, shortestLiteral)
		}
		return text
	})
}

func (set secretSet) replacer() *strings.Replacer {
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(set), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, secret, task.Redacted)
	}
	return strings.NewReplacer(pairs...)
}
