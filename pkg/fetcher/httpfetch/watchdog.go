package httpfetch

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// deadline is one of a site's timeouts: its key in the settings, and what its passing means.
type deadline struct{ setting, meaning string }

var (
	connectDeadline = &deadline{"connect", "no connection was made within"}
	headerDeadline  = &deadline{"header", "no response came within"}
	idleDeadline    = &deadline{"idle", "the body stalled for"}
	totalDeadline   = &deadline{"total", "the fetch took longer than"}
)

const never = time.Duration(math.MaxInt64 / 2)

// watchdog enforces all of a fetch's deadlines with one timer, by cancelling a context.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	total  time.Duration
	// end is when the total deadline passes, and due when the running one does.
	end, due time.Time

	mu      sync.Mutex
	current *deadline
	limit   time.Duration
}

func (w *watchdog) start(ctx context.Context, now time.Time, timeouts *fetcher.Timeouts) {
	if w.total = min(timeouts.Total, never); w.total <= 0 {
		w.total = never
	}
	w.end, w.current, w.limit = now.Add(w.total), totalDeadline, w.total
	w.due = w.end
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(w.total, w.expire)
}

// arm replaces the running deadline. With no limit, only the total one applies.
func (w *watchdog) arm(d *deadline, limit time.Duration) {
	now, wait := time.Now(), limit
	if left := w.end.Sub(now); limit <= 0 || left <= limit {
		d, limit, wait = totalDeadline, w.total, left
	}
	w.mu.Lock()
	w.current, w.limit = d, limit
	w.mu.Unlock()
	w.due = now.Add(wait)
	w.timer.Reset(wait)
}

// suspend runs wait with the clock stopped, and returns how long it took.
func (w *watchdog) suspend(wait func()) time.Duration {
	w.timer.Stop()
	began := time.Now()
	wait()
	took := time.Since(began)
	w.end, w.due = w.end.Add(took), w.due.Add(took)
	w.timer.Reset(time.Until(w.due))
	return took
}

// pause sleeps with the clock stopped.
func (w *watchdog) pause(length time.Duration) (err error) {
	w.suspend(func() { err = clock.Sleep(w.ctx, clock.System, length) })
	return err
}

func (w *watchdog) expire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cancel(task.Errorf(task.KindTimeout, "%s %v (timeouts.%s)", w.current.meaning, w.limit, w.current.setting))
}

func (w *watchdog) stop() {
	w.timer.Stop()
	w.cancel(nil)
}
