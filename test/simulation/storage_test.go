package simulation

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The parts of node.Storage, on a conn.
type (
	queue     struct{ *conn }
	results   struct{ *conn }
	state     struct{ *conn }
	jobs      struct{ *conn }
	siteStore struct{ *conn }
	fleet     struct{ *conn }
)

func (q queue) MaxMessage() int { return 1 << 20 }

func (q queue) Read(ctx context.Context, seq uint64) (*broker.Message, error) {
	return ask(ctx, q.conn, func() *broker.Message {
		if i, found := q.nats.find(seq); found {
			return new(q.nats.parcels[i])
		}
		return nil
	})
}

func (q queue) Publish(ctx context.Context, parcels ...broker.Parcel) error {
	return q.call(ctx, queueing, parcels[0].Job, func() error {
		q.nats.publish(parcels...)
		return nil
	})
}

func (q queue) Delete(ctx context.Context, seq uint64) error {
	return q.tell(ctx, func() { q.nats.delete(seq) })
}

func (q queue) DeleteFront(ctx context.Context, finished []uint64) (int, error) {
	return ask(ctx, q.conn, func() (count int) {
		for ; count < len(finished) && len(q.nats.parcels) > 0 && q.nats.parcels[0].Seq >= finished[count]; count++ {
			q.nats.delete(finished[count])
		}
		return count
	})
}

func (q queue) Follow(ctx context.Context, after uint64, limit int, handle func([]broker.Message) error) error {
	for {
		batch, err := ask(ctx, q.conn, func() []broker.Message {
			from, _ := q.nats.find(after + 1)
			return slices.Clone(q.nats.parcels[from:min(from+limit, len(q.nats.parcels))])
		})
		if err == nil && len(batch) == 0 {
			// A follower of an earlier term may take the signal, so look again in any case.
			_, err = q.process.Wait(ctx, q.newParcels, 5*time.Second)
		}
		if err != nil {
			return nil
		}
		if len(batch) > 0 {
			if err := handle(batch); err != nil {
				return err
			}
			after = batch[len(batch)-1].Seq
		}
	}
}

func (q queue) Rewound(ctx context.Context, seq uint64, _ time.Time) (bool, error) {
	return ask(ctx, q.conn, func() bool { return q.nats.lastSeq < seq })
}

func (q queue) Oldest(ctx context.Context, job string) (*broker.Message, error) {
	return ask(ctx, q.conn, func() *broker.Message { return q.nats.oldest(job) })
}

func (q queue) Requeue(ctx context.Context, m *broker.Message) error {
	if err := q.tell(ctx, func() { q.nats.append(m.Subject, m.Data) }); err != nil {
		return err
	}
	return q.Delete(ctx, m.Seq)
}

func (q queue) State(ctx context.Context) (jetstream.StreamState, error) {
	return ask(ctx, q.conn, func() jetstream.StreamState { return jetstream.StreamState{LastSeq: q.nats.lastSeq} })
}

// Admit plans on the one true seen set, which is what workers that keep their copies in step come to.
func (q queue) Admit(ctx context.Context, job *broker.Job, name string, visit *frontier.Visit) error {
	return q.inJob(ctx, queueing, job.Name, func(data *jobData) error {
		if data.seen[name] == nil {
			data.seen[name] = frontier.NewSet()
		}
		out := &outbox{Packer: broker.Packer{Job: job.Name}}
		batch := data.seen[name].Begin(out)
		batch.Add(visit)
		batch.Keep(0)
		q.nats.publish(out.TakeAll()...)
		return nil
	})
}

type outbox struct{ broker.Packer }

func (o *outbox) Add(site string, t *task.Task) error {
	return o.Packer.Add(site, t, task.MaxTaskBytes)
}
func (o *outbox) Full() bool { return false }

func (r results) Store(ctx context.Context, _ string, result *task.FetchResult, _ func() broker.Failure) (first bool, err error) {
	err = r.inJob(ctx, storing, result.Job, func(data *jobData) error {
		first = !r.nats.isRepeat(data.resultIDs, broker.ResultID(result.Key, result.Round))
		if data.results[result.URL] == nil {
			data.results[result.URL] = new(*result)
		}
		return nil
	})
	return first && err == nil, err
}

func (r results) Expire(ctx context.Context, job *broker.Job) error {
	return r.inJob(ctx, expiring, job.Name, func(data *jobData) error {
		data.expiries++
		return nil
	})
}

// The model keeps only each task's first result, and no body in chunks, so these two have nothing to do.
func (results) FitWindows(context.Context, string) error                  { return nil }
func (results) RemoveDuplicates(context.Context, *broker.Job) error       { return nil }
func (results) ClearUploads(context.Context, string, time.Duration) error { return nil }

func (s state) Get(ctx context.Context, job, key string) ([]byte, uint64, error) {
	entry, err := ask(ctx, s.conn, func() stateEntry {
		if data := s.nats.stored[job]; data != nil {
			return data.state[key]
		}
		return stateEntry{}
	})
	return entry.value, entry.revision, err
}

func (s state) Swap(ctx context.Context, job, key string, value []byte, revision uint64) (next uint64, err error) {
	err = s.inJob(ctx, writingState, job, func(data *jobData) error {
		if data.state[key].revision != revision {
			return broker.ErrChanged
		}
		next = revision + 1
		data.state[key], data.cookies = stateEntry{value, next}, data.cookies || strings.HasPrefix(key, "jar.")
		return nil
	})
	return next, err
}

func (s state) Put(ctx context.Context, job, key string, value []byte) error {
	return s.inJob(ctx, writingState, job, func(data *jobData) error {
		data.state[key] = stateEntry{value, data.state[key].revision + 1}
		return nil
	})
}

func (s state) HasCookies(_ context.Context, job string) (bool, error) {
	data := s.nats.stored[job]
	return data != nil && data.cookies, nil
}

func (state) LookUpBaseline(context.Context, string, string, string) (*task.Validators, error) {
	return nil, errors.New("no simulated job has a baseline")
}

func (j jobs) Get(ctx context.Context, name string) (*broker.Job, error) {
	job, err := ask(ctx, j.conn, func() *broker.Job { return j.nats.jobs[name] })
	if job == nil {
		return nil, cmp.Or(err, broker.ErrNoJob)
	}
	return job, nil
}

func (j jobs) WasRemoved(ctx context.Context, name string) (bool, error) {
	return ask(ctx, j.conn, func() bool {
		job, known := j.nats.jobs[name]
		return known && job == nil
	})
}

func (j jobs) Ensure(ctx context.Context, name string, change func(*broker.Job, bool) error) (job *broker.Job, err error) {
	err = j.call(ctx, makingJob, name, func() error {
		if job = j.nats.jobs[name]; job != nil {
			return nil
		}
		job = &broker.Job{Name: name, Created: j.nats.now, State: broker.Running}
		defer j.nats.setJob(name, job)
		return change(job, true)
	})
	return job, err
}

func (j jobs) MarkGrowing(ctx context.Context, name string) error {
	return j.inJob(ctx, reading, name, func(*jobData) error {
		j.nats.updateJob(name, func(job *broker.Job) { job.Grows = true })
		return nil
	})
}

func (j jobs) Watch(ctx context.Context, report func(map[string]*broker.Job)) error {
	return j.tell(ctx, func() {
		j.onJobs = report
		report(j.nats.jobs)
	})
}

func (siteStore) Watch(context.Context, func(broker.Changes)) error {
	return errors.New("simulated workers are given their site settings")
}

func (s siteStore) WatchPauses(ctx context.Context, report func([]broker.Pause)) error {
	return s.tell(ctx, func() {
		s.onPauses = report
		report(slices.Collect(maps.Values(s.nats.pauses)))
	})
}

func (s siteStore) Throttle(ctx context.Context, key string, until time.Time, _ time.Duration) error {
	return s.tell(ctx, func() {
		if until.After(s.nats.throttles[key]) {
			s.nats.throttles[key] = until
			s.nats.setPause(broker.Pause{Key: key, Until: until})
		}
	})
}

func (s siteStore) SetCrawlDelay(ctx context.Context, key string, delay time.Duration) error {
	return s.tell(ctx, func() { s.nats.crawlDelays[key] = delay })
}

func (s siteStore) CrawlDelay(ctx context.Context, key string) (time.Duration, error) {
	return ask(ctx, s.conn, func() time.Duration { return s.nats.crawlDelays[key] })
}

func (f fleet) Join(handlers broker.FleetHandlers) error {
	f.handlers = handlers
	return nil
}

func (fleet) Activities(context.Context, broker.Query, int) []broker.Activity { return nil }

func (f fleet) send(deliver func(*conn)) {
	if f.Connected() {
		f.nats.broadcast(deliver)
	}
}

func (f fleet) Announce(info broker.WorkerInfo) { f.send(func(c *conn) { c.handlers.Announced(info) }) }
func (f fleet) Wake()                           { f.send(func(c *conn) { c.handlers.Woken() }) }
func (f fleet) Offer()                          { f.Wake() }
func (fleet) Progressed()                       {}

func (fleet) Call(context.Context, string, []byte) ([]byte, error) {
	return nil, errors.New("no remote point listens")
}

func (f fleet) TokenStore(ctx context.Context) (string, error) {
	return ask(ctx, f.conn, func() string { return f.nats.tokenStore })
}

func (f fleet) SetTokenStore(ctx context.Context, identity string) error {
	return f.tell(ctx, func() { f.nats.tokenStore = identity })
}
