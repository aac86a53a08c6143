// Package robots reads robots.txt files by RFC 9309.
package robots

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MaxBytes is how much of a file counts. Parse takes a body of this size or more to be cut.
const MaxBytes = 512 << 10

// maxCrawlDelay only keeps the number in range; how long to really wait is the caller's policy.
const maxCrawlDelay = 365 * 24 * time.Hour

// Parse returns the rules that a robots.txt file sets for a User-Agent header value.
// It never fails: lines that make no sense are skipped.
func Parse(body []byte, userAgent string) *Rules {
	own, everyone := audience{token: productToken(userAgent)}, audience{token: "*"}
	var previous string // the last user-agent, allow, disallow or crawl-delay
	inRules := false
	for line := range strings.FieldsFuncSeq(usableText(body), func(r rune) bool { return r == '\n' || r == '\r' }) {
		key, value := splitRecord(line)
		switch key {
		case "user-agent":
			for _, a := range [...]*audience{&own, &everyone} {
				a.meet(agentToken(value), inRules, previous != key)
			}
			inRules = false
		case "allow", "disallow":
			own.addRule(key == "allow", value)
			everyone.addRule(key == "allow", value)
			inRules = true
		case "crawl-delay":
			own.addDelay(value)
			everyone.addDelay(value)
		default:
			continue
		}
		previous = key
	}
	if own.named {
		return own.compile()
	}
	return everyone.compile()
}

// audience gathers what all the groups for one product token say.
type audience struct {
	token string
	named bool
	// Crawl-delay does not end a group, but is meant only for the agents right above it.
	inGroup, inDelayGroup bool

	rules []string
	delay time.Duration
}

func (a *audience) meet(token string, newGroup, newDelayGroup bool) {
	match := token != "" && strings.EqualFold(token, a.token)
	a.named = a.named || match
	a.inGroup = match || a.inGroup && !newGroup
	a.inDelayGroup = match || a.inDelayGroup && !newDelayGroup
}

func (a *audience) addRule(allow bool, pattern string) {
	if a.inGroup && pattern != "" {
		a.rules = append(a.rules, compileRule(allow, pattern))
	}
}

var delayNumber = regexp.MustCompile(`^(\d*[.,]?\d+)\s*(ms|milli|m)?`)

func (a *audience) addDelay(value string) {
	if !a.inDelayGroup {
		return
	}
	parts := delayNumber.FindStringSubmatch(strings.ToLower(value))
	if parts == nil {
		return
	}
	unit := time.Second
	switch parts[2] {
	case "ms", "milli":
		unit = time.Millisecond
	case "m":
		unit = time.Minute
	}
	count, _ := strconv.ParseFloat(strings.Replace(parts[1], ",", ".", 1), 64) // too many digits give +Inf
	a.delay = max(a.delay, time.Duration(min(count*float64(unit), float64(maxCrawlDelay))))
}

// compile orders the rules so that the first to match decides: longest first, and Allow on a tie.
func (a *audience) compile() *Rules {
	slices.SortFunc(a.rules, func(x, y string) int { return cmp.Or(len(y)-len(x), strings.Compare(x, y)) })
	rules := slices.Compact(a.rules)
	for len(rules) > 0 && rules[len(rules)-1][0] != disallowRule {
		rules = rules[:len(rules)-1] // they allow what is allowed anyway
	}
	return &Rules{lines: strings.Join(rules, "\n"), delay: a.delay}
}

// usableText drops a byte order mark, even a partial one, and a line that the size limit cut.
func usableText(body []byte) string {
	text := string(body[:min(len(body), MaxBytes)])
	if len(text) == MaxBytes {
		text = text[:strings.LastIndexAny(text, "\r\n")+1]
	}
	for _, part := range [...]string{"\xef", "\xbb", "\xbf"} {
		text = strings.TrimPrefix(text, part)
	}
	return text
}

func splitRecord(line string) (key, value string) {
	line, _, _ = strings.Cut(line, "#")
	line = strings.Trim(line, " \t")
	key, value, found := strings.Cut(line, ":")
	if !found {
		key, value, _ = strings.Cut(line, " ")
	}
	switch key = strings.ToLower(strings.Trim(key, " \t")); key {
	case "useragent", "user agent":
		key = "user-agent"
	case "dissallow", "dissalow", "disalow":
		key = "disallow"
	}
	return key, strings.Trim(value, " \t")
}

// productToken finds "ExampleBot" in "ExampleBot/1.0" and in "Mozilla/5.0 (compatible; ExampleBot/1.0)".
func productToken(userAgent string) string {
	if _, product, found := strings.Cut(userAgent, "compatible;"); found {
		userAgent = product
	}
	userAgent = strings.TrimSpace(userAgent)
	return userAgent[:strings.IndexAny(userAgent+"/", "/ ;()")]
}

// agentToken reads a user-agent line. The RFC allows only letters, - and _ in a token.
func agentToken(value string) string {
	if value == "*" || strings.HasPrefix(value, "* ") || strings.HasPrefix(value, "*\t") {
		return "*"
	}
	end := 0
	for end < len(value) && (letter(value[end]) || value[end] == '-' || value[end] == '_') {
		end++
	}
	return value[:end]
}
