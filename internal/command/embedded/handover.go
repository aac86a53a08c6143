package embedded

import (
	"bytes"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fetchpoint/fetchpoint/internal/base/keyset"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	mostHandedOver = 32 << 20
	// A result waits for the reader to make room, before it goes through NATS whole: for readerWait,
	// or for busyReaderWait if the reader has taken a page within the last readerWait.
	readerWait     = 100 * time.Millisecond
	busyReaderWait = time.Second
)

// Handover passes pages from the worker straight to the job's one reader, in the same process. That spares
// the reader inflating them again, and a run that cannot be resumed storing them at all.
type Handover struct {
	// durable says that NATS must still get each body.
	durable bool
	room    *semaphore.Weighted

	mu sync.Mutex
	// offered has each task that a result has come for. Only its first is handed over,
	// so whichever of them NATS keeps, the page that waits here is taken or was never needed.
	offered   keyset.Set
	waiting   map[string]*task.Page
	lastTaken time.Time
}

// NewHandover returns a Handover for a server in some mode.
func NewHandover(mode Mode) *Handover {
	return &Handover{durable: mode == Durable, room: semaphore.NewWeighted(mostHandedOver), waiting: map[string]*task.Page{}}
}

// Offer takes a result that is about to be stored, and reports whether its page's body can be left out.
func (h *Handover) Offer(r *task.FetchResult) (leaveOut bool) {
	h.mu.Lock()
	first := h.offered.Add(r.Key)
	h.mu.Unlock()
	worthIt := r.Page.HasInflated() || !h.durable && r.Page != nil && len(r.Page.Body) > 0
	if !first || !worthIt || r.Page.Size == 0 || !h.reserve(weightOf(r.Page)) {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waiting[r.Key] = new(*r.Page)
	return !h.durable
}

func weightOf(page *task.Page) int64 {
	if page.HasInflated() {
		return int64(cap(page.Body)) + page.Size
	}
	return int64(cap(page.Body))
}

func (h *Handover) reserve(bytes int64) bool {
	if h.room.TryAcquire(bytes) {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), h.patience())
	defer cancel()
	return h.room.Acquire(ctx, bytes) == nil
}

func (h *Handover) patience() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.lastTaken) < readerWait {
		return busyReaderWait
	}
	return readerWait
}

// Complete gives a result that has come from NATS the page that waits for it, if any.
func (h *Handover) Complete(r *task.FetchResult) {
	h.mu.Lock()
	page := h.waiting[r.Key]
	delete(h.waiting, r.Key)
	h.lastTaken = time.Now()
	h.mu.Unlock()
	if page == nil {
		return
	}
	h.room.Release(weightOf(page))
	if r.Page != nil && (!r.Page.HasBody() || alike(r.Page, page)) {
		r.Page = page
	}
}

func alike(a, b *task.Page) bool {
	return a.ContentType == b.ContentType && a.Charset == b.Charset && bytes.Equal(a.Body, b.Body)
}
