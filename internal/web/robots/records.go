package robots

import (
	"iter"
	"regexp"
	"strings"
	"unicode"
)

// directive is what a record's key means.
type directive int

const (
	unknown directive = iota
	userAgent
	allow
	disallow
	crawlDelay
	// unused is a key that is known, so it can share a line with others, but sets no rule.
	unused
)

// directives has each key's letters in lower case, with the misspellings that sites make.
var directives = map[string]directive{
	"useragent": userAgent, "useragents": userAgent, "useagent": userAgent, "usseragent": userAgent,
	"allow": allow, "allowed": allow,
	"disallow": disallow, "disallows": disallow, "disallowed": disallow, "dissallow": disallow, "dissalow": disallow,
	"disalow": disallow, "diasllow": disallow, "disallaw": disallow, "dissallowed": disallow, "disalllow": disallow,
	"crawldelay": crawlDelay, "crawlerdelay": crawlDelay, "crawdelay": crawlDelay,
	"sitemap": unused, "host": unused,
}

const (
	longestKey = len("crawlerdelay")
	separators = ":=;："
	quotes     = "\"'`“”‘’"
)

// records yields each directive with its value, and skips comments and all that it does not know.
func records(text string) iter.Seq2[directive, string] {
	return func(yield func(directive, string) bool) {
		for line := range strings.FieldsFuncSeq(text, endsLine) {
			line, _, _ = strings.Cut(line, "#")
			line, marked := strings.CutPrefix(line, byteOrderMark)
			key, rest, _ := cutKey(trim(line))
			// Files that were joined have a byte order mark before a group. Before a
			// rule it spoils the line, as Google's conformance tests require.
			if marked && key != userAgent {
				continue
			}
			for key != unknown {
				value, nextKey, nextRest := cutValue(rest)
				if !yield(key, value) {
					return
				}
				key, rest = nextKey, nextRest
			}
		}
	}
}

// cutKey reads a key such as "User-agent", "user_agent" or "Dis allow" from the start of text.
// It returns what follows the key's separator, and whether there was one and not just a space.
func cutKey(text string) (key directive, rest string, separated bool) {
	letters := make([]byte, 0, longestKey)
	for i, r := range text[:min(len(text), 4*longestKey)] + "\n" {
		if r <= unicode.MaxASCII && letter(byte(r)) {
			letters = append(letters, byte(r)|0x20)
			continue
		}
		if key = directives[string(letters)]; key != unknown {
			after := trim(text[i:])
			rest = strings.TrimLeft(after, separators)
			switch {
			case rest != after:
				return key, rest, true
			case readsAsProse(text[:i], rest):
			case rest == "" || rest[0] == '/' || blank(r):
				return key, rest, false
			}
			break
		}
		if len(letters) == 0 || r != '_' && !blank(r) && !unicode.Is(unicode.Dash, r) {
			break
		}
	}
	return unknown, "", false
}

// readsAsProse is true of a line such as "User agents that we ban", which must not end a group.
func readsAsProse(key, rest string) bool {
	return (strings.ContainsFunc(key, blank) || strings.HasSuffix(key, "s")) && strings.ContainsFunc(rest, blank)
}

// cutValue ends a value where another record starts on its line: "User-agent: * Disallow: /".
func cutValue(text string) (value string, next directive, rest string) {
	afterBlank := true
	for i, r := range text {
		if afterBlank {
			if next, rest, separated := cutKey(text[i:]); separated {
				return trim(text[:i]), next, rest
			}
		}
		afterBlank = blank(r)
	}
	return trim(text), unknown, ""
}

var (
	origin          = regexp.MustCompile(`(?i)^(https?://|www\.)[^/?]*/?`)
	trailingComment = regexp.MustCompile(`\s(//|/\*\s|;)`)
)

// allowedPattern mends an Allow only where its meaning is beyond doubt. A full
// URL is not, as it may be another host's. It returns "" for no pattern.
func allowedPattern(value string) string {
	if rooted(value) {
		return value
	}
	value = strings.Trim(value, quotes)
	switch {
	case rooted(value):
		return value
	case !hasWord(value) || origin.MatchString(value):
		return ""
	}
	return "/" + value
}

// disallowedPatterns returns each pattern that a Disallow may have been meant as.
func disallowedPatterns(value string) (patterns []string) {
	readings := []string{value}
	if strings.ContainsFunc(value, splitsList) {
		if at := trailingComment.FindStringIndex(value); at != nil {
			value = trim(value[:at[0]])
			readings = append(readings, value)
		}
		readings = append(readings, listedPaths(value)...)
	}
	for _, reading := range readings {
		if pattern := rootPattern(reading); pattern != "" {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// listedPaths splits "/a /b" and "/a, /b", but not "/my files" or "/*,/", which are one path each.
func listedPaths(value string) []string {
	paths := strings.FieldsFunc(value, splitsList)
	for _, path := range paths {
		if len(paths) == 1 || !rooted(path) || !hasWord(path) {
			return nil
		}
	}
	return paths
}

// rootPattern makes a pattern that can match a path, or returns "".
func rootPattern(value string) string {
	if rooted(value) {
		return value
	}
	value = strings.ReplaceAll(strings.Trim(value, quotes), `\`, "/")
	value = origin.ReplaceAllString(strings.TrimPrefix(value, "./"), "/")
	switch {
	case rooted(value):
		return value
	case !hasWord(value):
		return ""
	case strings.IndexByte(".?&", value[0]) >= 0: // an ending or a parameter, on any path
		return "/*" + value
	}
	return "/" + value
}

func rooted(pattern string) bool { return pattern != "" && (pattern[0] == '/' || pattern[0] == '*') }

func splitsList(r rune) bool { return r == ',' || blank(r) }

func hasWord(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}
