package ratelimit

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Doubled returns first × 2ⁿ, up to limit.
func Doubled(first time.Duration, n int, limit time.Duration) time.Duration {
	for ; n > 0 && first < limit && first > 0; n-- {
		first *= 2
	}
	return min(first, limit)
}

// Jittered returns from half to all of a wait, as chance says.
func Jittered(wait time.Duration, chance uint64) time.Duration {
	return wait - time.Duration(chance%uint64(wait/2+1))
}

// RetryAfter returns the wait that the header of that name asks for, or zero.
// A date counts from the server's own clock, if the headers give it.
func RetryAfter(headers task.Header, now time.Time) time.Duration {
	value := strings.TrimSpace(headers.Get("Retry-After"))
	if strings.Trim(value, "0123456789.") == "" {
		const year = 365 * 24 * 3600
		seconds, _ := strconv.ParseFloat(value, 64) // zero if it is no number, and +Inf if it is too long
		return time.Duration(min(seconds, year) * float64(time.Second))
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if date, err := http.ParseTime(headers.Get("Date")); err == nil {
		now = date
	}
	return max(until.Sub(now), 0)
}

// GuessPause is how long to leave a site that has refused a request without saying for how long.
// It doubles from 1 s with each error in a row.
func (h *Health) GuessPause(giveUp time.Duration) time.Duration {
	return Doubled(time.Second, h.Strikes, longestGuess(giveUp))
}

// longestGuess leaves time to try enough different tasks before giving up.
func longestGuess(giveUp time.Duration) time.Duration {
	return min(max(giveUp/(2*refusalsToGiveUp), time.Second), time.Minute)
}
