package plugins_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	remoteFirst = "plugins: [remote: {name: svc, options: {n: 1}}, download]"
	remoteLast  = "plugins: [download, remote: {name: svc}]"
)

// callRemote runs a task, whose page starts with its X-Text header, and also returns the call that was made.
func callRemote(t *testing.T, chain, page, reply string) (call string, result *task.FetchResult, err error) {
	w := newWorker(t, plugins.NewRegistry(), chain, func(t *task.Task) *task.FetchResult { return html(200, t.Headers.Get("X-Text")+page) })
	w.service = func(_ context.Context, name string, request []byte) ([]byte, error) {
		call = name + " " + strings.TrimSpace(string(request))
		return []byte(reply), nil
	}
	result, err = w.run(task.Task{ID: "7"})
	return call, result, err
}

func TestRemoteCalls(t *testing.T) {
	const head, seen = `svc {"v":1,"site":"a.example","options":`, `null,"task":{"id":"7","url":"http://a.example/"},` +
		`"result":{"status":200,"headers":null,"content_type":"text/html",`
	for _, c := range []struct{ chain, page, want string }{
		{remoteFirst, "", `{"n":1},"task":{"id":"7","url":"http://a.example/"},"result":null}`},
		{remoteLast, "<p>", seen + `"text":"<p>","final_url":"http://a.example/","outcome":"ok"}}`},
		{remoteLast, strings.Repeat(`"`, 600_000), seen + `"final_url":"http://a.example/","outcome":"ok","body_omitted":true}}`},
	} {
		if call, result, err := callRemote(t, c.chain, c.page, "{}"); call != head+c.want || textOf(t, result, err) != c.page {
			t.Errorf("called %.300s", call)
		}
	}
}

func TestRemoteReplies(t *testing.T) {
	for _, c := range []struct {
		chain, reply, text string
		status             int
		outcome            task.Outcome
	}{
		{remoteFirst, `{"task": {"url": "http://a.example/", "headers": {"x-text": "signed "}}}`, "signed page", 200, task.OK},
		{remoteFirst, `{"result": {"text": "cached"}}`, "cached", 200, ""},
		{remoteLast, `{"result": {"body_base64": "aGk="}}`, "hi", 200, task.OK},
		{remoteLast, `{"result": {"status": 404, "outcome": "ok"}}`, "page", 404, ""},
	} {
		_, result, err := callRemote(t, c.chain, "page", c.reply)
		if textOf(t, result, err) != c.text || result.Status != c.status || result.Outcome != c.outcome {
			t.Errorf("%s: got %+v", c.reply, result)
		}
	}
}

var failingReplies = map[string]string{
	`{"error": {"kind": "not_allowed", "message": "no"}}`: "not_allowed: no",
	`{"error": {"message": "later"}, "retry": true}`:      "plugin: later",
	``:                           "empty",
	`{"reslut": {}}`:             "unknown field",
	`{"v": 2}`:                   "version 2",
	`{"retry": true}`:            "need an error",
	`{"task": {"url": "ftp:a"}}`: "must start with http",
	`{"result": {"status": 7}}`:  "not an HTTP status",
}

func TestRemoteFailures(t *testing.T) {
	for reply, want := range failingReplies {
		_, _, err := callRemote(t, remoteFirst, "", reply)
		if _, retry := errors.AsType[*plugins.Retry](err); err == nil || !strings.Contains(err.Error(), want) || retry != (want == "plugin: later") {
			t.Errorf("%s: got %v", reply, err)
		}
	}
}

func TestSilentRemoteIsTriedAgain(t *testing.T) {
	w := newWorker(t, plugins.NewRegistry(), "plugins: [remote: {name: svc, timeout: 1ms}, download]", nil)
	w.service = func(ctx context.Context, _ string, _ []byte) ([]byte, error) { <-ctx.Done(); return nil, ctx.Err() }
	_, err := w.run(task.Task{})
	if retry, ok := errors.AsType[*plugins.Retry](err); !ok || !retry.Cause.Unsent || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func FuzzRemoteReply(f *testing.F) {
	for reply := range failingReplies {
		f.Add(reply)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		_, result, err := callRemote(t, remoteLast, "page", reply)
		if result == nil || err != nil && strings.HasPrefix(err.Error(), "remote: panic") {
			t.Errorf("got %+v, %v", result, err)
		}
	})
}
