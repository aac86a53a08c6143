package task

import (
	"fmt"
	"strconv"
	"strings"
)

// Namespace is the first token of every subject. Fleets that share servers differ in it.
type Namespace string

// DefaultNamespace is used unless another is chosen.
const DefaultNamespace Namespace = "fetchpoint"

// NoSite stands for the site of a task that has no valid URL.
const NoSite = "_invalid"

// NameRule describes ValidName to users.
const NameRule = "1 to 64 letters, digits, - or _"

// ValidName reports whether s can name a job, group, namespace, downloader or plugin.
func ValidName(s string) bool {
	for i := range len(s) {
		if c := s[i]; !plainInSubject(c) && (c < 'A' || c > 'Z') {
			return false
		}
	}
	return s != "" && len(s) <= 64
}

// TaskSubject returns the subject for a job's tasks on a site.
func (n Namespace) TaskSubject(job, site string) string {
	return string(n) + ".tasks." + job + "." + EscapeSite(site)
}

// ResultSubject returns the subject for a job's results with one outcome on a site.
func (n Namespace) ResultSubject(job string, outcome Outcome, site string) string {
	return string(n) + ".results." + job + "." + string(outcome) + "." + EscapeSite(site)
}

// SplitTaskSubject returns the job and site of a task subject. The site is "" if there is none.
func (n Namespace) SplitTaskSubject(subject string) (job, site string) {
	job, site, _ = strings.Cut(strings.TrimPrefix(subject, string(n)+".tasks."), ".")
	return job, UnescapeSite(site)
}

// EscapeSite makes a site safe in a subject or bucket key. Dots stay, unless they would
// make an empty token; those, and all bytes but a-z 0-9 - _, become = and two hex digits.
func EscapeSite(site string) string {
	safe := func(i int) bool {
		return plainInSubject(site[i]) || site[i] == '.' && i > 0 && i < len(site)-1 && site[i-1] != '.'
	}
	clean := 0
	for clean < len(site) && safe(clean) {
		clean++
	}
	if clean == len(site) {
		return site
	}
	escaped := []byte(site[:clean])
	for i := clean; i < len(site); i++ {
		if safe(i) {
			escaped = append(escaped, site[i])
		} else {
			escaped = fmt.Appendf(escaped, "=%02X", site[i])
		}
	}
	return string(escaped)
}

// UnescapeSite undoes EscapeSite.
func UnescapeSite(escaped string) string {
	if !strings.Contains(escaped, "=") {
		return escaped
	}
	var site []byte
	for i := 0; i < len(escaped); i++ {
		c := escaped[i]
		if c == '=' && i+2 < len(escaped) {
			if code, err := strconv.ParseUint(escaped[i+1:i+3], 16, 8); err == nil {
				c, i = byte(code), i+2
			}
		}
		site = append(site, c)
	}
	return string(site)
}

func plainInSubject(c byte) bool { return isLower(c) || isDigit(c) || c == '-' || c == '_' }
