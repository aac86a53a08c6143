package robots

import (
	"encoding/binary"
	"errors"
	"strings"
	"time"
)

// Rules is what one robots.txt file says to one crawler. A nil *Rules allows everything.
type Rules struct {
	lines string // a rule a line, in order of precedence: its kind, then its pattern
	delay time.Duration
}

// The kinds of rule, in their order of precedence.
const (
	allowRule = 'A'
	// allowSpeltRule is an Allow that escapes a plain character, as in /%7Ejoe. Crawlers
	// disagree on whether that opens /~joe, so it opens only what is spelt the same way.
	allowSpeltRule = 'B'
	disallowRule   = 'D'
)

// maxScan bounds the bytes that wildcards may search for one target. Real files stay far below it.
const maxScan = 32 << 20

const formatVersion = 1

// Allows reports whether a path with its query may be fetched. It says no when
// thousands of wildcard rules meet a target of many kilobytes, rather than try them all.
func (r *Rules) Allows(target string) bool {
	if r == nil || r.lines == "" || target == "/robots.txt" {
		return true
	}
	if target == "" {
		target = "/"
	}
	plain, spelt := normalize(target, true), normalize(target, false)
	budget := maxScan
	for rule := range strings.SplitSeq(r.lines, "\n") {
		subject := plain
		if rule[0] == allowSpeltRule {
			subject = spelt
		}
		if matches(rule[1:], subject, &budget) {
			return rule[0] != disallowRule
		}
		if budget < 0 {
			return false
		}
	}
	return true
}

// CrawlDelay returns the wait that the site asks for between requests, or zero.
func (r *Rules) CrawlDelay() time.Duration {
	if r == nil {
		return 0
	}
	return r.delay
}

// MarshalBinary encodes the rules; those that allow everything take two bytes.
func (r *Rules) MarshalBinary() ([]byte, error) {
	data := binary.AppendUvarint([]byte{formatVersion}, uint64(r.CrawlDelay()))
	if r != nil {
		data = append(data, r.lines...)
	}
	return data, nil
}

// UnmarshalBinary undoes MarshalBinary.
func (r *Rules) UnmarshalBinary(data []byte) error {
	if len(data) == 0 || data[0] != formatVersion {
		return errors.New("the stored robots.txt rules have an unknown format version")
	}
	damaged := errors.New("the stored robots.txt rules are damaged")
	delay, width := binary.Uvarint(data[1:])
	if width <= 0 || delay > uint64(maxCrawlDelay) {
		return damaged
	}
	lines := string(data[1+width:])
	for rule := range strings.SplitSeq(lines, "\n") {
		if lines != "" && (len(rule) < 2 || rule[0] != allowRule && rule[0] != allowSpeltRule && rule[0] != disallowRule) {
			return damaged
		}
	}
	*r = Rules{lines: lines, delay: time.Duration(delay)}
	return nil
}

// Size is about the memory that the rules take, in bytes.
func (r *Rules) Size() int {
	if r == nil {
		return 0
	}
	return len(r.lines)
}
