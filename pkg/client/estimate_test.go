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
