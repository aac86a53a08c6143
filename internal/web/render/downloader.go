// Package render is what the script, browser and webdriver downloaders share: it fetches
// a document, lends it to an Engine, and makes every request that the page asks for.
package render

import (
	"context"
	"errors"
	"fmt"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Engine runs pages, one at a time.
type Engine interface {
	// Render returns when the page is ready, has moved (see Visit.Navigate), or ctx ends.
	Render(ctx context.Context, v *Visit) (Snapshot, error)
	// Usable reports whether the engine can take another page.
	Usable() bool
	Close()
}

// Snapshot is a page as an engine left it.
type Snapshot struct {
	HTML string
	// Refresh is the content of the page's meta refresh, if it has one.
	Refresh    string
	Screenshot []byte
	// Lacks names what the page looked for, and the engine does not have.
	Lacks []string
	// Doubts are the reasons to think that a browser might show other text.
	Doubts []string
}

// ErrEngineLacks is wrapped by the error of a render that a browser would probably have finished.
var ErrEngineLacks = errors.New("use the browser downloader, or auto on a worker that has Chromium")

// ErrOverBudget ends a render that has used up its CPUBudget.
var ErrOverBudget = errors.New("the page needs more CPU than it was given")

// Config describes one kind of downloader.
type Config struct {
	Name     string
	HTTP     fetcher.Downloader
	Capacity int
	// Start makes an engine. No two open engines have the same slot, which is below Capacity.
	// The engine outlives ctx.
	Start func(ctx context.Context, slot int) (Engine, error)
	// Unsupported names a setting that the engine cannot honour, or returns "". It may be nil.
	Unsupported func(*fetcher.Render) string
	// Fallback, if not nil, takes the pages that this engine breaks.
	Fallback *Downloader
}

// Downloader is a fetcher.Downloader that renders HTML with a pool of engines.
type Downloader struct {
	config  Config
	engines *pool
	source  *source
}

// New returns a downloader that starts engines as they are needed.
func New(config Config) *Downloader {
	return &Downloader{config: config, engines: newPool(config.Capacity, config.Start), source: newSource(config.Name, config.HTTP)}
}

// Capacity is how many pages are rendered at once. Further ones wait, outside their deadline.
func (d *Downloader) Capacity() int { return d.config.Capacity }

// Close ends running renders and stops the engines. It leaves the HTTP downloader open.
func (d *Downloader) Close() error {
	d.engines.close()
	return nil
}

// Open returns the site's fetcher, or an error if its settings cannot be honoured.
func (d *Downloader) Open(site fetcher.Site) (fetcher.PageFetcher, error) {
	if err := d.check(&site.Settings.Render); err != nil {
		return nil, err
	}
	return d.source.open(site, d)
}

func (d *Downloader) check(settings *fetcher.Render) error {
	if d.config.Unsupported == nil {
		return nil
	}
	if setting := d.config.Unsupported(settings); setting != "" {
		return &task.Error{Kind: task.KindSettings, Unsent: true, Message: fmt.Sprintf("the %s downloader cannot honour %s", d.config.Name, setting)}
	}
	return nil
}

// prepare drops the validators that a server could match: a document that has not changed says nothing of its data.
func (d *Downloader) prepare(r *fetcher.Request, settings *fetcher.Render) error {
	if since := r.Task.Since; since != nil {
		unconditional := *r.Task
		unconditional.Since, r.Task = since.Unconditional(), &unconditional
	}
	return d.check(settings)
}

func (*Downloader) wants(*task.Page, *fetcher.Render) bool { return true }

func (d *Downloader) render(ctx context.Context, doc *document) *rendering {
	done := d.visit(ctx, doc)
	if fallback := d.config.Fallback; done.broken && fallback != nil {
		return fallback.visit(ctx, doc)
	}
	return done
}

// rendering is what one engine made of a document.
type rendering struct {
	Snapshot
	downloader string
	visit      *Visit
	err        error
	// broken is set if the engine, not the page, is the likely cause of err.
	broken bool
	// overBudget is set if ErrOverBudget is.
	overBudget bool
}

func (d *Downloader) visit(ctx context.Context, doc *document) *rendering {
	v := newVisit(doc)
	done := &rendering{downloader: d.config.Name, visit: v}
	err := d.engines.use(ctx, func(ctx context.Context, engine Engine) (err error) {
		limit := v.Settings.Render.Timeout
		late := task.Errorf(task.KindTimeout, "the page was not rendered within %s", limit)
		ctx, stop := context.WithTimeoutCause(ctx, limit, late)
		defer stop()
		ctx, v.abort = context.WithCancelCause(ctx)
		defer v.abort(nil)
		done.Snapshot, err = engine.Render(ctx, v)
		switch cause := context.Cause(ctx); {
		case errors.Is(cause, late) && v.awaiting != "":
			return task.Errorf(task.KindTimeout, "%s: it was at %s", late.Message, v.awaiting)
		case cause != nil:
			return cause
		}
		return err
	})
	done.broken, done.overBudget = errors.Is(err, ErrEngineLacks), errors.Is(err, ErrOverBudget)
	switch {
	case ctx.Err() != nil:
		done.err = ctx.Err()
	case errors.Is(err, fetcher.ErrRenderLater), errors.Is(err, fetcher.ErrOverloaded) && v.request.Task.Repeatable():
		done.err = err // it will be fetched again
	case err != nil:
		cause := *task.AsError(err, task.KindRender)
		cause.Unsent = false // the document was fetched
		done.err = &cause
	case int64(len(done.HTML)) > int64(v.Settings.MaxSize):
		done.err = v.TooLarge()
	default:
		v.FollowRefresh(done.Refresh)
	}
	return done
}
