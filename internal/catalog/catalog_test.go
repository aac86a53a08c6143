package catalog

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// store is the jobs and parcels in NATS.
type store struct {
	jobs    map[string]*broker.Job
	parcels map[uint64][]byte
}

func (s *store) Get(_ context.Context, name string) (*broker.Job, error) {
	if job := s.jobs[name]; job != nil {
		return job, nil
	}
	return nil, broker.ErrNoJob
}

func (s *store) Ensure(_ context.Context, name string, change func(*broker.Job, bool) error) (*broker.Job, error) {
	s.jobs[name] = &broker.Job{Name: name}
	return s.jobs[name], change(s.jobs[name], true)
}

func (*store) WasRemoved(_ context.Context, name string) (bool, error) { return name == "j", nil }

func (s *store) Read(_ context.Context, seq uint64) (*broker.Message, error) {
	if data := s.parcels[seq]; data != nil {
		return &broker.Message{Data: data}, nil
	}
	return nil, nil
}

func withSites(t *testing.T, yaml string) *Catalog {
	file, err := sites.Parse("sites.yaml", []byte(yaml), sites.Known{})
	if err != nil {
		t.Fatal(err)
	}
	c, changes := New(Settings{Defaults: new(fetcher.DefaultSettings())}, nil, nil), broker.Changes{}
	for pattern, layer := range file.Layers {
		changes[pattern] = layer
	}
	c.SetSites(changes)
	return c
}

func TestOnlyAnApplicationsParcelMakesARemovedJobAgain(t *testing.T) {
	retry, err := task.AppendTask(nil, &task.Task{URL: "http://a/", State: task.State{Key: "run.1", Retries: 1}})
	if err != nil {
		t.Fatal(err)
	}
	s := &store{jobs: map[string]*broker.Job{}, parcels: map[uint64][]byte{1: retry, 3: []byte(`{"url": "http://a/"}`)}}
	c := New(Settings{Defaults: new(fetcher.DefaultSettings())}, s, s)
	for _, parcel := range []uint64{1, 2} {
		if job, err := c.ReadJob(t.Context(), "j", parcel); job != nil || err != nil || len(s.jobs) > 0 {
			t.Errorf("parcel %d gives the job %+v, error %v", parcel, job, err)
		}
	}
	if job, err := c.ReadJob(t.Context(), "j", 3); err != nil || job == nil || !job.Open {
		t.Errorf("got the job %+v, error %v", job, err)
	}
	if job, err := c.ReadJob(t.Context(), "lost", 1); err != nil || job == nil {
		t.Errorf("a job that nobody removed: got %+v, error %v", job, err)
	}
}

func TestWhoseHealthAnAnswerMayChange(t *testing.T) {
	c := withSites(t, "sites: {'*.blog': {budget: b}, trusting: {tls: {skip_verify: true}}}")
	for _, row := range [][3]string{
		{"http://a/", "", "a"},
		{"http://one.blog/", "", "@b"},
		{"https://a/", "http://proxy", "a"},
		{"http://a/", "http://proxy", "a through a proxy of job j"},
		{"https://trusting/", "http://proxy", "trusting through a proxy of job j"},
		{"http://one.blog/", "http://proxy", "@b through a proxy of job j"},
	} {
		u, _ := task.ParseURL(row[0])
		if got := c.HealthKey("j", &task.Task{Proxy: row[1]}, u); got != row[2] {
			t.Errorf("%s through %q: %q, want %q", row[0], row[1], got, row[2])
		}
	}
}

func TestChangesReachPoliciesAndTheLeader(t *testing.T) {
	c := withSites(t, "sites: {a: {delay: 5s, budget: b}}")
	later := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	c.SetPauses([]broker.Pause{{Key: "@b", Until: later}, {Key: "@b", Until: later.Add(-time.Hour)}, {Key: "c", ByOperator: true, Paused: true}})
	if p := c.Policy("@b", "a"); p.Delay != 5*time.Second || p.NotBefore != ratelimit.InstantOf(later) || p.Paused || !c.Policy("c", "c").Paused {
		t.Errorf("the policies are %+v and %+v", p, c.Policy("c", "c"))
	}
	<-c.Changes()
	if got := slices.Sorted(maps.Keys(c.TakeChanged())); !slices.Equal(got, []string{"@b", "a", "c"}) || len(c.TakeChanged()) > 0 {
		t.Errorf("changed: %v", got)
	}
}
