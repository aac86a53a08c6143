package plugins

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/publicsuffix"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

type loginOptions struct {
	URL         string          `yaml:"url"`
	Method      string          `yaml:"method"`
	Headers     task.Header     `yaml:"headers"`
	Form        task.Form       `yaml:"form"`
	FormCharset string          `yaml:"form_charset"`
	JSON        fetcher.Options `yaml:"json"`
	Body        string          `yaml:"body"`
	FormPage    string          `yaml:"form_page"`
	LoggedOut   signs           `yaml:"logged_out"`
}

// login makes a declared request before a job's first page, and again when its session has ended.
type login struct {
	PassThrough
	settings  *fetcher.Settings
	request   task.Task
	formPage  string
	loggedOut signs
	url       task.URL // of the request
	// session is shared by the hosts of one domain, as their cookies are.
	session string
	record  loginRecord
}

func newLogin(site fetcher.Site, options fetcher.Options) (FetchPoint, error) {
	var o loginOptions
	if err := options.Decode(&o); err != nil {
		return nil, err
	}
	l := &login{settings: site.Settings, formPage: o.FormPage, loggedOut: o.LoggedOut, request: task.Task{
		URL: o.URL, Method: o.Method, Headers: o.Headers, Idempotent: true,
		Payload: task.Payload{Form: o.Form, FormCharset: o.FormCharset, Body: o.Body},
	}}
	if o.URL == "" {
		return nil, errors.New("needs the url to send the login request to")
	}
	var err error
	if l.request.JSON, err = task.ValueOf(o.JSON); err != nil {
		return nil, fmt.Errorf("json: %w", err)
	}
	u, err := l.request.Validate()
	if err != nil {
		return nil, err
	}
	if _, err := task.ParseURL(o.FormPage); o.FormPage != "" && (err != nil || len(o.Form) == 0) {
		return nil, errors.New("form_page needs a whole http or https URL, and a form to add its fields to")
	}
	if !site.Settings.CookieJar {
		return nil, errors.New("needs cookie_jar on, to keep the session")
	}
	domain, err := publicsuffix.EffectiveTLDPlusOne(site.Name)
	if err != nil {
		domain = site.Name
	}
	l.url = u
	l.session = fmt.Sprintf("login-%016x", xxh3.HashString(domain+" "+u.String()))
	return l, l.loggedOut.check("logged_out ")
}

func (l *login) WrapDownload(next FetchPoint) FetchPoint {
	return PointFunc(func(ctx context.Context, t *task.Task, prev *task.FetchResult) (*task.FetchResult, error) {
		if prev != nil {
			return next.Fetch(ctx, t, prev)
		}
		return l.fetchLoggedIn(ctx, t, next)
	})
}

func (l *login) fetchLoggedIn(ctx context.Context, t *task.Task, next FetchPoint) (*task.FetchResult, error) {
	withheld := l.whyWithheld(t)
	trusted, generation := withheld == "", uint64(0)
	if trusted {
		var err error
		generation, err = RuntimeOf(ctx).Once(ctx, l.session, 0, func(ctx context.Context) error { return l.logIn(ctx, t) })
		if err != nil {
			return nil, err
		}
	}
	result, err := next.Fetch(ctx, t, nil)
	if err != nil {
		return result, err
	}
	sign, err := l.loggedOut.find(result)
	if sign == "" {
		if trusted && result.MovedTo == "" {
			l.record.sawPage()
		}
		return result, err
	}
	if !trusted {
		return result, task.Errorf(task.KindLogin, "logged out (%s), and %s", sign, withheld)
	}
	if l.record.seemsRefused() {
		return result, task.Errorf(task.KindLogin, "logged out (%s) right after a login that set no cookie: check the credentials", sign)
	}

	_, err = RuntimeOf(ctx).Once(ctx, l.session, generation, func(ctx context.Context) error { return l.renew(ctx, t) })
	if again, transient := errors.AsType[*Retry](err); transient {
		err = &Retry{Cause: task.Errorf(again.Cause.Kind, "%s", again.Cause.Message), FromStart: true}
	} else if cause, ok := errors.AsType[*task.Error](err); ok && cause.Unsent {
		err = task.Errorf(cause.Kind, "%s", cause.Message) // the task's own request did go out
	}
	if err != nil {
		return result, err
	}
	return result, &Retry{Cause: task.Errorf(task.KindLogin, "logged out: %s", sign), FromStart: true}
}

// whyWithheld says why a task may not cause a login, and is "" if it may.
func (l *login) whyWithheld(t *task.Task) string {
	switch {
	case !l.settings.Trusts(t.Job):
		return "job " + t.Job + " is not in the site's credentials_for"
	case l.settings.ProxyCanRead(t, l.url):
		return "the task's own proxy could read the login request: put the proxy in the site's settings"
	}
	return ""
}

func (l *login) renew(ctx context.Context, t *task.Task) error {
	if l.record.tooManyRenewals(t.State.Failures == 0) {
		return task.Errorf(task.KindLogin, "pages are still logged out after %d logins in a row: "+
			"check the credentials and logged_out", maxFutileLogins)
	}
	return l.logIn(ctx, t)
}

func (l *login) logIn(ctx context.Context, t *task.Task) error {
	request := l.request.Clone()
	request.Job, request.Proxy = t.Job, t.Proxy
	if l.formPage != "" {
		if err := l.fillInForm(ctx, request); err != nil {
			return err
		}
	}
	answer, err := l.visit(ctx, request, "login request")
	if err != nil {
		return err
	}
	defer answer.Close()
	sign, err := l.loggedOut.find(answer)
	if sign == "" && err == nil {
		sign, err = l.asksAgain(answer)
	}
	if sign != "" {
		return unsent(task.KindLogin, "still logged out after the login request (%s): check the credentials", sign)
	}
	l.record.loggedIn(setsCookie(answer))
	return err
}

func setsCookie(answer *task.FetchResult) bool {
	return answer.Headers.Values("Set-Cookie") != nil ||
		slices.ContainsFunc(answer.Redirects, func(hop task.Redirect) bool { return hop.Headers.Values("Set-Cookie") != nil })
}

func (l *login) visit(ctx context.Context, request *task.Task, what string) (*task.FetchResult, error) {
	answer, err := RuntimeOf(ctx).Visit(ctx, request)
	if err != nil {
		answer.Close()
		if cause, ok := errors.AsType[*task.Error](err); ok && cause.Kind == task.KindRedirect {
			return nil, unsent(task.KindLogin, "the %s was not sent on: %s. If that is the login page, give it as the url", what, cause.Message)
		}
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	l.settings.Judge(answer)
	if answer.Status >= http.StatusBadRequest && !answer.Outcome.Success() {
		answer.Close()
		cause := unsent(task.KindLogin, "the %s was answered with status %d", what, answer.Status)
		if l.settings.Retry.Statuses.Has(answer.Status) {
			return nil, &Retry{Cause: cause}
		}
		return nil, cause
	}
	return answer, nil
}
