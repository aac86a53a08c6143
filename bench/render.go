//go:build linux

package main

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// render compares the downloaders that run scripts on the corpus's own pages, with their scripts and styles.
// A selector that only scripts can satisfy makes auto render.
// Each figure is the difference between a run of the pages and a run of one tiny page, so no engine's start counts.
func (b *bench) render() {
	paths := slices.Sorted(maps.Keys(b.origin.numbers))
	rand.New(rand.NewPCG(b.seed, 0)).Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
	for _, pages := range []struct {
		name, selector string
		paths          []string
	}{
		{"pages picked by chance", "", paths[:b.sized(30)]},
		{"a 700 KB page", ".copybutton", []string{"library/stdtypes.html"}},
		{"the search page", "ul.search li", []string{"search.html?q=list"}},
	} {
		fmt.Printf("  %-24s", pages.name)
		for _, downloader := range []string{"browser", "script", "auto"} {
			cpu := func(paths ...string) float64 {
				site := fmt.Sprintf("http://127.1.0.1:%d/", b.origin.httpPort)
				tasks := fmt.Sprintf(`{"url": "%sapp/0"}`+"\n", site)
				for _, path := range paths {
					tasks += fmt.Sprintf(`{"url": "%smanual/%s", "render": {"selector": %q}}`+"\n", site, path, pages.selector)
				}
				check(os.WriteFile(b.path("tasks.jsonl"), []byte(tasks), 0o600))
				return familyCPU(func() { b.fetchHere("--downloader", downloader, "--robots", "ignore", b.path("tasks.jsonl")) }).Seconds()
			}
			seconds := b.repeat(func() float64 { return cpu(pages.paths...) - cpu() })
			fmt.Printf("  %s %5.0f ms", downloader, 1000*seconds/float64(len(pages.paths)))
		}
		fmt.Println()
	}
}

// familyCPU returns the CPU time of all the processes that run starts, with those that outlive their parents, as Chromium's do.
func familyCPU(run func()) time.Duration {
	ended := func() time.Duration {
		var usage unix.Rusage
		check(unix.Getrusage(unix.RUSAGE_CHILDREN, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	check(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	before := ended()
	run()
	for err := error(nil); !errors.Is(err, unix.ECHILD); {
		_, err = unix.Wait4(-1, nil, 0, nil)
	}
	return ended() - before
}
