package links

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var (
	linkInHeader = regexp.MustCompile(`<([^>]*)>((?:"[^"]*"|[^,"<])*)`)
	relParameter = regexp.MustCompile(`(?i);\s*rel\s*=\s*(?:"([^"]*)|([^;\s]*))`)
)

// readHeaders resolves what it finds at once, as a <base> does not apply to it.
func (d *document) readHeaders(headers task.Header, at task.URL, isHTML bool) {
	for _, value := range headers["Referrer-Policy"] {
		for policy := range strings.SplitSeq(value, ",") {
			d.setPolicy(policy)
		}
	}
	d.nofollow = slices.ContainsFunc(headers["X-Robots-Tag"], saysNofollow)
	add := func(ref string, role Role) {
		if u, err := at.Resolve(ref); err == nil {
			d.add(u.String(), role, "")
		}
	}
	for _, value := range headers["Refresh"] {
		if _, target := splitRefresh(value); target != "" {
			add(target, Refresh)
		}
	}
	if !isHTML {
		return
	}
	for ref, rel := range relations(headers) {
		// Other relations there lead to APIs, and to other names of the same page.
		if role := linkRole(rel); role == Asset || slices.Contains(rel, "next") || slices.Contains(rel, "prev") {
			add(ref, role)
		}
	}
}

// relations yields each reference in the Link headers, with the words of its rel in lower case.
func relations(headers task.Header) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for _, link := range linkInHeader.FindAllStringSubmatch(strings.Join(headers["Link"], ","), -1) {
			if parameter := relParameter.FindStringSubmatch(link[2]); parameter != nil && !yield(link[1], strings.Fields(strings.ToLower(parameter[1]+parameter[2]))) {
				return
			}
		}
	}
}

// NextInHeaders returns the reference that a Link header names as the next page, or "".
func NextInHeaders(headers task.Header) string {
	for ref, rel := range relations(headers) {
		if slices.Contains(rel, "next") {
			return ref
		}
	}
	return ""
}

var refresh = regexp.MustCompile(`(?is)^(\s*[\d.]+\s*[;,\s]\s*)(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))`)

// splitRefresh returns the wait of a refresh, with its separator, and the target, which may be "".
func splitRefresh(content string) (wait, target string) {
	if parts := refresh.FindStringSubmatch(content); parts != nil {
		return parts[1], strings.Join(parts[2:], "")
	}
	return "", ""
}

const productToken = "fetchpoint"

// saysNofollow reads a robots meta tag's content, or an X-Robots-Tag header, which may name another crawler.
func saysNofollow(directives string) bool {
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
