// Package text cuts text that came from users or the web.
package text

import (
	"strings"
	"unicode/utf8"
)

// Clip returns at most limit bytes of s as valid UTF-8. Bad bytes become U+FFFD, and a character
// that the limit would split is left out. A cut string shares no memory with s.
func Clip(s string, limit int) string {
	if len(s) <= limit && utf8.ValidString(s) {
		return s
	}
	s = strings.ToValidUTF8(s[:min(len(s), limit+utf8.UTFMax)], "\uFFFD")
	end := min(len(s), limit)
	for end < len(s) && !utf8.RuneStart(s[end]) {
		end--
	}
	return strings.Clone(s[:end])
}
