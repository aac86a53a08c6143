package executor

import (
	"context"
	"errors"
	"sync"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/cookies"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// jar is a job's cookies, which live in NATS. It reads each domain's once a lease, and writes through.
// A rendering page uses it from several goroutines.
type jar struct {
	state State
	job   string
	clock clock.Clock

	mu      sync.Mutex
	domains map[string]*storedCookies
	failure error
}

// storedCookies is one revision of a domain's cookies. It does not change.
type storedCookies struct {
	set      cookies.Set
	data     []byte
	revision uint64
}

// load reads the cookies for a URL ahead of its request.
func (j *jar) load(ctx context.Context, u task.URL) error {
	_, err := j.Cookies(ctx, u)
	_ = j.takeFailure() // that is err
	return err
}

func (j *jar) Cookies(ctx context.Context, u task.URL) ([]fetcher.Cookie, error) {
	if j.empty() {
		if some, err := j.state.HasCookies(ctx, j.job); !some {
			return nil, j.note(err)
		}
	}
	stored, err := j.read(ctx, cookies.Domain(u.Site()))
	if err != nil {
		return nil, j.note(err)
	}
	return stored.set.For(u, j.clock.Now()), nil
}

func (j *jar) SetCookies(ctx context.Context, u task.URL, lines []string) error {
	domain := cookies.Domain(u.Site())
	for {
		if err := j.tryToSet(ctx, domain, u, lines); !errors.Is(err, broker.ErrChanged) {
			return j.note(err)
		}
	}
}

func (j *jar) tryToSet(ctx context.Context, domain string, u task.URL, lines []string) error {
	old, err := j.read(ctx, domain)
	if err != nil {
		return err
	}
	next := new(storedCookies)
	if err := next.set.UnmarshalBinary(old.data); err != nil || !next.set.Apply(u, lines, j.clock.Now()) {
		return err
	}
	if next.data, err = next.set.MarshalBinary(); err != nil {
		return err
	}
	next.revision, err = j.state.Swap(ctx, j.job, broker.JarKey(domain), next.data, old.revision)
	if err != nil {
		j.forget()
		return err
	}
	j.keep(domain, next)
	return nil
}

func (j *jar) read(ctx context.Context, domain string) (*storedCookies, error) {
	if stored := j.cached(domain); stored != nil {
		return stored, nil
	}
	data, revision, err := j.state.Get(ctx, j.job, broker.JarKey(domain))
	if err != nil {
		return nil, err
	}
	stored := &storedCookies{data: data, revision: revision}
	if err := stored.set.UnmarshalBinary(data); err != nil {
		return nil, err
	}
	j.keep(domain, stored)
	return stored, nil
}

func (j *jar) empty() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.domains) == 0
}

func (j *jar) cached(domain string) *storedCookies {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.domains[domain]
}

func (j *jar) keep(domain string, stored *storedCookies) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.domains == nil {
		j.domains = map[string]*storedCookies{}
	}
	if old := j.domains[domain]; old == nil || old.revision < stored.revision {
		j.domains[domain] = stored
	}
}

// forget makes the jar read what other workers have stored.
func (j *jar) forget() {
	j.mu.Lock()
	defer j.mu.Unlock()
	clear(j.domains)
}

// note remembers an error, which a downloader may pass on in another form.
func (j *jar) note(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.failure = err
	return err
}

func (j *jar) takeFailure() (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	err, j.failure = j.failure, nil
	return err
}
