package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/cookies"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// jar is a job's cookies, which live in NATS. It reads each domain's once a turn, and writes through.
type jar struct {
	broker *broker.Broker
	job    *job

	mu      sync.Mutex
	domains map[string]*storedCookies
	failure error
}

type storedCookies struct {
	cookies.Set
	revision uint64
}

func (j *jar) load(ctx context.Context, u task.URL) error {
	_, err := j.Cookies(ctx, u)
	_ = j.takeFailure() // that is err
	return err
}

func (j *jar) Cookies(ctx context.Context, u task.URL) ([]fetcher.Cookie, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.domains) == 0 {
		if some, err := j.broker.State.HasCookies(ctx, j.job.Name); !some {
			return nil, j.note(err)
		}
	}
	stored, err := j.read(ctx, cookies.Domain(u.Site()))
	if err != nil {
		return nil, j.note(err)
	}
	return stored.For(u, time.Now()), nil
}

func (j *jar) SetCookies(ctx context.Context, u task.URL, lines []string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	domain := cookies.Domain(u.Site())
	for {
		stored, err := j.read(ctx, domain)
		if err != nil || !stored.Apply(u, lines, time.Now()) {
			return j.note(err)
		}
		data, err := stored.MarshalBinary()
		if err == nil {
			stored.revision, err = j.broker.State.Swap(ctx, j.job.Name, broker.JarKey(domain), data, stored.revision)
		}
		if err != nil {
			delete(j.domains, domain)
		}
		if !errors.Is(err, broker.ErrChanged) {
			return j.note(err)
		}
	}
}

func (j *jar) read(ctx context.Context, domain string) (*storedCookies, error) {
	if stored := j.domains[domain]; stored != nil {
		return stored, nil
	}
	data, revision, err := j.broker.State.Get(ctx, j.job.Name, broker.JarKey(domain))
	if err != nil {
		return nil, err
	}
	stored := &storedCookies{revision: revision}
	if err := stored.UnmarshalBinary(data); err != nil {
		return nil, err
	}
	if j.domains == nil {
		j.domains = map[string]*storedCookies{}
	}
	j.domains[domain] = stored
	return stored, nil
}

// forget makes the jar read what other workers have stored.
func (j *jar) forget() {
	j.mu.Lock()
	defer j.mu.Unlock()
	clear(j.domains)
}

// note remembers an error, which a downloader may pass on in another form.
func (j *jar) note(err error) error {
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
		j.failure = err
	}
	return err
}

func (j *jar) takeFailure() (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	err, j.failure = j.failure, nil
	return err
}
