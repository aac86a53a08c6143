package script_test

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"

	"github.com/fetchpoint/fetchpoint/internal/web/render/rendertest"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/browser"
)

// familyCPU is the time used so far by this process and all below it, living or dead.
func familyCPU(b *testing.B) (total time.Duration) {
	family := append(rendertest.Descendants(b, os.Getpid()), &process.Process{Pid: int32(os.Getpid())})
	for _, p := range family {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid))
		if err != nil {
			continue
		}
		// Its own user and system time, then its reaped children's, in hundredths of a second.
		for _, field := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[11:15] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	return total
}

// BenchmarkCPU renders the core pages with script and with browser, both warmed up, and
// fails if script takes more than a fifth of browser's CPU. One operation is all the pages.
func BenchmarkCPU(b *testing.B) {
	// Adopting orphans keeps their time in the family.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		b.Fatal(err)
	}
	chromium, err := browser.New(browser.Config{HTTP: rendertest.HTTP(b), Tabs: 1})
	if err != nil {
		b.Skip(err)
	}
	defer chromium.Close()
	pages := rendertest.CorePages(b)

	perPage := func(d fetcher.Downloader) float64 {
		defer d.Close()
		client := rendertest.NewClient(b, d, rendertest.Done)
		var before time.Duration
		for round := range b.N + 1 {
			if round == 1 {
				before = familyCPU(b)
			}
			for _, page := range pages {
				client.Get(page.URL).Want(page.Want)
			}
		}
		return (familyCPU(b) - before).Seconds() * 1000 / float64(b.N*len(pages))
	}
	ofScript, ofBrowser := perPage(newDownloader(b)), perPage(chromium)
	b.ReportMetric(ofScript, "script-ms/page")
	b.ReportMetric(ofBrowser, "browser-ms/page")
	b.ReportMetric(ofScript/ofBrowser, "script/browser")
	if ofScript > ofBrowser/5 {
		b.Errorf("script takes %.0f ms of CPU a page, more than a fifth of browser's %.0f ms", ofScript, ofBrowser)
	}
}
