package robots

import (
	"strconv"
	"strings"
)

// compileRule returns a line of Rules. In its pattern, * and a final $ are always special.
func compileRule(allowed bool, pattern string) string {
	plain := normalizePattern(pattern, true)
	if !allowed {
		return string(disallowRule) + plain
	}
	if spelt := normalizePattern(pattern, false); spelt != plain {
		return string(allowSpeltRule) + spelt
	}
	return string(allowRule) + plain
}

func normalizePattern(pattern string, unescape bool) string {
	pattern, anchored := strings.CutSuffix(pattern, "$")
	pieces := strings.Split(pattern, "*")
	for i := range pieces {
		pieces[i] = normalize(pieces[i], unescape)
	}
	pattern = strings.Join(pieces, "*")
	if anchored {
		pattern += "$"
	}
	return pattern
}

// matches places each piece between wildcards as early as it can, which needs no backtracking.
func matches(pattern, target string, budget *int) bool {
	pattern, anchored := strings.CutSuffix(pattern, "$")
	piece, pattern, wild := strings.Cut(pattern, "*")
	target, ok := strings.CutPrefix(target, piece)
	if !ok || !wild {
		return ok && (!anchored || target == "")
	}
	*budget -= len(target)
	for ok && wild {
		if piece, pattern, wild = strings.Cut(pattern, "*"); !wild && anchored {
			return strings.HasSuffix(target, piece)
		}
		_, target, ok = strings.Cut(target, piece)
	}
	return ok
}

// normalize gives text one spelling: escapes in upper case, and only where a byte needs
// one. Without unescape, the needless ones stay.
func normalize(text string, unescape bool) string {
	clean := 0
	for clean < len(text) && literal(text[clean]) {
		clean++
	}
	if clean == len(text) {
		return text
	}
	const hex = "0123456789ABCDEF"
	out := append(make([]byte, 0, len(text)+16), text[:clean]...)
	for i := clean; i < len(text); i++ {
		c := text[i]
		asIs := literal(c)
		if c == '%' && i+2 < len(text) {
			if code, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				c, i = byte(code), i+2
				asIs = unescape && unreserved(c)
			}
		}
		if asIs {
			out = append(out, c)
		} else {
			out = append(out, '%', hex[c>>4], hex[c&15])
		}
	}
	return string(out)
}

// literal leaves out * and $, which a pattern can only name as %2A and %24, and ', which browsers escape in a query.
func literal(c byte) bool { return unreserved(c) || strings.IndexByte("/?=&:@!()+,;[]", c) >= 0 }

func unreserved(c byte) bool {
	return letter(c) || digit(c) || c == '-' || c == '.' || c == '_' || c == '~'
}

func letter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func digit(c byte) bool { return '0' <= c && c <= '9' }
