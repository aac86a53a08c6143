package broker

import (
	"context"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Sites are site settings, site pauses and crawl delays.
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
	stored, err := s.bucket(sitesBucket).all(ctx, ">")
	layers := make(map[string][]byte, len(stored))
	for key, m := range stored {
		layers[task.UnescapeSite(key)] = m.Data
	}
	return layers, err
}

// Get returns a pattern's settings, which are empty if it has none.
func (s Sites) Get(ctx context.Context, pattern string) ([]byte, error) {
	layer, _, err := s.bucket(sitesBucket).get(ctx, task.EscapeSite(pattern))
	return layer, err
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
