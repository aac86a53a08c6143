package links

import (
	"slices"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var policies = []string{
	"no-referrer", "no-referrer-when-downgrade", "same-origin", "origin", "strict-origin",
	"origin-when-cross-origin", "strict-origin-when-cross-origin", "unsafe-url",
}

// knownPolicy returns "" for a word that names no referrer policy.
func knownPolicy(word string) string {
	word = strings.ToLower(strings.TrimSpace(word))
	if word == "never" {
		return "no-referrer"
	}
	if slices.Contains(policies, word) {
		return word
	}
	return ""
}

func (d *document) setPolicy(word string) {
	if policy := knownPolicy(word); policy != "" {
		d.policy = policy
	}
}

// maxRefererBytes is where browsers send only the origin.
const maxRefererBytes = 4096

// Referer returns what a browser sends from one URL to another under a referrer policy, which may be "".
func Referer(from, to task.URL, policy string) string {
	same, downgrade := from.SameOrigin(to), from.Scheme == "https" && to.Scheme != "https"
	whole, send := same, !downgrade
	switch policy {
	case "no-referrer":
		send = false
	case "same-origin":
		send = same
	case "origin":
		whole, send = false, true
	case "strict-origin":
		whole = false
	case "origin-when-cross-origin":
		send = true
	case "no-referrer-when-downgrade":
		whole = true
	case "unsafe-url":
		whole, send = true, true
	}
	switch {
	case !send:
		return ""
	case whole && len(from.Target) < maxRefererBytes:
		return from.String()
	}
	return from.Origin() + "/"
}
