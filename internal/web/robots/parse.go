// Package robots reads robots.txt files by RFC 9309, and forgives the mistakes that sites make in them.
// Where a line could mean several things, it is read in the way that forbids the most.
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
func Parse(body []byte, agent string) *Rules {
	self := newCrawler(agent)
	var named, resembled, everyone audience
	audiences := [...]*audience{&named, &resembled, &everyone}
	previous, inRules := unknown, false
	for key, value := range records(plainText(body)) {
		switch key {
		case userAgent:
			to := self.read(value)
			named.meet(to.named, inRules, previous != key)
			resembled.meet(to.resembled && !to.named, inRules, previous != key)
			everyone.meet(to.everyone, inRules, previous != key)
			inRules = false
		case allow, disallow:
			for _, a := range audiences {
				a.addRule(key, value)
			}
			inRules = true
		case crawlDelay:
			for _, a := range audiences {
				a.addDelay(value)
			}
		default:
			continue
		}
		previous = key
	}
	if named.addressed {
		return restrict(&named, &resembled)
	}
	return restrict(&everyone, &resembled)
}

// restrict adds to the groups that apply what is forbidden by those that may have been meant
// for this crawler. The latter never open a page that the former forbid.
func restrict(sure, unsure *audience) *Rules {
	rules, more := sure.ordered(), unsure.ordered()
	if len(rules) > 0 {
		more = slices.DeleteFunc(more, func(rule string) bool { return rule[0] != disallowRule })
	}
	return &Rules{lines: strings.Join(append(more, rules...), "\n"), delay: max(sure.delay, unsure.delay)}
}

// audience gathers the groups that address the crawler in one way.
type audience struct {
	addressed bool
	// Crawl-delay does not end a group, but is meant only for the agents right above it.
	inGroup, inDelayGroup bool

	rules []string
	delay time.Duration
}

// meet takes a user-agent line.
func (a *audience) meet(addressed, newGroup, newDelayGroup bool) {
	a.addressed = a.addressed || addressed
	a.inGroup = addressed || a.inGroup && !newGroup
	a.inDelayGroup = addressed || a.inDelayGroup && !newDelayGroup
}

func (a *audience) addRule(key directive, value string) {
	switch {
	case !a.inGroup:
	case key == disallow:
		for _, pattern := range disallowedPatterns(value) {
			a.rules = append(a.rules, compileRule(false, pattern))
		}
	default:
		if pattern := allowedPattern(value); pattern != "" {
			a.rules = append(a.rules, compileRule(true, pattern))
		}
	}
}

var delayNumber = regexp.MustCompile(`^(\d*[.,]?\d+)\s*(ms|milli|m)?`)

func (a *audience) addDelay(value string) {
	if !a.inDelayGroup {
		return
	}
	parts := delayNumber.FindStringSubmatch(strings.ToLower(strings.Trim(value, quotes)))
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

// ordered sorts the rules so that the first to match decides: longest first, and Allow on a tie.
func (a *audience) ordered() []string {
	slices.SortFunc(a.rules, func(x, y string) int { return cmp.Or(len(y)-len(x), strings.Compare(x, y)) })
	rules := slices.Compact(a.rules)
	for len(rules) > 0 && rules[len(rules)-1][0] != disallowRule {
		rules = rules[:len(rules)-1] // they allow what is allowed anyway
	}
	return rules
}
