//go:build linux

package domainweb

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"
)

// Fate is what a visitor of a site meets.
type Fate string

// The fates of sites whose page a patient browser shows.
const (
	Plain  Fate = "plain"
	ToWWW  Fate = "redirects to www"
	ToPath Fate = "redirects to a path"
	// OnPlatform sites are subdomains that all have one address.
	OnPlatform     Fate = "on a platform"
	HTTPOnly       Fate = "HTTP only"
	NoIntermediate Fate = "no intermediate"
	// For the first half second that they are asked for, these names get SERVFAIL and NXDOMAIN.
	BrieflyBroken  Fate = "name briefly broken"
	BrieflyMissing Fate = "name briefly missing"
)

// The fates of sites that give a polite client no page.
const (
	NoSuchName Fate = "no such name"
	BrokenName Fate = "name broken"
	SilentName Fate = "name silent"
	Refuses    Fate = "refuses connections"
	// Mute sites accept a connection and say nothing, while Stalls sites get as far as the request.
	Mute   Fate = "mute"
	Stalls Fate = "stalls"
	// Expired sites would serve their page over HTTP, which a client must not fall back to.
	Expired     Fate = "certificate expired"
	Unavailable Fate = "always 503"
	Disallowed  Fate = "disallowed"
)

// shares has each fate's percentage of the sites.
var shares = []struct {
	fate    Fate
	percent int
	live    bool
}{
	{Plain, 22, true}, {ToWWW, 30, true}, {ToPath, 8, true}, {OnPlatform, 8, true}, {HTTPOnly, 3, true},
	{NoIntermediate, 2, true}, {BrieflyBroken, 1, true}, {BrieflyMissing, 1, true},
	{NoSuchName, 11, false}, {BrokenName, 1, false}, {SilentName, 1, false}, {Refuses, 3, false}, {Mute, 2, false},
	{Stalls, 1, false}, {Expired, 2, false}, {Unavailable, 2, false}, {Disallowed, 2, false},
}

// Site is one name of the list, together with its www.
type Site struct {
	Name string
	Fate Fate
	Live bool

	number  int
	addr    netip.Addr
	latency time.Duration
}

// setsCookie is true of a third of the sites.
func (s *Site) setsCookie() bool { return s.number%3 == 0 }

// sitesAHost is about how many of the sites on shared hosting have one address.
const sitesAHost = 10

func loopback(block byte, n int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, block + byte(n/62500), byte(n / 250 % 250), byte(1 + n%250)})
}

// makeSites deals the fates out exactly by their shares, in an order that the seed picks.
func makeSites(count int, seed uint64) []*Site {
	var deck []Site
	for _, share := range shares {
		deck = append(deck, slices.Repeat([]Site{{Fate: share.fate, Live: share.live}}, share.percent)...)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	sites := make([]*Site, count)
	for i, card := range random.Perm(count) {
		s := deck[card%len(deck)]
		s.Name, s.number, s.addr = fmt.Sprintf("site%d.test", i), i, loopback(100, i)
		s.latency = time.Duration(10+random.IntN(110)) * time.Millisecond
		switch {
		case s.Fate == OnPlatform:
			s.Name, s.addr = fmt.Sprintf("blog%d.platform.test", i), loopback(98, 0)
		case (s.Fate == Plain || s.Fate == ToWWW) && random.IntN(2) == 0:
			s.addr = loopback(80, random.IntN(count/4/sitesAHost+1))
		}
		sites[i] = &s
	}
	return sites
}
