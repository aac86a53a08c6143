package broker

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Sites are site settings and site pauses.
type Sites struct{ *conn }

func unescaped(changes Changes) Changes {
	plain := make(Changes, len(changes))
	for key, value := range changes {
		plain[task.UnescapeSite(key)] = value
	}
	return plain
}

// List returns the stored settings of every pattern.
func (s Sites) List(ctx context.Context) (map[string][]byte, error) {
	sites, all := s.bucket(sitesBucket), Changes{}
	_, err := s.readAll(ctx, sites.stream, sites.prefix+">", 0, func(m *Message) error {
		key := strings.TrimPrefix(m.Subject, sites.prefix)
		if all[key] = m.Data; len(m.Data) == 0 {
			delete(all, key)
		}
		return nil
	})
	return unescaped(all), err
}

// Put stores a pattern's settings, or removes them if there are none.
func (s Sites) Put(ctx context.Context, pattern string, settings []byte) error {
	if settings == nil {
		return s.bucket(sitesBucket).remove(ctx, task.EscapeSite(pattern))
	}
	return s.bucket(sitesBucket).put(ctx, task.EscapeSite(pattern), settings, 0)
}

// Watch reports all patterns' settings, and then each change.
func (s Sites) Watch(ctx context.Context, report func(Changes)) error {
	return s.bucket(sitesBucket).watch(ctx, ">", func(changes Changes) { report(unescaped(changes)) })
}

const (
	pausedKey    = "hold.paused."
	throttledKey = "hold.throttled."
)

// Pause holds a site back for all jobs, or lets it go on.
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

const (
	crawlDelayKey = "crawl-delay."
	// crawlDelayLife is longer than a robots.txt is cached.
	crawlDelayLife = 25 * time.Hour
)

// SetCrawlDelay records the Crawl-delay of a site's robots.txt, so that it outlives Redis. Zero removes it.
func (s Sites) SetCrawlDelay(ctx context.Context, key string, delay time.Duration) error {
	key = crawlDelayKey + task.EscapeSite(key)
	if delay <= 0 {
		return s.bucket(fleetBucket).remove(ctx, key)
	}
	return s.bucket(fleetBucket).put(ctx, key, []byte(delay.String()), crawlDelayLife+min(delay, longestTTL))
}

// CrawlDelay returns what SetCrawlDelay has recorded, or zero.
func (s Sites) CrawlDelay(ctx context.Context, key string) (time.Duration, error) {
	value, _, err := s.bucket(fleetBucket).get(ctx, crawlDelayKey+task.EscapeSite(key))
	if len(value) == 0 {
		return 0, err
	}
	return time.ParseDuration(string(value))
}

// Pause is a change in what holds a site back.
type Pause struct {
	Key string
	// ByOperator says which of Paused and Until has changed.
	ByOperator bool
	Paused     bool
	Until      time.Time
}

// WatchPauses reports all pauses and throttles, and then each change.
func (s Sites) WatchPauses(ctx context.Context, report func([]Pause)) error {
	return s.bucket(fleetBucket).watch(ctx, "hold.>", func(changes Changes) {
		holds := make([]Pause, 0, len(changes))
		for key, value := range changes {
			kind, site, _ := strings.Cut(key, ".")
			hold := Pause{Key: task.UnescapeSite(site), ByOperator: "hold."+kind+"." == pausedKey, Paused: value != nil}
			if micros, err := strconv.ParseInt(string(value), 10, 64); err == nil && !hold.ByOperator {
				hold.Until = time.UnixMicro(micros)
			}
			holds = append(holds, hold)
		}
		report(holds)
	})
}
