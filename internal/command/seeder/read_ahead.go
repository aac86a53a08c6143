package seeder

import (
	"sync"

	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The most that is read ahead. A task counts for its URL, bodies and meta, and taskOverhead.
const (
	aheadBytes   = 2 << 20
	taskOverhead = 1 << 10
)

// aheadSource parses the input on another core. It hands tasks over in whole batches, as a channel
// would wake a thread for each, and yet holds none back while the input is slow.
type aheadSource struct {
	start sync.Once
	from  client.Source
	taken []*task.Task

	mu      sync.Mutex
	changed sync.Cond
	ready   []*task.Task
	bytes   int
	// err ends the input.
	err error
}

func readAhead(from client.Source) client.Source {
	s := &aheadSource{from: from}
	s.changed.L = &s.mu
	return s
}

func (s *aheadSource) Next() (*task.Task, error) {
	s.start.Do(func() { go s.fill() })
	if len(s.taken) == 0 {
		if err := s.take(); err != nil {
			return nil, err
		}
	}
	next := s.taken[0]
	s.taken = s.taken[1:]
	return next, nil
}

func (s *aheadSource) take() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.ready) == 0 {
		if s.err != nil {
			return s.err
		}
		s.changed.Wait()
	}
	s.taken, s.ready, s.bytes = s.ready, nil, 0
	s.changed.Signal()
	return nil
}

func (s *aheadSource) fill() {
	for s.put(s.from.Next()) {
	}
}

func (s *aheadSource) put(t *task.Task, err error) (more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err = err; err == nil {
		s.ready = append(s.ready, t)
		s.bytes += taskOverhead + len(t.URL) + len(t.Body) + len(t.BodyBytes) + len(t.JSON) + len(t.Meta)
	}
	s.changed.Signal()
	for s.bytes > aheadBytes && err == nil {
		s.changed.Wait()
	}
	return err == nil
}
