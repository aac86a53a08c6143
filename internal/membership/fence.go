package membership

import (
	"slices"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
)

// Fence keeps a worker from taking work while its Redis is not the one that the oldest worker
// uses, as two would give out the same tokens. It is safe for concurrent use.
type Fence struct {
	mu sync.Mutex
	// why is "" unless the worker is fenced, and confirmed is when that was last found to hold.
	why       string
	confirmed time.Time
	// The identity of this worker's Redis changes when that loses its data.
	store, earlierStore string
	storeChanged        time.Time
}

// Why says why the worker is fenced, or is "" if it is not.
func (f *Fence) Why() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.why
}

// Check compares the identity of this worker's Redis with the oldest worker's, and reports whether it has just been fenced.
func (f *Fence) Check(self, store string, live []broker.WorkerInfo, now time.Time) (raised bool) {
	if store == "" {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if store != f.store {
		f.store, f.earlierStore, f.storeChanged = store, f.store, now
	}
	i := slices.IndexFunc(live, func(info broker.WorkerInfo) bool { return info.TokenStore != "" })
	if i < 0 || live[i].ID == self || live[i].TokenStore == store {
		return false
	}
	if live[i].TokenStore == f.earlierStore && now.Sub(f.storeChanged) <= 2*AnnounceEvery {
		return false // it has not announced itself since the data was lost
	}
	raised = f.why == ""
	f.why = "this worker's Redis is not the one that worker " + live[i].ID + " on " + live[i].Host + " uses"
	f.confirmed = now
	return raised
}

// Keep leaves the fence as it is while NATS is away, as silence from the others then proves nothing.
func (f *Fence) Keep(now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.confirmed = now
}

// Lapse lifts a fence that has gone unconfirmed for longer than a lease, by when a silent worker's
// tokens have expired. It reports whether the worker is free.
func (f *Fence) Lapse(lease time.Duration, now time.Time) (free bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if now.Sub(f.confirmed) > lease+AnnounceEvery {
		f.why = ""
	}
	return f.why == ""
}
