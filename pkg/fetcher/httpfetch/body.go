package httpfetch

import (
	"io"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// pacedBody reads a body under the idle deadline and the bandwidth cap,
// and frees its connection as soon as it ends.
type pacedBody struct {
	x     *exchange
	from  io.Reader
	ended bool
	// size counts the bytes that have come.
	size int64
}

func (b *pacedBody) Read(p []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	x := b.x
	limiter := x.config.Bandwidth
	limited := limiter != nil && limiter.Limit() != rate.Inf
	if limited {
		p = p[:min(len(p), max(limiter.Burst(), 1))]
	}
	x.watchdog.arm(idleDeadline, x.settings.Timeouts.Idle)
	n, err := b.from.Read(p)
	b.size += int64(n)
	if err != nil && err != io.EOF {
		return n, broken(err, task.KindTruncated, "before the end of the body")
	}
	b.ended = err != nil
	if b.ended {
		x.release()
	}
	if limited && n > 0 {
		if err := b.pay(limiter, n); err != nil {
			return n, err
		}
	}
	if b.ended {
		x.watchdog.arm(totalDeadline, 0)
	}
	return n, err
}

func (b *pacedBody) pay(limiter *rate.Limiter, bytes int) error {
	reservation := limiter.ReserveN(time.Now(), bytes)
	if !reservation.OK() {
		return task.Errorf(task.KindSettings, "this worker's bandwidth cap lets no byte through")
	}
	if wait := reservation.Delay(); wait > 0 {
		return b.x.watchdog.pause(wait)
	}
	return nil
}
