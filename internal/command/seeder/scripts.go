package seeder

import (
	"fmt"

	"github.com/fetchpoint/fetchpoint/internal/web/render/shell"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Looking for empty shells means reading pages, so only so many small ones are read.
const (
	shellSample   = 200
	largestSample = 256 << 10
)

// scriptTally counts the results that have to do with JavaScript.
type scriptTally struct {
	withErrors, sampled, shells int64
}

func (t *scriptTally) add(r *task.FetchResult) {
	if len(r.ScriptErrors) > 0 {
		t.withErrors++
	}
	page := r.Page
	if t.sampled == shellSample || r.Downloader != fetcher.HTTP || r.Outcome != task.OK || !page.HasBody() ||
		page.ContentType != "text/html" || page.Size == 0 || page.Size > largestSample {
		return
	}
	if t.sampled++; shell.Is(page) {
		t.shells++
	}
}

// summary continues the line that counts the outcomes.
func (t *scriptTally) summary() (text string) {
	if t.withErrors > 0 {
		text = fmt.Sprintf("; %s with script errors", counted(t.withErrors, "page"))
	}
	if t.shells > 0 {
		text += fmt.Sprintf("; empty shells for scripts to fill: %d of %s looked at, so try --downloader auto", t.shells, counted(t.sampled, "page"))
	}
	return text
}
