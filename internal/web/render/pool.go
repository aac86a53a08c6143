package render

import (
	"context"
	"errors"
	"sync"
	"time"
)

const startTimeout = time.Minute

var errClosed = errors.New("the downloader is closed")

// pool lends out a fixed number of slots, each of which may hold an engine.
type pool struct {
	start func(context.Context, int) (Engine, error)
	life  context.Context
	end   context.CancelFunc
	// inUse holds a value for each slot in use.
	inUse     chan struct{}
	closeOnce sync.Once

	mu sync.Mutex
	// free is a stack, so that a light load keeps to few engines.
	free []*slot
}

type slot struct {
	number int
	engine Engine
}

func newPool(size int, start func(context.Context, int) (Engine, error)) *pool {
	p := &pool{start: start, inUse: make(chan struct{}, size)}
	p.life, p.end = context.WithCancel(context.Background())
	for number := size - 1; number >= 0; number-- {
		p.free = append(p.free, &slot{number: number})
	}
	return p
}

// use waits for a slot, and calls work with its engine and a context that also ends with the pool.
func (p *pool) use(ctx context.Context, work func(context.Context, Engine) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.life, func() { cancel(errClosed) })()

	select {
	case p.inUse <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	s := p.take()
	defer p.give(s)
	if p.life.Err() != nil {
		return errClosed
	}
	s.dropUnusable() // it may have died while idle
	if s.engine == nil {
		starting, stop := context.WithTimeout(ctx, startTimeout)
		defer stop()
		engine, err := p.start(starting, s.number)
		if err != nil {
			return err
		}
		s.engine = engine
	}
	defer s.dropUnusable()
	return work(ctx, s.engine)
}

func (p *pool) take() *slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	return s
}

func (p *pool) give(s *slot) {
	p.mu.Lock()
	p.free = append(p.free, s)
	p.mu.Unlock()
	<-p.inUse
}

func (p *pool) close() {
	p.closeOnce.Do(func() {
		p.end()
		for range cap(p.inUse) {
			p.inUse <- struct{}{}
			if s := p.take(); s.engine != nil {
				s.engine.Close()
			}
		}
	})
}

func (s *slot) dropUnusable() {
	if s.engine != nil && !s.engine.Usable() {
		s.engine.Close()
		s.engine = nil
	}
}
