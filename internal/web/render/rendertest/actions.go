package rendertest

import (
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Actions runs the tests that every real browser must pass.
func Actions(t *testing.T, d fetcher.Downloader) {
	site := NewSite(t)
	site.Serve("/more.txt", "")
	site.Serve("/search", `<form action="/search"><input name="q"></form><div id="list"></div><button id="more">More</button>
		<div id="feed" style="height: 100px; overflow: auto"><p style="height: 300px"></div><script>
		let clicks = 0, scrolls = 0;
		more.onclick = async () => {
			more.disabled = true;
			await fetch('/more.txt');
			setTimeout(() => {
				list.append('c' + ++clicks);
				more.disabled = clicks == 3;
			}, 200);
		};
		feed.onscroll = () => scrolls < 2 && feed.insertAdjacentHTML('beforeend', '<p style="height: 300px">s' + ++scrolls);
		setTimeout(() => document.body.insertAdjacentHTML('beforeend', '<h1>' + location.search), 100)</script>`)
	run := func(t *testing.T, actions ...task.Action) Rendered {
		return NewClient(t, d, "").Run(&task.Task{URL: site.URL + "/search", Render: &task.Render{Actions: actions}})
	}

	t.Run("every kind, across a navigation", func(t *testing.T) {
		got := run(t, task.Action{Click: "#no-banner", Optional: true}, task.Action{Type: "red shoes\n", Into: "input"},
			task.Action{Wait: "h1"}, task.Action{Click: "#more", UntilGone: true}, task.Action{Scroll: "#feed"})
		got.Want("<h1>?q=red+shoes", `"list">c1c2c3<`, ">s2<").WantErrors()
		if len(got.Redirects) != 1 {
			t.Errorf("went by %+v", got.Redirects)
		}
	})
	t.Run("max", func(t *testing.T) {
		run(t, task.Action{Click: "#more", UntilGone: true, Max: 1}).Want(`"list">c1<`).WantErrors("action 1 stopped at its max of 1")
	})
	t.Run("absent element", func(t *testing.T) {
		client := NewClient(t, d, "")
		client.Settings.Render.Timeout, client.Settings.Render.Actions = 5*time.Second, []task.Action{{Click: "#absent"}}
		client.WantFailure(site.URL+"/search", task.KindTimeout, "within 5s")
	})
}
