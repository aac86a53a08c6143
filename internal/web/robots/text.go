package robots

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\ufeff"

var (
	agentThenBreakTag = regexp.MustCompile(`(?i)agent[^\r\n]*<br`)
	// entity needs its semicolon, or the query "?a&copy=1" would lose its "&copy".
	entity     = regexp.MustCompile(`&#?\w+;`)
	rtfLineEnd = regexp.MustCompile(`\\(par\b|line\b|[\r\n])|}`)
	rtfControl = regexp.MustCompile(`\\[a-z]+-?\d* ?|{`)
)

// plainText undoes the ways in which a file gets saved: as UTF-16, HTML or rich text, or with
// its line ends escaped. It drops a line that the size limit cut.
func plainText(body []byte) string {
	// It cannot fail: bad UTF-16 becomes U+FFFD, and other bytes pass as they are.
	decoded, _, _ := transform.Bytes(encoding.BOMOverride(transform.Nop), body[:min(len(body), MaxBytes)])
	text := strings.ReplaceAll(string(decoded), "\x00", "")           // which reads the ASCII in UTF-16 that has no mark
	for _, mark := range [...]string{"\xef", "\xbb", "\xbf", "ï»¿"} { // a partial or twice encoded one
		text = strings.TrimPrefix(text, mark)
	}

	switch start := trim(text); {
	case strings.HasPrefix(start, "<"), strings.Contains(text, "<") && agentThenBreakTag.MatchString(text):
		text = withoutHTML(text)
	case strings.HasPrefix(start, `{\rtf`):
		text = rtfControl.ReplaceAllString(rtfLineEnd.ReplaceAllString(text, "\n"), "")
	case !strings.ContainsAny(start, "\r\n"):
		text = strings.NewReplacer(`\n`, "\n", `\r`, "\n").Replace(text)
	}
	if len(body) >= MaxBytes {
		text = text[:strings.LastIndexAny(text, "\r\n")+1]
	}
	return text
}

// withoutHTML turns tags into line ends, and drops those that only style a line. What may be a
// rule with a "<" in it stays, since a plain file can follow a script's warning in HTML.
func withoutHTML(page string) string {
	var text strings.Builder
	tokens := html.NewTokenizer(strings.NewReader(page))
	for kind := html.TextToken; kind != html.ErrorToken; {
		kind = tokens.Next()
		tokens.NextIsNotRawText()
		raw := string(tokens.Raw())
		name, _ := tokens.TagName()
		switch tag := atom.Lookup(name); {
		case kind == html.TextToken:
			text.WriteString(entity.ReplaceAllStringFunc(raw, html.UnescapeString))
		case kind == html.CommentToken || kind == html.DoctypeToken:
			text.WriteString("\n" + raw + "\n")
		case tag == 0 || strings.ContainsAny(raw, "\r\n"):
			text.WriteString(raw + "\n")
		case !inline(tag):
			text.WriteByte('\n')
		}
	}
	return text.String()
}

func inline(tag atom.Atom) bool {
	switch tag {
	case atom.A, atom.B, atom.Em, atom.Font, atom.I, atom.Span, atom.Strong, atom.U:
		return true
	}
	return false
}

func endsLine(r rune) bool {
	return r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

// blank includes what an editor does not show, such as a zero-width space.
func blank(r rune) bool {
	return unicode.IsSpace(r) || unicode.IsControl(r) || r >= '\u200b' && r <= '\u200f' || r == '\u2060'
}

// trim removes blanks from both ends, and Latin-1's no-break space, which is not valid UTF-8.
func trim(text string) string {
	const noBreakSpace = "\xa0"
	for {
		text = strings.TrimFunc(text, blank)
		last, _ := utf8.DecodeLastRuneInString(text)
		switch {
		case strings.HasPrefix(text, noBreakSpace):
			text = text[1:]
		case last == utf8.RuneError && strings.HasSuffix(text, noBreakSpace):
			text = text[:len(text)-1]
		default:
			return text
		}
	}
}
