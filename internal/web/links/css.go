package links

import (
	"regexp"
	"strconv"
	"strings"
)

// A string ends with its line too. If it could fail to match, each stray quote would rescan the line.
const cssString = `"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?`

var (
	// cssToken also matches comments and other strings, so that a url( inside one is passed over.
	cssToken = regexp.MustCompile(`(?is)/\*.*?(?:\*/|$)|` +
		`url\(\s*(` + cssString + `|(?:[^)"'\s\\]|\\[0-9a-f]{1,6} ?|\\.)*)|@import\s*(` + cssString + `)|` + cssString)
	cssEscape = regexp.MustCompile(`(?s)\\([0-9a-fA-F]{1,6} ?|.)`)
)

func (d *document) scanCSS(sheet string) {
	for sheet != "" {
		at := cssToken.FindStringSubmatchIndex(sheet)
		if at == nil {
			return
		}
		if start, end := max(at[2], at[4]), max(at[3], at[5]); start < end {
			ref := sheet[start:end]
			if ref[0] == '"' || ref[0] == '\'' {
				ref = strings.TrimSuffix(ref[1:], ref[:1])
			}
			d.add(cssEscape.ReplaceAllStringFunc(ref, unescapeCSS), Asset)
		}
		sheet = sheet[at[1]:]
	}
}

func unescapeCSS(escape string) string {
	if code, err := strconv.ParseInt(strings.TrimSpace(escape[1:]), 16, 32); err == nil {
		return string(rune(code))
	}
	return escape[1:]
}
