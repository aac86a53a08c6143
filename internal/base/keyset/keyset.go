// Package keyset remembers which tasks have been seen. Keys that end in a number, as a
// seeder's do, take about two bits each.
package keyset

import (
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

// Set is a set of task keys. The zero Set is empty. Many goroutines may read one that none changes.
type Set struct {
	numbered map[string]map[uint64]uint64
	others   map[xxh3.Uint128]struct{}
}

func split(key string) (series string, number uint64, ok bool) {
	dot := strings.LastIndexByte(key, '.')
	if dot < 0 || len(key) > dot+2 && key[dot+1] == '0' { // "a.01" is not "a.1"
		return "", 0, false
	}
	number, err := strconv.ParseUint(key[dot+1:], 10, 64)
	return key[:dot], number, err == nil
}

// Has reports whether the key has been added.
func (s *Set) Has(key string) bool {
	if series, number, ok := split(key); ok {
		return s.numbered[series][number/64]&(1<<(number%64)) != 0
	}
	_, found := s.others[xxh3.HashString128(key)]
	return found
}

// Add adds a key, and reports whether it is new.
func (s *Set) Add(key string) bool {
	if s.Has(key) {
		return false
	}
	if s.others == nil {
		s.numbered, s.others = map[string]map[uint64]uint64{}, map[xxh3.Uint128]struct{}{}
	}
	series, number, ok := split(key)
	if !ok {
		s.others[xxh3.HashString128(key)] = struct{}{}
		return true
	}
	if s.numbered[series] == nil {
		s.numbered[strings.Clone(series)] = map[uint64]uint64{}
	}
	s.numbered[series][number/64] |= 1 << (number % 64)
	return true
}
