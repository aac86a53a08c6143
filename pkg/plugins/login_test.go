package plugins_test

import (
	"errors"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const loginChain = `plugins: [download, login: {
  url: "https://a.example/login", form_page: "http://a.example/form", form: {user: me, pin: 0123}, logged_out: {body: Sign in}}]`

// shop lets pages through between a login and expire.
type shop struct {
	mu       sync.Mutex
	loggedIn bool
	logins   []*task.Task
	// refusal, when set, answers each login.
	refusal func(*task.Task) *task.FetchResult
}

func (s *shop) serve(t *task.Task) *task.FetchResult {
	s.mu.Lock()
	defer s.mu.Unlock()
	if strings.HasSuffix(t.URL, "/login") {
		if s.logins = append(s.logins, t); s.refusal != nil {
			return s.refusal(t)
		}
		s.loggedIn = true
	}
	if !s.loggedIn {
		return html(200, `Sign in <form><input type=hidden name=csrf value=t><input type=hidden name=user value=guest></form>`)
	}
	return withSession(html(200, "prices"))
}

func withSession(answer *task.FetchResult) *task.FetchResult {
	answer.Headers.Set("Set-Cookie", "session=1")
	return answer
}

func TestLoginRunsFirstAndAgainOnExpiry(t *testing.T) {
	s := new(shop)
	w := newWorker(t, plugins.NewRegistry(), loginChain, s.serve)
	for session := 1; session <= 10; session++ {
		var tasks sync.WaitGroup
		for range 8 {
			tasks.Go(func() {
				result, err := w.run(task.Task{Job: "j", Proxy: "http://proxy:1"})
				if retry, ok := errors.AsType[*plugins.Retry](err); ok && retry.FromStart && result.Page == nil {
					result, err = w.run(task.Task{Job: "j"})
				}
				if err != nil || string(result.Page.Body) != "prices" {
					t.Errorf("got %+v, %v", result, err)
				}
			})
		}
		if tasks.Wait(); len(s.logins) != session {
			t.Fatalf("%d logins for %d sessions", len(s.logins), session)
		}
		s.loggedIn = false
	}
	first := s.logins[0]
	if want := (task.Form{"user": {"me"}, "pin": {"0123"}, "csrf": {"t"}}); !reflect.DeepEqual(first.Form, want) ||
		first.Verb() != "POST" || first.Job != "j" || first.Proxy != "http://proxy:1" {
		t.Errorf("logged in with %+v", first)
	}
}

func TestRefusedLoginFailsTheTaskUnsent(t *testing.T) {
	for _, refusal := range []func(*task.Task) *task.FetchResult{serving(401, ""), serving(200, "Sign in")} {
		result, err := newWorker(t, plugins.NewRegistry(), loginChain, (&shop{refusal: refusal}).serve).run(task.Task{})
		if result != nil || kindOf(err) != task.KindLogin || !task.AsError(err, "").Unsent {
			t.Errorf("got %+v, %v", result, err)
		}
	}
}

func TestAWrongPasswordIsSentOnce(t *testing.T) {
	for _, answer := range []string{`<form><input name=user><input type=password name=pin>`, `{"ok": false}`} {
		s := &shop{refusal: serving(200, answer)}
		w := newWorker(t, plugins.NewRegistry(), loginChain, s.serve)
		for range 6 {
			_, err := w.run(task.Task{})
			if _, retry := errors.AsType[*plugins.Retry](err); retry || kindOf(err) != task.KindLogin {
				t.Fatalf("%s: got %v", answer, err)
			}
		}
		if len(s.logins) != 1 {
			t.Errorf("%s: %d logins", answer, len(s.logins))
		}
	}
}

func TestLoginThatNeverHoldsIsGivenUp(t *testing.T) {
	s := &shop{refusal: func(*task.Task) *task.FetchResult { return withSession(html(200, "Welcome")) }}
	w := newWorker(t, plugins.NewRegistry(), loginChain, s.serve)
	var err error
	for range 6 {
		if _, err = w.run(task.Task{}); kindOf(err) != task.KindLogin || task.AsError(err, "").Unsent {
			t.Fatalf("got %v", err)
		}
	}
	if _, retry := errors.AsType[*plugins.Retry](err); retry || len(s.logins) != 6 {
		t.Errorf("got %v after %d logins", err, len(s.logins))
	}
}

func TestTheLoginRequestIsTheFormsOwn(t *testing.T) {
	var sent *task.Task
	w := newWorker(t, plugins.NewRegistry(), strings.ReplaceAll(loginChain, "https", "http"), func(t *task.Task) *task.FetchResult {
		if t.HasPayload() {
			sent = t
			return html(200, "in")
		}
		return html(200, `<form action="/login?code=7" accept-charset=gbk><input type=submit name=do value=go>`)
	})
	if _, err := w.run(task.Task{}); err != nil {
		t.Fatal(err)
	}
	if sent.URL != "http://a.example/login?code=7" || sent.FormCharset != "gb18030" || sent.Form["do"][0] != "go" ||
		sent.Headers.Get("Origin") != "http://a.example" || sent.Headers.Get("Referer") != "http://a.example/form" {
		t.Errorf("sent %+v", sent)
	}
}

func TestOtherJobsAreNotLoggedIn(t *testing.T) {
	s := new(shop)
	_, err := newWorker(t, plugins.NewRegistry(), "credentials_for: prices, "+loginChain, s.serve).run(task.Task{Job: "other"})
	if kindOf(err) != task.KindLogin || len(s.logins) != 0 {
		t.Errorf("got %v after %d logins", err, len(s.logins))
	}
}

func TestPasswordIsNotShownToATasksProxy(t *testing.T) {
	s := new(shop)
	_, err := newWorker(t, plugins.NewRegistry(), strings.ReplaceAll(loginChain, "https", "http"), s.serve).run(task.Task{Proxy: "http://proxy:1"})
	if kindOf(err) != task.KindLogin || len(s.logins) != 0 {
		t.Errorf("got %v after %d logins", err, len(s.logins))
	}
}

func TestLoginWithJSON(t *testing.T) {
	s := new(shop)
	result, err := newWorker(t, plugins.NewRegistry(), `plugins: [login: {url: "http://a.example/login", method: put,
	  headers: {X-App: a}, json: {user: me, keep: true}, logged_out: {status: 401}}, download]`, s.serve).run(task.Task{})
	textOf(t, result, err)
	sent := s.logins[0]
	if body, _ := sent.JSON.MarshalJSON(); string(body) != `{"user":"me","keep":true}` || sent.Verb() != "PUT" || sent.Headers.Get("X-App") != "a" {
		t.Errorf("sent %s in %+v", body, sent)
	}
}
