package broker

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Each task comes out once, in a parcel of its own site and priority, and in its site's order.
func TestPackingKeepsEveryTaskInOrder(t *testing.T) {
	packer := Packer{Job: "j"}
	for seed, sites := range []int{1, 30, 15_000} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		want, got := map[string][]string{}, map[string][]string{}
		for i := range 30_000 {
			site := fmt.Sprint("s", random.IntN(sites), ".example")
			one := task.Task{URL: fmt.Sprint("http://", site, "/", i), Priority: random.IntN(2)}
			if random.IntN(3000) == 0 {
				one.Body = strings.Repeat("x", random.IntN(task.MaxTaskBytes-100))
			}
			if err := packer.Add(site, &one, task.MaxTaskBytes); err != nil {
				t.Fatal(err)
			}
			queue := fmt.Sprint(site, one.Priority)
			want[queue] = append(want[queue], one.URL)
		}
		packer.Cluster()
		for _, parcel := range packer.TakeAll() {
			tasks, queue := task.SplitParcel(parcel.Data), ""
			if len(tasks) > ParcelTasks || len(tasks) > 1 && len(parcel.Data) > ParcelBytes+3 {
				t.Fatalf("a parcel has %d tasks in %d bytes", len(tasks), len(parcel.Data))
			}
			for _, encoded := range tasks {
				one, err := task.DecodeTask(encoded)
				if err != nil {
					t.Fatal(err)
				}
				if queue == "" {
					queue = fmt.Sprint(parcel.Site, one.Priority)
				}
				got[queue] = append(got[queue], one.URL)
			}
		}
		for queue := range want {
			if !slices.Equal(got[queue], want[queue]) {
				t.Fatalf("%d sites: %s has %d tasks, want %d in order", sites, queue, len(got[queue]), len(want[queue]))
			}
		}
	}
}
