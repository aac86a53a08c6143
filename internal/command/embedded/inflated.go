package embedded

import (
	"bytes"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	mostInflated = 32 << 20
	// readerWait is how long a fetch waits for the reader to catch up, and so to make room.
	readerWait = 100 * time.Millisecond
	// inflatedLife frees a page that nobody takes, such as a duplicate's.
	inflatedLife = 5 * time.Second
)

// InflatedPages passes pages from the worker, which has inflated them to check them, to a reader in the same
// process, which would have to again. It is only a cache: each result still goes through NATS whole.
type InflatedPages struct {
	room *semaphore.Weighted

	mu    sync.Mutex
	byKey map[string]*inflatedPage
}

type inflatedPage struct {
	task.Page
	expiry *time.Timer
}

// NewInflatedPages returns an empty cache.
func NewInflatedPages() *InflatedPages {
	return &InflatedPages{room: semaphore.NewWeighted(mostInflated), byKey: map[string]*inflatedPage{}}
}

// Keep holds a result's page for Restore, if there is room soon.
func (p *InflatedPages) Keep(r *task.FetchResult) {
	key, size := r.Key, r.Page.Size
	if !p.reserve(size) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byKey[key] != nil {
		p.room.Release(size)
		return
	}
	p.byKey[key] = &inflatedPage{*r.Page, time.AfterFunc(inflatedLife, func() { p.take(key) })}
}

func (p *InflatedPages) reserve(size int64) bool {
	if p.room.TryAcquire(size) {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), readerWait)
	defer cancel()
	return p.room.Acquire(ctx, size) == nil
}

// Restore gives a result that has come from NATS the inflated form of its page, if that is here.
func (p *InflatedPages) Restore(r *task.FetchResult) {
	kept, stored := p.take(r.Key), r.Page
	if kept != nil && stored != nil && kept.ContentType == stored.ContentType && kept.Charset == stored.Charset && bytes.Equal(kept.Body, stored.Body) {
		r.Page = &kept.Page
	}
}

func (p *InflatedPages) take(key string) *inflatedPage {
	p.mu.Lock()
	defer p.mu.Unlock()
	kept := p.byKey[key]
	if kept != nil {
		delete(p.byKey, key)
		kept.expiry.Stop()
		p.room.Release(kept.Size)
	}
	return kept
}
