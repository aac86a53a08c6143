package fetcher

import (
	"container/list"
	"errors"
	"io"
	"sync"
	"time"
)

// ErrCacheClosed is what Get returns after Close.
var ErrCacheClosed = errors.New("the cache is closed")

var errBuildPanicked = errors.New("the build panicked")

// Cache holds values that are built on first use and closed once idle. No lock is held
// while one is built, used or closed. It is safe for concurrent use.
type Cache[K comparable, V io.Closer] struct {
	idle    time.Duration
	max     int
	stop    chan struct{}
	sweeper sync.WaitGroup

	mu      sync.Mutex
	entries map[K]*cacheEntry[K, V]
	unused  list.List // of the entries with no users, longest idle first
	closed  bool
}

type cacheEntry[K comparable, V io.Closer] struct {
	key     K
	value   V
	err     error
	built   sync.WaitGroup
	release func()

	users     int
	idleSince time.Time
	place     *list.Element
}

// NewCache returns a cache that closes a value within twice idle of its last use, and sooner
// when it holds more than max. Values in use stay, however many. Zero lifts either limit.
func NewCache[K comparable, V io.Closer](idle time.Duration, max int) *Cache[K, V] {
	c := &Cache[K, V]{idle: idle, max: max, stop: make(chan struct{}), entries: map[K]*cacheEntry[K, V]{}}
	if idle > 0 {
		c.sweeper.Go(c.sweep)
	}
	return c
}

// Get returns the value for key, which stays open until release is called, exactly once.
// Callers that arrive during a build share its value or its error. An error is not kept.
func (c *Cache[K, V]) Get(key K, build func() (V, error)) (v V, release func(), err error) {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return v, nil, ErrCacheClosed
	}
	e, found := c.entries[key]
	if !found {
		e = c.add(key)
	} else if e.users == 0 {
		c.unused.Remove(e.place)
	}
	e.users++
	c.mu.Unlock()

	if !found {
		c.build(e, build)
	}
	e.built.Wait()
	if e.err != nil {
		return v, nil, e.err
	}
	return e.value, e.release, nil
}

// Close closes the idle values now, and the others as they are released.
func (c *Cache[K, V]) Close() {
	c.mu.Lock()
	if !c.closed {
		c.closed = true
		close(c.stop)
	}
	c.evictAndUnlock(time.Time{})
	c.sweeper.Wait()
}

func (c *Cache[K, V]) add(key K) *cacheEntry[K, V] {
	e := &cacheEntry[K, V]{key: key, err: errBuildPanicked}
	e.built.Add(1)
	e.release = func() {
		c.mu.Lock()
		e.users--
		if e.users == 0 {
			e.idleSince, e.place = time.Now(), c.unused.PushBack(e)
		}
		c.evictAndUnlock(time.Time{})
	}
	c.entries[key] = e
	return e
}

func (c *Cache[K, V]) build(e *cacheEntry[K, V], build func() (V, error)) {
	defer func() {
		if e.err != nil {
			c.mu.Lock()
			delete(c.entries, e.key)
			c.mu.Unlock()
		}
		e.built.Done()
	}()
	e.value, e.err = build()
}

func (c *Cache[K, V]) sweep() {
	ticker := time.NewTicker(c.idle)
	defer ticker.Stop()
	for {
		select {
		case <-c.stop:
			return
		case now := <-ticker.C:
			c.mu.Lock()
			c.evictAndUnlock(now.Add(-c.idle))
		}
	}
}

// evictAndUnlock closes the unused values that are too many, or idle since cutoff.
func (c *Cache[K, V]) evictAndUnlock(cutoff time.Time) {
	evicted := make([]V, 0, 1)
	for c.unused.Len() > 0 {
		e := c.unused.Front().Value.(*cacheEntry[K, V])
		if crowded := c.max > 0 && len(c.entries) > c.max; !crowded && !c.closed && e.idleSince.After(cutoff) {
			break
		}
		c.unused.Remove(e.place)
		delete(c.entries, e.key)
		evicted = append(evicted, e.value)
	}
	c.mu.Unlock()
	for _, value := range evicted {
		value.Close()
	}
}
