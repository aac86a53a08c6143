package client

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
)

func TestAnOutageDoesNotCountTowardsASeedersSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s silence
		run := &broker.Run{Revision: 7}
		s.lasts(run)
		time.Sleep(time.Hour)
		if s.lasts(run) {
			t.Fatal("the seeder was given up as soon as NATS came back")
		}
		for waited := time.Second; waited <= broker.RunLapse+time.Second; waited += time.Second {
			time.Sleep(time.Second)
			if s.lasts(run) != (waited > broker.RunLapse) {
				t.Fatalf("wrong after %v", waited)
			}
		}
	})
}
