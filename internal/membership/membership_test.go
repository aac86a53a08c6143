package membership

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
)

func TestPeersLapseAndLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPeers("me", clock.System)
		p.Note(broker.WorkerInfo{ID: "me", TokenStore: "r", Tokens: 1000})
		p.Note(broker.WorkerInfo{ID: "draining", TokenStore: "r", Draining: true})
		p.Note(broker.WorkerInfo{ID: "without Redis"})
		if !p.Alone() || p.FairShare() != 0 {
			t.Errorf("with no other at work, the fair share is %d", p.FairShare())
		}
		other := broker.WorkerInfo{ID: "other", TokenStore: "r", Tokens: 100}
		if first, second := p.Note(other), p.Note(other); !first || second || p.Alone() || p.FairShare() != 154 {
			t.Errorf("new at first: %t, and then: %t; the fair share is %d", first, second, p.FairShare())
		}
		p.Note(broker.WorkerInfo{ID: "draining", Gone: true})
		time.Sleep(peerLapse)
		if p.Has("draining") || !p.Has("other") {
			t.Errorf("alive: %v", p.Live())
		}
		time.Sleep(time.Millisecond)
		if p.Has("other") {
			t.Error("a silent worker is still alive")
		}
	})
}

func TestAWorkerOnAnotherRedisIsFenced(t *testing.T) {
	const lease = 10 * time.Second
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	fleet := []broker.WorkerInfo{{ID: "unconnected"}, {ID: "oldest", TokenStore: "theirs"}, {ID: "me", TokenStore: "mine"}}
	var oldest, f Fence
	if oldest.Check("oldest", "theirs", fleet, start) || !f.Check("me", "mine", fleet, start) || f.Check("me", "mine", fleet, start) {
		t.Fatal("only the younger worker is fenced, and hears so once")
	}
	if f.Lapse(lease, start.Add(lease)) {
		t.Error("the fence is lifted while the other's tokens may be in use")
	}
	f.Keep(start.Add(time.Hour))
	if f.Lapse(lease, start.Add(time.Hour+lease)) || !f.Lapse(lease, start.Add(2*time.Hour)) || f.Why() != "" {
		t.Error("the fence does not outlast an outage of NATS, or never ends")
	}
}

func TestARedisThatHasJustLostItsDataFencesNobody(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	fleet := []broker.WorkerInfo{{ID: "oldest", TokenStore: "before"}}
	var f Fence
	if f.Check("me", "before", fleet, start) || f.Check("me", "after", fleet, start) || !f.Check("me", "after", fleet, start.Add(time.Minute)) {
		t.Error("the oldest worker gets no time to announce the new identity, or all time")
	}
}
