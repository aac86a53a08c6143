package script

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/internal/web/render/shell"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/script/internal/sandbox"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func (p *process) Render(ctx context.Context, v *render.Visit) (render.Snapshot, error) {
	// No engine can interrupt every native loop, so the whole process is killed.
	spare := context.AfterFunc(ctx, p.kill)
	before := p.memoryUsed()
	defer v.LimitMemory(func() int64 { return p.memoryUsed() - before })()

	outcome, err := p.converse(ctx, v)
	p.spoilt = !spare() || err != nil || outcome.OutOfMemory
	switch {
	case err != nil:
	case outcome.OutOfMemory:
		err = v.OutOfMemory()
	case outcome.TooLarge:
		err = v.TooLarge()
	case outcome.Failure != "":
		err = errors.New(outcome.Failure)
	default:
		return conclude(v, outcome)
	}
	return render.Snapshot{}, err
}

func conclude(v *render.Visit, outcome sandbox.Outcome) (render.Snapshot, error) {
	snapshot := render.Snapshot{HTML: outcome.HTML, Refresh: outcome.Refresh}
	if v.FollowRefresh(outcome.Refresh) {
		return snapshot, nil
	}
	source := &task.Page{Charset: v.Document.Charset, Body: v.Document.Body, Size: int64(len(v.Document.Body))}
	verdict := judge(outcome.Gaps, !outcome.Matched || v.Settings.Render.Selector == "" && shell.Remains(source, outcome.HTML))
	snapshot.Lacks, snapshot.Doubts = verdict.lacks, verdict.doubts
	if len(verdict.grave) > 0 {
		v.Report("the page reached for what the script downloader lacks: %s", strings.Join(verdict.grave, ", "))
	}
	if verdict.err == nil && !outcome.Matched {
		return snapshot, task.Errorf(task.KindTimeout, "the page came to rest with nothing that matches render.selector")
	}
	return snapshot, verdict.err
}

// converse gives the child a page, and serves it until it has an outcome.
func (p *process) converse(ctx context.Context, v *render.Visit) (sandbox.Outcome, error) {
	var requests sync.WaitGroup
	defer requests.Wait() // so that no answer reaches the next page
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	settings := v.Settings.Render
	p.tell(sandbox.Order{Page: &sandbox.Page{
		URL: v.Address(), Body: v.Document.Body, Charset: v.Document.Charset, UserAgent: v.UserAgent(),
		Selector: settings.Selector, WaitForIdle: settings.Wait != fetcher.WaitLoad,
		QuietMillis: render.QuietTime.Milliseconds(), HorizonMillis: render.TimerHorizon.Milliseconds(), TimeoutMillis: settings.Timeout.Milliseconds(),
		MaxMemory: int64(settings.MaxMemory), MaxSize: int64(v.Settings.MaxSize), CPUBudget: v.CPUBudget,
	}})
	asked := 0
	for report := range p.reports {
		var err error
		switch {
		case report.Outcome != nil:
			return *report.Outcome, nil
		case report.Request != nil:
			asked++
			if asked <= settings.MaxRequests {
				requests.Go(func() { p.tell(sandbox.Order{Resource: fetchResource(ctx, v, report.Request)}) })
			} else {
				p.tell(sandbox.Order{Resource: &sandbox.Resource{ID: report.Request.ID, Failed: true}})
				v.Report("%v", v.TooManyRequests())
			}
		case report.Navigation != nil:
			v.Navigate(report.Navigation.Method, report.Navigation.URL)
		case report.ScriptError != "":
			v.Report("%s", report.ScriptError)
		case report.SetCookie != "":
			err = v.SetScriptCookie(ctx, report.SetCookie)
		case report.ReadCookies:
			err = p.tellCookies(ctx, v)
		}
		if err != nil {
			p.kill()
			return sandbox.Outcome{}, err
		}
	}
	return sandbox.Outcome{}, p.death()
}

func (p *process) tellCookies(ctx context.Context, v *render.Visit) error {
	cookies, err := v.ScriptCookies(ctx)
	pairs := make([]string, len(cookies))
	for i, cookie := range cookies {
		pairs[i] = cookie.Name + "=" + cookie.Value
	}
	p.tell(sandbox.Order{Cookies: &sandbox.Cookies{Text: strings.Join(pairs, "; ")}})
	return err
}
