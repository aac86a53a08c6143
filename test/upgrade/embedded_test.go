package upgrade

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFinishedFolderIsReadAndAddedTo(t *testing.T) {
	released, current := versions(t)
	w := startWeb(t, 2)
	site, other := w.site(), w.site()
	fetch := "fetch --data d --sites " + released.write("sites.yaml", siteSettings) + " "
	first := newLoad().addMixed(w, site, other, "first").get(other+"/large", other+"/login")
	before := released.run(3, fetch+first.write(released, "first"))
	first.check(t, before)

	after := current.run(3, "results --data d --job fetch")
	first.check(t, after)
	checkReadAlike(t, before, after)
	current.run(3, "status --data d --wait")

	w.recover()
	second := newLoad().get(other + "/members")
	second.check(t, current.run(0, fetch+second.write(current, "second")))
	w.checkRequests()
}

func TestAnInterruptedFetchIsFinished(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		signal os.Signal
		store  string
	}{{os.Interrupt, "--job j"}, {os.Kill, "--data d"}} {
		t.Run(c.signal.String(), func(t *testing.T) {
			released, current := versions(t)
			w, l := startWeb(t, 6), newLoad()
			awaitMiddle := l.addInterrupted(w)
			command := strings.Join([]string{
				"fetch", c.store, "--sites", released.write("sites.yaml", siteSettings), "-o out.jsonl", l.write(released, "tasks"),
			}, " ")
			first := released.command(command).Start(t)
			awaitMiddle()
			first.Signal(c.signal)
			first.Wait()

			w.recover()
			current.run(3, command)
			l.check(t, string(must(os.ReadFile(filepath.Join(current.dir, "out.jsonl")))))
			w.checkRequests()
		})
	}
}
