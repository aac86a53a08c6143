package cookies

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

const (
	// headerBudget leaves room for the rest of a request in the 8 KB that many servers take.
	headerBudget = 6 << 10
	// headerLimit is where a few values of one size are enough to count as a series.
	headerLimit = 7000
	fewPeers    = 4
	// seriesScore is reached by a cookie that has a handful of others just like it.
	seriesScore = 16
	// crowd is more cookies than a site needs in a header that is too long.
	crowd = 24
)

// candidate is a cookie that trim weighs.
type candidate struct {
	*cookie
	// stem is the letters that the name starts with, and numbered says that it has a digit.
	stem     string
	numbered bool
	// received cookies came with this response, and added ones did not exist before it.
	received, added bool
	// inHeader means that a request may carry it together with a received one.
	inHeader bool
	// peers counts the others whose values are of about its size, and score is how like theirs its name is.
	peers, score int
	// superseded means that an added cookie is like it in both ways.
	superseded bool
	evicted    bool
}

// trim keeps the set within its bounds, and the Cookie header for host within headerBudget.
//
// A site that sets a new cookie with each answer makes a series of them that look alike, while a
// login's cookie is one of a kind, and often the oldest. So likeness goes before age. A long
// header with no series in it is left alone, as the site that asks for it must take it.
func (s *Set) trim(host string, before, received []cookie) {
	count, size := len(s.cookies), s.size()
	if count <= MaxCookies && size <= headerBudget { // size counts domain and path in place of "=" and "; "
		return
	}
	all := s.candidates(host, before, received)
	var header, inHeader int
	for _, c := range all {
		if c.inHeader {
			header, inHeader = header+c.headerBytes(), inHeader+1
		}
	}
	order := slices.Clone(all)
	slices.SortStableFunc(order, func(a, b *candidate) int {
		return cmp.Or(
			rank(a.received)-rank(b.received),
			(b.peers+b.score)-(a.peers+a.score),
			rank(a.is(httpOnly))-rank(b.is(httpOnly)),
		)
	})
	for _, c := range order {
		spare := c.inHeader && !c.received && (c.superseded || c.score >= seriesScore || inHeader > crowd || header > headerLimit && c.peers >= fewPeers)
		c.evicted = count > MaxCookies || size > MaxBytes || header > headerBudget && spare
		if !c.evicted {
			continue
		}
		count, size = count-1, size-c.size()
		if c.inHeader {
			header, inHeader = header-c.headerBytes(), inHeader-1
		}
	}
	kept := make([]cookie, 0, count)
	for _, c := range all {
		if !c.evicted {
			kept = append(kept, *c.cookie)
		}
	}
	s.cookies = kept
}

func (s *Set) candidates(host string, before, received []cookie) []*candidate {
	all := make([]*candidate, len(s.cookies))
	for i := range s.cookies {
		c := &candidate{cookie: &s.cookies[i]}
		name := strings.TrimLeft(c.name, "_.")
		c.stem = strings.TrimSuffix(name, strings.TrimLeftFunc(name, unicode.IsLetter))
		c.numbered = strings.ContainsFunc(name, unicode.IsDigit)
		c.received = slices.ContainsFunc(received, c.replaces)
		c.added = c.received && !slices.ContainsFunc(before, c.replaces)
		c.inHeader = c.goesTo(host) && slices.ContainsFunc(received, func(r cookie) bool {
			return strings.HasPrefix(r.path, c.path) || strings.HasPrefix(c.path, r.path)
		})
		for _, older := range all[:i] {
			if len(c.value) > 2*len(older.value)+8 || len(older.value) > 2*len(c.value)+8 {
				continue
			}
			likeness := c.likeness(older)
			c.peers, older.peers = c.peers+1, older.peers+1
			c.score, older.score = c.score+likeness, older.score+likeness
			older.superseded = older.superseded || c.added && likeness > 0
		}
		all[i] = c
	}
	return all
}

// likeness counts the ways in which two names are alike.
func (c *candidate) likeness(other *candidate) int {
	return rank(c.stem == other.stem) + rank(len(c.name) == len(other.name)) + rank(c.numbered && other.numbered)
}

func (c *cookie) headerBytes() int { return len(c.name) + len("=") + len(c.value) + len("; ") }

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}
