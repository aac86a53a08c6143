package leader

import (
	"slices"
	"strconv"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/broker"
)

func TestABusyJobIsVisitedEachRoundAndTheOthersInTurn(t *testing.T) {
	for _, count := range []int{1, idleVisits, idleVisits + 1, 10 * idleVisits} {
		var jobs []*broker.Job
		for i := range count {
			jobs = append(jobs, &broker.Job{Name: strconv.Itoa(i)})
		}
		var turns rota
		busy, visited := jobs[count-1], map[string]bool{}
		for round := range (count + idleVisits - 1) / idleVisits {
			picked := turns.pick(jobs, map[string]int64{busy.Name: int64(round)})
			if len(picked) > idleVisits+1 || round > 0 && !slices.Contains(picked, busy) {
				t.Errorf("round %d of %d jobs visits %d, the busy one: %t", round, count, len(picked), slices.Contains(picked, busy))
			}
			for _, job := range picked {
				visited[job.Name] = true
			}
		}
		if len(visited) != count {
			t.Errorf("%d of %d jobs were visited", len(visited), count)
		}
	}
}
