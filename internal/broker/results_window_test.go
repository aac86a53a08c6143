package broker

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func TestOnlyAVeryFastJobGetsAShorterWindow(t *testing.T) {
	for rate, want := range map[uint64]time.Duration{0: 2 * time.Minute, 8000: 2 * time.Minute, 9000: time.Minute, 20_000: 30 * time.Second, 1e6: 30 * time.Second} {
		equal(t, "the window", windowFor(streamMark{7, time.Unix(0, 0)}, streamMark{7 + 20*rate, time.Unix(20, 0)}), want)
	}
	equal(t, "a job made anew", windowFor(streamMark{1e9, time.Unix(0, 0)}, streamMark{5, time.Unix(20, 0)}), 2*time.Minute)
}

func TestAShortenedWindowGrowsBackAndAnOperatorsStays(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	stream := f.conn.streamOf(resultsStream, "j")
	for setByUs, want := range map[string]time.Duration{"30s": 2 * time.Minute, "": 30 * time.Second} {
		f.changeStream(stream, func(c *jetstream.StreamConfig) { c.Duplicates, c.Metadata[windowKey] = 30*time.Second, setByUs })
		f.ok(f.Results.FitWindows(f.ctx, "j"))
		equal(t, "the window", must(f.conn.info(f.ctx, stream)).Config.Duplicates, want)
	}
}
