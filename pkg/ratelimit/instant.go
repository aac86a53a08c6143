package ratelimit

import "time"

// Instant is a time on the clock that the whole fleet goes by, in microseconds since 1970.
// Zero stands for no time.
type Instant int64

// InstantOf converts a wall-clock time.
func InstantOf(t time.Time) Instant { return Instant(t.UnixMicro()) }

// Add returns the instant d later, rounded up.
func (i Instant) Add(d time.Duration) Instant {
	return i + Instant((d+time.Microsecond-1)/time.Microsecond)
}

// Sub returns the time from other to i.
func (i Instant) Sub(other Instant) time.Duration { return time.Duration(i-other) * time.Microsecond }

// Time converts to a wall-clock time, and zero to the zero time.
func (i Instant) Time() time.Time {
	if i == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(i)).UTC()
}
