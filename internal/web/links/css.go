package links

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/css"
)

var (
	cssEscape = regexp.MustCompile(`(?s)\\(?:[0-9a-fA-F]{1,6}\s?|\r\n|.)`)
	cssQuoter = strings.NewReplacer(`"`, `\22 `, `\`, `\5c `, "\n", `\a `, "<", `\3c `)
	// fileFunctions take the name of a file as a plain string.
	fileFunctions = []string{"image-set(", "-webkit-image-set(", "image(", "src(", "url("}
)

// scanCSS takes a style sheet or declarations, and returns what is to stand in their place.
func (d *document) scanCSS(sheet string) string {
	if !strings.ContainsAny(sheet, "(@") {
		return sheet
	}
	var out strings.Builder
	// open says, for each parenthesis that is open, whether strings name files in it.
	var open []bool
	var atRule string
	for tokens := css.NewLexer(parse.NewInputString(sheet)); ; {
		kind, token := tokens.Next()
		switch kind {
		case css.ErrorToken:
			if d.replace == nil {
				return sheet
			}
			return out.String()
		case css.AtKeywordToken:
			atRule = strings.ToLower(unescapeCSS(string(token)))
		case css.SemicolonToken, css.LeftBraceToken, css.RightBraceToken:
			atRule, open = "", open[:0]
		case css.FunctionToken, css.LeftParenthesisToken:
			open = append(open, slices.Contains(fileFunctions, strings.ToLower(unescapeCSS(string(token)))))
		case css.RightParenthesisToken:
			open = open[:max(len(open)-1, 0)]
		case css.URLToken:
			if atRule != "@namespace" && atRule != "@supports" && !strings.HasSuffix(atRule, "document") { // there it names no file
				_, inner, _ := strings.Cut(string(token), "(")
				token = d.addCSS(token, strings.Trim(strings.TrimSuffix(inner, ")"), whitespace), "url(", ")")
			}
		case css.StringToken:
			if len(open) == 0 && atRule == "@import" || len(open) > 0 && open[len(open)-1] {
				token = d.addCSS(token, string(token), "", "")
			}
		}
		if d.replace != nil {
			out.Write(token)
		}
	}
}

// addCSS takes a reference that may be quoted, and returns its token or a new one.
func (d *document) addCSS(token []byte, ref, before, after string) []byte {
	if ref != "" && (ref[0] == '"' || ref[0] == '\'') {
		ref = strings.TrimSuffix(ref[1:], ref[:1])
	}
	ref = unescapeCSS(ref)
	if replaced := d.add(ref, Asset, ""); replaced != ref {
		return []byte(before + `"` + cssQuoter.Replace(replaced) + `"` + after)
	}
	return token
}

func unescapeCSS(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	return cssEscape.ReplaceAllStringFunc(text, func(escape string) string {
		if code, err := strconv.ParseUint(strings.TrimSpace(escape[1:]), 16, 31); err == nil {
			return string(rune(code))
		}
		return strings.Trim(escape[1:], "\r\n")
	})
}
