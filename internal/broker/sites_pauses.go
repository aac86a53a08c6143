package broker

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The keys of site pauses, by an operator and by the site itself.
const (
	pauseKeys    = "hold."
	pausedKey    = pauseKeys + "paused."
	throttledKey = pauseKeys + "throttled."
)

// Pause pauses a site for all jobs, or resumes it.
func (s Sites) Pause(ctx context.Context, site string, paused bool) error {
	if !paused {
		return s.bucket(fleetBucket).remove(ctx, pausedKey+task.EscapeSite(site))
	}
	return s.bucket(fleetBucket).put(ctx, pausedKey+task.EscapeSite(site), []byte("1"), 0)
}

// Paused lists the sites that an operator has paused.
func (s Sites) Paused(ctx context.Context) (sites []string, err error) {
	err = s.bucket(fleetBucket).each(ctx, pausedKey+">", func(key string, _ *Message) error {
		sites = append(sites, task.UnescapeSite(strings.TrimPrefix(key, pausedKey)))
		return nil
	})
	return sites, err
}

// Throttle records that a site has asked to be left alone for a wait that ends at until, so that
// this outlives Redis and reaches the workers that hold its other tokens. A longer pause stays.
func (s Sites) Throttle(ctx context.Context, key string, until time.Time, wait time.Duration) error {
	fleet := s.bucket(fleetBucket)
	key = throttledKey + task.EscapeSite(key)
	for {
		stored, revision, err := fleet.get(ctx, key)
		if err != nil {
			return err
		}
		if micros, err := strconv.ParseInt(string(stored), 10, 64); err == nil && micros >= until.UnixMicro() {
			return nil
		}
		value := strconv.AppendInt(nil, until.UnixMicro(), 10)
		if _, err := fleet.swap(ctx, key, value, min(wait, longestTTL)+time.Minute, revision); !errors.Is(err, ErrChanged) {
			return err
		}
	}
}

// Pause is a change in a site pause.
type Pause struct {
	Key string
	// If ByOperator is set, Paused has changed. Otherwise Until has, which the site asked for; it is zero once expired.
	ByOperator bool
	Paused     bool
	Until      time.Time
}

// WatchPauses reports all pauses and throttles, and then each change.
func (s Sites) WatchPauses(ctx context.Context, report func([]Pause)) error {
	return s.bucket(fleetBucket).watch(ctx, pauseKeys+">", func(changes Changes) {
		pauses := make([]Pause, 0, len(changes))
		for key, value := range changes {
			_, site, _ := strings.Cut(key, ".")
			pause := Pause{Key: task.UnescapeSite(site), ByOperator: strings.HasPrefix(pauseKeys+key, pausedKey), Paused: value != nil}
			if micros, err := strconv.ParseInt(string(value), 10, 64); err == nil && !pause.ByOperator {
				pause.Until = time.UnixMicro(micros)
			}
			pauses = append(pauses, pause)
		}
		report(pauses)
	})
}
