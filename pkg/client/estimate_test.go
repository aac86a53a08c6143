package client

import (
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/broker"
)

func TestAnOpenJobsTotalDoesNotWaverWithItsLeases(t *testing.T) {
	for scheduled, want := range map[int64]int64{990: 1000, 1030: 1000, 1500: 1500} {
		job := JobStatus{Done: 200, Left: 1000, Rate: 35, uncounted: true}
		if job.estimate([]broker.LaneReport{{Tasks: scheduled}}, nil); job.Left != want {
			t.Errorf("with %d scheduled, %d are left, not %d", scheduled, job.Left, want)
		}
	}
}

func TestSilentHostsCountInTheTimeLeft(t *testing.T) {
	for name, c := range map[string]struct {
		lane broker.LaneReport
		want float64
	}{
		"none":                    {broker.LaneReport{Sites: 1000, DueSites: 900}, 10},
		"most sites yet to begin": {broker.LaneReport{Sites: 1000, DueSites: 900, SilentFor: 38}, 47},
		"only they are left":      {broker.LaneReport{Sites: 1000, SilentFor: 5}, 5},
	} {
		job := JobStatus{Done: 200, Left: 1000, Rate: 100}
		if job.estimate([]broker.LaneReport{c.lane}, nil); *job.SecondsLeft != c.want {
			t.Errorf("%s: %v s, want %v", name, *job.SecondsLeft, c.want)
		}
	}
}
