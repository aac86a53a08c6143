// Under the race detector the script engine takes most of a minute for a large library.

//go:build !race

package auto_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/render/rendertest"
	"github.com/fetchpoint/fetchpoint/internal/web/render/shell"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestFrontEndsShowTheTextThatChromiumDoes(t *testing.T) {
	d := newDownloaders(t)
	for _, app := range rendertest.FrontEnds(t) {
		t.Run(app.Name, func(t *testing.T) {
			want := shell.Text(newClient(t, d.browser, app.Name).Get(app.URL).HTML)
			if !strings.Contains(want, "Kettle") {
				t.Fatalf("Chromium shows %q", want)
			}
			chosen := newClient(t, d.auto, app.Name).Get(app.URL)
			if got := shell.Text(chosen.HTML); got != want {
				t.Errorf("auto, with %s, shows\n%q, want\n%q", chosen.Downloader, got, want)
			}
			if app.Needs == "" && chosen.Downloader == fetcher.Script {
				return
			}
			alone, err := newClient(t, d.script, app.Name).Do(&task.Task{URL: app.URL})
			html, _ := alone.Page.Text()
			right := app.Needs == "" && err == nil && shell.Text(html) == want // auto found it too heavy
			if !right && (app.Needs == "" || !strings.Contains(fmt.Sprint(alone.ScriptErrors), app.Needs)) {
				t.Errorf("script gave %v, errors %q, lacks %q and\n%q, want\n%q", err, alone.ScriptErrors, alone.ScriptLacks, shell.Text(html), want)
			}
		})
	}
}
