package cookies

import (
	"slices"
	"strings"
	"time"
)

var months = []string{"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"}

// expiresAttribute returns the last Expires that holds a date, or the zero time.
func expiresAttribute(attributes string) (expires time.Time) {
	for attribute := range strings.SplitSeq(attributes, ";") {
		name, value, _ := strings.Cut(attribute, "=")
		if !strings.EqualFold(strings.Trim(name, " \t"), "expires") {
			continue
		}
		if date, ok := parseDate(value); ok {
			expires = date
		}
	}
	return expires
}

// parseDate follows RFC 6265, section 5.1.1: each token is the first of time, day, month and
// year that it can be and that is still missing. A time zone is ignored.
func parseDate(text string) (time.Time, bool) {
	const missing = -1
	clock, day, month, year := [3]int{missing}, missing, missing, missing
	for token := range strings.FieldsFuncSeq(text, isDelimiter) {
		number, digits := leadingNumber(token)
		asClock, isClock := parseClock(token)
		asMonth := slices.Index(months, strings.ToLower(token[:min(len(token), 3)]))
		switch {
		case clock[0] == missing && isClock:
			clock = asClock
		case day == missing && (digits == 1 || digits == 2):
			day = number
		case month == missing && asMonth >= 0:
			month = asMonth + 1
		case year == missing && digits >= 2 && digits <= 4:
			year = number
		}
	}
	switch {
	case clock[0] == missing || day == missing || month == missing || year == missing:
		return time.Time{}, false
	case year < 70:
		year += 2000
	case year < 100:
		year += 1900
	}
	date := time.Date(year, time.Month(month), day, clock[0], clock[1], clock[2], 0, time.UTC)
	return date, year >= 1601 && date.Day() == day && clock[0] < 24 && clock[1] < 60 && clock[2] < 60
}

func isDelimiter(r rune) bool {
	return r == '\t' || ' ' <= r && r <= '/' || ';' <= r && r <= '@' || '[' <= r && r <= '`' || '{' <= r && r <= '~'
}

// parseClock reads hours, minutes and seconds, of one or two digits each. Anything may follow.
func parseClock(token string) (clock [3]int, ok bool) {
	for i := range clock {
		number, digits := leadingNumber(token)
		rest, colon := strings.CutPrefix(token[digits:], ":")
		if digits < 1 || digits > 2 || i < 2 && !colon {
			return clock, false
		}
		clock[i], token = number, rest
	}
	return clock, true
}

func leadingNumber(token string) (number, digits int) {
	for ; digits < len(token) && '0' <= token[digits] && token[digits] <= '9'; digits++ {
		number = number*10 + int(token[digits]-'0')
	}
	return number, digits
}
