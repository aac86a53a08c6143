package backlog

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var now = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func pack(size broker.SegmentSize, tasks []task.Task, siteOf func(int) string) (segments []broker.Parcel) {
	parcels := broker.Packer{Job: "j"}
	for i := range tasks {
		_ = parcels.Add(siteOf(i), &tasks[i], task.MaxTaskBytes) // the tasks are small
	}
	packer := NewPacker(size, func(p broker.Parcel) error { segments = append(segments, p); return nil })
	for _, p := range parcels.TakeAll() {
		_ = packer.Add(p) // its emit cannot fail
	}
	_ = packer.Flush() // likewise
	return segments
}

func TestEveryTaskComesOutOnceAndInTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tasks := make([]task.Task, rapid.IntRange(1, 100).Draw(t, "tasks"))
		for i := range tasks {
			tasks[i] = task.Task{URL: fmt.Sprint(i), Priority: rapid.IntRange(-1, 1).Draw(t, "priority"), Downloader: rapid.SampledFrom([]string{"", "a.b"}).Draw(t, "downloader")}
			if minutes := rapid.IntRange(-100, 100_000).Draw(t, "minutes"); minutes > 0 {
				tasks[i].NotBefore = now.Add(time.Duration(minutes) * time.Minute)
			}
		}
		size := broker.SegmentSize{Parcels: rapid.IntRange(2, 20).Draw(t, "parcels"), Bytes: 400}
		waiting, seen := pack(size, tasks, func(i int) string { return fmt.Sprint("site", i%7) }), map[string]int{}
		for len(waiting) > 0 {
			label := ParseLabel(waiting[0].Label)
			opened := time.Unix(max(label.Due*60, now.Unix()), 0)
			messages, _ := split("j", waiting[0].Data, size, opened)
			waiting = waiting[1:]
			for _, m := range messages {
				if m.Label != "" {
					waiting = append(waiting, m)
					continue
				}
				for _, encoded := range task.SplitParcel(m.Data) {
					got, _ := task.DecodeTask(encoded)
					seen[got.URL]++
					early := got.NotBefore.Sub(opened)
					if got.Priority != label.Priority || got.Downloader != label.Downloader || !got.NotBefore.IsZero() && (early < 0 || early > horizon) {
						t.Fatalf("%+v came out of %v at %v", got, label, opened)
					}
				}
			}
		}
		for i := range tasks {
			if seen[tasks[i].URL] != 1 {
				t.Fatalf("task %d came out %d times", i, seen[tasks[i].URL])
			}
		}
	})
}

func TestALargeSiteGetsSegmentsOfItsOwn(t *testing.T) {
	tasks := slices.Repeat([]task.Task{{URL: "u"}}, 3*sharedParcels*fullParcel+1)
	counts := map[string]int{}
	for _, s := range pack(broker.SegmentSize{Parcels: 999, Bytes: 1 << 20}, tasks, func(i int) string { return []string{"::1", "small"}[i/(len(tasks)-1)] }) {
		counts[ParseLabel(s.Label).Site] += s.Tasks
	}
	if got := fmt.Sprint(counts); got != "map[:2049 ::1:4096]" {
		t.Error(got)
	}
}

func TestAGarbledSegmentBecomesOneInvalidTask(t *testing.T) {
	for _, segment := range [][]byte{[]byte("junk"), encoder().EncodeAll([]byte{9, 'a'}, nil)} {
		if messages, _ := split("j", segment, broker.SegmentSize{}, now); len(messages) != 1 || messages[0].Site != task.NoSite {
			t.Errorf("%q: %v", segment, messages)
		}
	}
}

func TestWhatIsUnpacked(t *testing.T) {
	plenty := Lane{Job: "j", Downloader: "http", Tasks: 1e6, DueSites: 10_000}
	with := func(change func(*Lane)) []Lane { lane := plenty; change(&lane); return []Lane{lane} }
	slow := with(func(l *Lane) { l.DueSites = 0 })
	for name, c := range map[string]struct {
		lanes   []Lane
		parcels int
		shelf   Shelf
		want    bool
	}{
		"nothing is scheduled":                  {nil, 0, Shelf{}, true},
		"enough sites are due":                  {[]Lane{plenty}, 0, Shelf{}, false},
		"the scheduled sites are slow or dead":  {slow, 500_000, Shelf{}, true},
		"they fill the working set":             {slow, 600_000, Shelf{}, false},
		"another job fills it":                  {with(func(l *Lane) { l.Job = "other" }), 600_000, Shelf{}, true},
		"only a lower priority has enough":      {[]Lane{plenty}, 600_000, Shelf{Label: Label{Priority: 1}}, true},
		"a higher priority has enough":          {[]Lane{plenty}, 0, Shelf{Label: Label{Priority: -1}}, false},
		"only another downloader has enough":    {with(func(l *Lane) { l.Downloader = "browser" }), 0, Shelf{}, true},
		"it is not due":                         {nil, 0, Shelf{Label: Label{Due: minuteOf(now) + 2}}, false},
		"it is not due, and cancelled":          {nil, 0, Shelf{Label: Label{Due: minuteOf(now) + 2}, Cancelled: true}, true},
		"a large site runs short":               {[]Lane{plenty}, 0, Shelf{Label: Label{Site: "a"}, SiteTasks: 255, SiteTarget: 256}, true},
		"a large site has enough":               {nil, 0, Shelf{Label: Label{Site: "a"}, SiteTasks: 256, SiteTarget: 256}, false},
		"large sites have half the working set": {slow, 300_000, Shelf{Label: Label{Site: "a"}, SiteTarget: 256}, false},
	} {
		plan := Plan{Set: broker.WorkingSet{Target: 100_000, Parcels: c.parcels}, Lanes: c.lanes, Downloader: "http", Now: now}
		if c.shelf.Job = "j"; plan.Wants(&c.shelf) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}
