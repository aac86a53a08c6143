package broker

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Each task comes out once, in a parcel of its own site and priority, and in its site's order.
func TestPackingKeepsEveryTaskInOrder(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	sorter := NewSorter("j", 4<<20)
	defer sorter.Close()
	for seed, sites := range []int{1, 30, 15_000} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		want, got := map[string][]string{}, map[string][]string{}
		var parcels []Parcel
		collect := func(parcel Parcel) error {
			parcels = append(parcels, parcel)
			return nil
		}
		for i := range 120_000 {
			site := fmt.Sprint("s", random.IntN(sites), ".example")
			one := task.Task{URL: fmt.Sprint("http://", site, "/", i), Priority: random.IntN(2)}
			if random.IntN(30_000) == 0 {
				one.Body = strings.Repeat("x", random.IntN(task.MaxTaskBytes-100))
			}
			added := sorter.Add(site, &one, task.MaxTaskBytes)
			room, err := sorter.MakeRoom()
			if !room {
				err = sorter.Drain(false, collect)
			}
			if err = errors.Join(added, err); err != nil {
				t.Fatal(err)
			}
			queue := fmt.Sprint(site, one.Priority)
			want[queue] = append(want[queue], one.URL)
		}
		if err := sorter.Drain(false, collect); err != nil {
			t.Fatal(err)
		}
		if most := len(want) + 120_000/parcelTasks + 200; len(parcels) > most {
			t.Errorf("%d sites: %d parcels, where %d would do", sites, len(parcels), most)
		}
		for _, parcel := range parcels {
			tasks, queue := task.SplitParcel(parcel.Data), ""
			if len(tasks) > parcelTasks || len(tasks) > 1 && len(parcel.Data) > parcelBytes+3 {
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
