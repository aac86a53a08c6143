package executor

import (
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

func TestOnlyAFewLeasesWaitInHandForOneToken(t *testing.T) {
	var queues tokenQueues
	for range borrowPlaces {
		if queues.enter("hub", borrowPlaces, false, 1) == nil {
			t.Fatal("a free place was refused")
		}
	}
	if queues.enter("hub", borrowPlaces, false, 1) != nil {
		t.Error("a lease got a place in a full queue")
	}
	if queues.enter("hub", borrowPlaces, true, 1) == nil || queues.enter("other", borrowPlaces, false, 1) == nil {
		t.Error("a lease that must wait, or one for another token, got no place")
	}
}

func TestLeasesThatAreTurnedAwayComeBackAtThePaceOfTheToken(t *testing.T) {
	var queues tokenQueues
	began := ratelimit.Instant(1)
	queues.enter("hub", 1, false, began)
	for range 10 {
		queues.served("hub")
	}
	now := began.Add(3 * time.Second) // a token every 300 ms
	var back ratelimit.Instant
	for range 100 {
		back = queues.turnAway("hub", now, 0)
	}
	if wait := back.Sub(now); wait != 20*time.Second {
		t.Errorf("the hundredth comes back after %v, want two thirds of its 30 s", wait)
	}
}
