package render

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/internal/web/render/shell"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Auto is a fetcher.Downloader that renders only the pages that need it, with the cheapest engine that gets them right.
type Auto struct {
	script, browser *Downloader
	source          *source
	// sites outlives the sites' fetchers, which a worker closes when they are idle.
	sites *lru.Cache[string, *siteChoice]
}

const (
	rememberedSites = 1 << 16
	// rememberedApplications bounds siteChoice.confirmed.
	rememberedApplications = 64
	// scriptBudget is about the least CPU that a browser takes for a page which is heavy for script.
	// So one that is handed over costs under twice what the browser alone would have.
	scriptBudget = 400 * time.Millisecond
	// mostSkips bounds how many of a site's pages go straight to the browser after a heavy one.
	mostSkips = 256
)

// NewAuto borrows the engines of script and browser, which the caller closes. browser may be nil.
func NewAuto(http fetcher.Downloader, script, browser *Downloader) *Auto {
	sites, _ := lru.New[string, *siteChoice](rememberedSites) // it refuses only a size of zero
	return &Auto{script: script, browser: browser, source: newSource(fetcher.Auto, http), sites: sites}
}

// Open returns the site's fetcher.
func (a *Auto) Open(site fetcher.Site) (fetcher.PageFetcher, error) {
	return a.source.open(site, autoSite{a, site.Name})
}

// Close does nothing, as Auto owns no engine.
func (*Auto) Close() error { return nil }

// siteChoice is what a site's rendered pages have shown.
type siteChoice struct {
	needsBrowser atomic.Bool
	// confirmed has the applications for which script was in doubt, and yet gave the browser's text.
	confirmed *lru.Cache[uint64, struct{}]
	// After a page that was too heavy for script, skipsLeft go straight to the browser. skips doubles with each such page in a row.
	skips, skipsLeft atomic.Int64
}

func (c *siteChoice) noteWeight(heavy bool) {
	var skips int64
	if heavy {
		skips = min(2*c.skips.Load()+1, mostSkips)
	}
	c.skips.Store(skips)
	c.skipsLeft.Store(skips)
}

type autoSite struct {
	*Auto
	name string
}

func (a autoSite) choice() *siteChoice {
	if known, ok := a.sites.Get(a.name); ok {
		return known
	}
	fresh := new(siteChoice)
	fresh.confirmed, _ = lru.New[uint64, struct{}](rememberedApplications)
	known, _, _ := a.sites.PeekOrAdd(a.name, fresh)
	return cmp.Or(known, fresh)
}

func (a autoSite) prepare(_ *fetcher.Request, settings *fetcher.Render) error {
	if a.browser != nil {
		return nil
	}
	if setting := a.script.config.Unsupported(settings); setting != "" {
		return &task.Error{Kind: task.KindSettings, Unsent: true, Message: setting + " needs Chromium, which this worker lacks"}
	}
	return nil
}

func (a autoSite) wants(page *task.Page, settings *fetcher.Render) bool {
	return a.script.check(settings) != nil || shell.Is(page) || settings.Selector != "" && !shell.Has(page, settings.Selector)
}

func (a autoSite) render(ctx context.Context, doc *document) *rendering {
	if a.browser == nil {
		return a.script.visit(ctx, doc)
	}
	choice := a.choice()
	if choice.needsBrowser.Load() || a.script.check(&doc.Settings.Render) != nil || choice.skipsLeft.Add(-1) >= 0 {
		return a.browser.visit(ctx, doc)
	}
	doc.CPUBudget = scriptBudget
	cheap := a.script.visit(ctx, doc)
	choice.noteWeight(cheap.overBudget)
	if cheap.overBudget {
		return a.browser.visit(ctx, doc)
	}
	_, failed := errors.AsType[*task.Error](cheap.err)
	if !failed && (cheap.err != nil || cheap.visit.Moved()) {
		return cheap
	}
	application := cheap.application()
	if !failed && (len(cheap.Doubts) == 0 || choice.confirmed.Contains(application)) {
		return cheap
	}
	thorough := a.browser.visit(ctx, doc)
	switch {
	case thorough.err != nil:
	case failed || thorough.visit.Moved() || shell.Text(thorough.HTML) != shell.Text(cheap.HTML):
		choice.needsBrowser.Store(true)
	default:
		choice.confirmed.Add(application, struct{}{})
		return cheap
	}
	return thorough
}

// application identifies a page's scripts, and the doubts that they gave rise to.
func (r *rendering) application() uint64 {
	marks := slices.Clone(r.Doubts)
	for _, u := range r.visit.rendering().Loaded {
		if strings.HasSuffix(u.Path(), "js") {
			marks = append(marks, u.Path())
		}
	}
	slices.Sort(marks)
	return xxh3.HashString(strings.Join(marks, "\n"))
}
