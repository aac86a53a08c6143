package httpfetch

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/certs"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	mostIssuerURLs     = 256
	maxIssuerBytes     = 32 << 10
	maxIssuerRedirects = 3
	// issuerFetchTime is for one URL, and completionTime for all that a chain needs.
	issuerFetchTime = 5 * time.Second
	completionTime  = 10 * time.Second

	keepIssuer        = 24 * time.Hour
	keepIssuerFailure = 30 * time.Second
)

// issuerSource keeps apart what each proxy says of a URL. A task's own proxy cannot forge
// trust, but its wrong answer would fail every other task's sites that have that issuer.
type issuerSource struct {
	url, proxy string
	guarded    bool
}

// issuerAnswer may be read once done is closed.
type issuerAnswer struct {
	done    chan struct{}
	found   []*x509.Certificate
	err     error
	expires time.Time
}

func (a *issuerAnswer) expired() bool {
	select {
	case <-a.done:
		return !time.Now().Before(a.expires)
	default:
		return false
	}
}

// issuerCache keeps the intermediates that servers leave out, and has each fetched once at a time.
type issuerCache struct {
	mu      sync.Mutex
	answers *lru.Cache[issuerSource, *issuerAnswer]
}

func (c *issuerCache) get(
	ctx context.Context, source issuerSource, fetch func() ([]*x509.Certificate, error),
) ([]*x509.Certificate, error) {
	for ctx.Err() == nil {
		answer, ours := c.claim(source)
		if ours {
			defer close(answer.done)
			answer.found, answer.err = fetch()
			switch {
			case answer.err == nil:
				answer.expires = time.Now().Add(keepIssuer)
			case ctx.Err() == nil && !errors.Is(answer.err, fetcher.ErrOverloaded) && task.AsError(answer.err, "").Kind != task.KindNotAllowed:
				// The others say nothing about the URL, so the next request tries for itself.
				answer.expires = time.Now().Add(keepIssuerFailure)
			}
			return answer.found, answer.err
		}
		select {
		case <-answer.done:
			if !answer.expired() {
				return answer.found, answer.err
			}
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// claim returns the answer for a source, and whether the caller must fill it in.
func (c *issuerCache) claim(source issuerSource) (answer *issuerAnswer, ours bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answer, known := c.answers.Get(source); known && !answer.expired() {
		return answer, false
	}
	answer = &issuerAnswer{done: make(chan struct{})}
	c.answers.Add(source, answer)
	return answer, true
}

// completeChain verifies a chain with the intermediates that it lacks. The site's deadlines
// stop meanwhile, or a slow authority would turn an unverified certificate into a timeout.
func (x *exchange) completeChain(verifier *certs.Verifier, sent []*x509.Certificate, host string) (verdict certs.Verdict, err error) {
	ctx, cancel := context.WithTimeout(x.watchdog.ctx, completionTime)
	defer cancel()
	via := x.route()
	x.watchdog.suspend(func() {
		verdict, err = verifier.Complete(sent, host, time.Now(), func(url string) ([]*x509.Certificate, error) {
			return x.issuers.get(ctx, issuerSource{url, via.proxy, via.guarded}, func() ([]*x509.Certificate, error) {
				return x.fetchIssuer(ctx, url)
			})
		})
	})
	return verdict, err
}

// fetchIssuer goes the way of the request, past the same guard, but with none of its headers, cookies or credentials.
func (x *exchange) fetchIssuer(ctx context.Context, url string) ([]*x509.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, issuerFetchTime)
	defer cancel()
	settings := fetcher.DefaultSettings()
	settings.AllowedHosts, settings.UserAgent = x.settings.AllowedHosts, x.settings.UserAgent
	settings.MaxSize, settings.Binary, settings.Redirects.Max = maxIssuerBytes, true, maxIssuerRedirects

	hop := func(ctx context.Context, r *fetcher.Request) (*task.FetchResult, error) {
		r.Anonymous, r.URL.User, r.URL.Password = true, "", ""
		side := &exchange{siteFetcher: x.siteFetcher, Request: r, settings: &settings, via: x.via, forIssuer: true}
		if err := side.prepare(ctx); err != nil {
			return nil, err
		}
		side.result.Proxy = x.result.Proxy
		return side.result, side.run(ctx)
	}
	result, err := settings.Do(ctx, hop, &task.Task{URL: url, Proxy: x.Task.Proxy}, nil)
	if err != nil && ctx.Err() != nil {
		return nil, errors.New("no answer came in time")
	}
	if err != nil {
		return nil, err
	}
	defer result.Close()
	if result.Status != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d", result.Status)
	}
	data, err := result.Page.Bytes()
	if err != nil {
		return nil, err
	}
	return certs.Parse(data)
}

// newLRU returns an empty cache of a positive size.
func newLRU[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, err := lru.New[K, V](size)
	if err != nil {
		panic(err)
	}
	return cache
}
