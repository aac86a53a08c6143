package scheduler

import "github.com/google/btree"

// sortedSet is the memory store's counterpart of a Redis sorted set. A nil one reads as empty.
type sortedSet struct {
	scores map[string]int64
	order  *btree.BTreeG[scored]
}

type scored struct {
	score int64
	name  string
}

func newSortedSet() *sortedSet {
	return &sortedSet{scores: map[string]int64{}, order: btree.NewG(16, func(a, b scored) bool {
		return a.score < b.score || a.score == b.score && a.name < b.name
	})}
}

func (s *sortedSet) has(name string) bool {
	if s == nil {
		return false
	}
	_, ok := s.scores[name]
	return ok
}

func (s *sortedSet) put(name string, score int64) {
	if old, ok := s.scores[name]; ok {
		s.order.Delete(scored{old, name})
	}
	s.scores[name] = score
	s.order.ReplaceOrInsert(scored{score, name})
}

func (s *sortedSet) remove(name string) (left int) {
	s.order.Delete(scored{s.scores[name], name})
	delete(s.scores, name)
	return len(s.scores)
}

func (s *sortedSet) ascend(from int64, visit func(scored) bool) {
	if s != nil {
		s.order.AscendGreaterOrEqual(scored{score: from}, visit)
	}
}

// appendRange appends members scored from low to high, until names has limit of them.
func (s *sortedSet) appendRange(names []string, low, high int64, limit int) []string {
	s.ascend(low, func(m scored) bool {
		fits := m.score <= high && len(names) < limit
		if fits {
			names = append(names, m.name)
		}
		return fits
	})
	return names
}

func (s *sortedSet) lowestAbove(score int64) int64 {
	lowest := int64(-1)
	s.ascend(score+1, func(m scored) bool {
		lowest = m.score
		return false
	})
	return lowest
}

func (s *sortedSet) countUpTo(score int64) (count int64) {
	s.ascend(0, func(m scored) bool {
		if m.score <= score {
			count++
		}
		return m.score <= score
	})
	return count
}

func (s *sortedSet) highest(limit int) (names []string) {
	if s != nil {
		s.order.Descend(func(m scored) bool {
			names = append(names, m.name)
			return len(names) < limit
		})
	}
	return names
}
