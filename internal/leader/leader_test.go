package leader

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/catalog"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestHowAParcelIsScheduled(t *testing.T) {
	known := catalog.New(catalog.Settings{Defaults: new(fetcher.DefaultSettings())}, nil, nil)
	for _, c := range []struct{ job, data, want string }{
		{"j", `{"url": "http://a/", "priority": 3}`, "1 for a: {j 3  false}"},
		{"j", `[{"url": "http://a/1", "downloader": "script"}, {"url": "https://a:8/2", "downloader": "script"}]`, "2 for a: {j 0 script false}"},
		{"j", `{"url": "http://a/", "proxy": "http://p"}`, "1 for a through a proxy of job j: {j 0  false}"},
		{"j", `[{"url": "http://a/"}, {"url": "http://b/"}]`, "2 for _invalid: {j 0  false}"},
		{"j", `[{"url": "http://a/"}, {"url": "http://a/", "priority": 1}]`, "2 for _invalid: {j 0  false}"},
		{"j", `nonsense`, "1 for _invalid: {j 0  false}"},
		{"b@d", `{"url": "http://a/"}`, "1 for _invalid: {_invalid 0  false}"},
	} {
		p := describe(&broker.Message{Subject: task.DefaultNamespace.TaskSubject(c.job, "elsewhere"), Data: []byte(c.data)}, task.DefaultNamespace, known)
		if got := fmt.Sprintf("%d for %s: %v", p.Tasks, p.Key, p.Class); got != c.want {
			t.Errorf("%s: %s, want %s", c.data, got, c.want)
		}
	}
}

// expiries fails for the job "broken", never answers for "stuck", and counts the calls for each job.
type expiries struct {
	Results
	calls map[string]int
}

func (e expiries) Expire(ctx context.Context, job *broker.Job) error {
	e.calls[job.Name]++
	switch job.Name {
	case "broken":
		return errors.New("the stream is offline")
	case "stuck":
		<-ctx.Done()
	}
	return ctx.Err()
}

func TestOneJobsFailingExpiryStopsNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results, known := expiries{calls: map[string]int{}}, catalog.New(catalog.Settings{Defaults: new(fetcher.DefaultSettings())}, nil, nil)
		for _, name := range []string{"broken", "stuck", "working"} {
			known.SetJobs(map[string]*broker.Job{name: {Name: name, Retention: broker.Retention{MaxAge: time.Hour}}})
		}
		l := &leader{Config: Config{Clock: clock.System, Log: slog.New(slog.DiscardHandler), Lease: 5 * time.Second, Catalog: known, Results: results}}
		ctx, cancel := context.WithTimeout(t.Context(), 3*(stepTimeout+time.Second)+time.Millisecond)
		defer cancel()
		l.expireResults(ctx)
		if results.calls["working"] != 3 {
			t.Errorf("in three rounds: %v", results.calls)
		}
	})
}
