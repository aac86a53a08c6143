package plugins

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fetchpoint/fetchpoint/internal/web/charset"
	"github.com/fetchpoint/fetchpoint/internal/web/form"
	"github.com/fetchpoint/fetchpoint/internal/web/links"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// fillInForm makes the login request what a browser would send from the form page.
func (l *login) fillInForm(ctx context.Context, request *task.Task) error {
	answer, err := l.visit(ctx, &task.Task{URL: l.formPage, Job: request.Job, Proxy: request.Proxy}, "form_page")
	if err != nil {
		return err
	}
	defer answer.Close()
	forms, page, err := formsOf(answer)
	if err != nil {
		return err
	}
	for name, value := range map[string]string{"Origin": page.Origin(), "Referer": links.Referer(page, l.url, "")} {
		if request.Headers.Values(name) == nil && value != "" {
			request.Headers.Set(name, value)
		}
	}
	if chosen := form.Login(forms, l.url, request.Form); chosen != nil {
		submit(request, chosen, l.url, answer.Page.Charset)
	}
	return nil
}

// submit adds a form's own values to those of a request to a URL.
func submit(request *task.Task, f *form.Form, to task.URL, pageCharset string) {
	maps.Copy(f.Values, request.Form)
	request.Form = f.Values
	// An action's query may hold a token, as its hidden fields do.
	if action := links.WithoutSession(f.Action); action.SameOrigin(to) && action.Path() == to.Target && to.User == "" {
		request.URL = f.Action.String()
	}
	if name := cmp.Or(charset.Name(f.Charset), pageCharset); request.FormCharset == "" && name != "utf-16le" && name != "utf-16be" {
		request.FormCharset = name
	}
	if !f.Multipart {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(request.Form)) {
		for _, value := range request.Form[name] {
			request.Multipart = append(request.Multipart, task.Part{Name: name, Text: value})
		}
	}
	request.Form = nil
}

// asksAgain describes an answer to the login that is the login form once more, which is how many sites refuse a password.
func (l *login) asksAgain(answer *task.FetchResult) (sign string, _ error) {
	if len(l.request.Form) == 0 || !links.IsHTML(answer.Page) {
		return "", nil
	}
	forms, page, err := formsOf(answer)
	formPage, _ := task.ParseURL(l.formPage) // without one, it matches nothing
	// A redirect to any other page is how a site accepts it, whatever forms that page has.
	stayed := page.Path() == l.url.Path() || page.Path() == formPage.Path()
	if stayed && slices.ContainsFunc(forms, func(f *form.Form) bool { return f.AsksFor(l.request.Form) }) {
		return "the answer asks for the password again", nil
	}
	return "", err
}

func formsOf(answer *task.FetchResult) ([]*form.Form, task.URL, error) {
	page, err := task.ParseURL(answer.FinalURL)
	if err != nil {
		return nil, page, err
	}
	text, err := answer.Page.OpenText()
	if err != nil {
		return nil, page, err
	}
	defer text.Close()
	forms, err := form.Read(text, page)
	return forms, page, err
}
