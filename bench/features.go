//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// growth times some work at one size and at ten times that.
func growth(name, unit string, n int, work func(n int) time.Duration) {
	small, large := work(n), work(10*n)
	fmt.Printf("  %-24s %8.1f µs a %s at %d, %8.1f at %d\n", name, perPage(small, n), unit, n, perPage(large, 10*n), 10*n)
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func (b *bench) features() {
	fmt.Println("  CPU of an embedded seeder fetch, its start included:")
	b.timeOutputs()
	b.timeFetching()
	b.timeInputs()
	fmt.Println("  Elapsed, on a fleet with one worker:")
	b.timeControl()
}

func (b *bench) fetchHere(args ...string) time.Duration {
	defer os.RemoveAll(b.path("out"))
	return command(b.path("seeder"), append([]string{"fetch", "-q", "--allow-net", "loopback", "--delay", "0s", "-o", b.path("out")}, args...)...).run()
}

// lines writes a file with a line for each of n URLs of one kind, on a hundred sites.
func (b *bench) lines(name, head, format, foot, kind string, n int) string {
	var text strings.Builder
	text.WriteString(head)
	for i := range n {
		fmt.Fprintf(&text, format+"\n", fmt.Sprintf("http://127.1.0.%d:%d/%s/%d", 1+i%100, b.origin.httpPort, kind, i))
	}
	check(os.WriteFile(b.path(name), []byte(text.String()+foot), 0o600))
	return b.path(name)
}

func (b *bench) urls(kind string, n int) string { return b.lines("urls.txt", "", "%s", "", kind, n) }

func (b *bench) timeOutputs() {
	for _, format := range []string{"jsonl", "msgpack", "csv", "parquet", "files", "warc", "wacz"} {
		growth("output "+format, "real page", b.sized(1000), func(n int) time.Duration { return b.fetchHere("--format", format, b.urls("page", n)) })
	}
	for _, flag := range []string{"--extract=text", "--extract=markdown,links", "--select=title=h1"} {
		growth(flag, "real page", b.sized(200), func(n int) time.Duration { return b.fetchHere(flag, "--no-body", b.urls("page", n)) })
	}
}

func (b *bench) timeFetching() {
	settings := func(yaml string) string {
		check(os.WriteFile(b.path("sites.yaml"), []byte("defaults: {"+yaml+"}"), 0o600))
		return "--sites=" + b.path("sites.yaml")
	}
	origin := fmt.Sprint("http://127.0.0.1:", b.origin.httpPort)
	for _, f := range []struct {
		name, kind, settings string
		n                    int
	}{
		{"tiny pages", "small", "robots: ignore", 2000},
		{"with robots.txt", "small", "robots: obey", 2000},
		{"with a new cookie", "cookie", "robots: ignore", 2000},
		{"through a proxy", "small", "robots: ignore, proxy: {urls: ['" + origin + "']}", 2000},
		{"undeclared GBK", "gbk", "robots: ignore", 500},
		{"script downloader", "app", "robots: ignore, downloader: script", 10},
		{"browser downloader", "app", "robots: ignore, downloader: browser", 3},
	} {
		if _, err := exec.LookPath("chromium"); err != nil && strings.Contains(f.settings, "browser") {
			continue
		}
		growth(f.name, "page", b.sized(f.n), func(n int) time.Duration { return b.fetchHere(settings(f.settings), b.urls(f.kind, n)) })
	}
	growth("crawl, 20 links a page", "page", b.sized(2000), func(n int) time.Duration {
		return b.fetchHere("--depth", "99", "--concurrency", "8", "--max-pages", fmt.Sprint(n), origin+"/tree/0")
	})
	growth("one large body", "MB", b.sized(50), func(n int) time.Duration {
		return b.fetchHere(settings("max_size: 100GB"), "--format", "files", fmt.Sprint(origin, "/megabytes/", n))
	})
}

func (b *bench) timeInputs() {
	for _, in := range []struct{ name, head, format, foot string }{
		{"in.txt", "", "%s", ""},
		{"in.csv", "sku,url\n", "A-1,%s", ""},
		{"in.jsonl", "", `{"url":"%s","meta":{"sku":"A-1"}}`, ""},
		{"in.xml", "<urlset>\n", "<url><loc>%s</loc></url>", "</urlset>"},
	} {
		growth("--dry-run "+in.name, "task", b.sized(100_000), func(n int) time.Duration {
			return command(b.path("seeder"), "fetch", "-q", "--dry-run", b.lines(in.name, in.head, in.format, in.foot, "small", n)).run()
		})
	}
	growth("--dry-run with --select", "task", b.sized(20_000), func(n int) time.Duration {
		return command(b.path("seeder"), "fetch", "-q", "--dry-run", "--select", "price=div.item > .price", "--ignore", `\d+ views`, b.urls("small", n)).run()
	})
}

func (b *bench) timeControl() {
	ctx, f := context.Background(), b.startFleet("delay: 0s, robots: ignore")
	defer f.stop()
	f.startWorkers(1)
	// after times a command on a job whose tasks are queued and not yet due, and removes the job.
	after := func(commands ...[]string) func(int) time.Duration {
		return func(n int) time.Duration {
			f.seeder("add", "--job", job, "--not-before", "1h", b.urls("small", n)).run()
			defer f.Remove(ctx, job) //nolint:errcheck // the command may have done so
			return timed(func() {
				for _, args := range commands {
					f.seeder(append(args, "--job", job)...).runToFailures()
				}
			})
		}
	}
	growth("status", "task", b.sized(20_000), after([]string{"status"}))
	growth("cancel, to the end", "task", b.sized(20_000), after([]string{"cancel"}, []string{"status", "--wait"}))
	growth("rm", "task", b.sized(20_000), after([]string{"rm"}))
	growth("client.Fetch", "tiny page", b.sized(2000), func(n int) time.Duration {
		source := client.URLs(readURLs(b.urls("small", n))...)
		return timed(func() {
			must(f.Fetch(ctx, job, source, client.AddOptions{}, client.ReadOptions{}, func(*task.FetchResult) error { return nil }))
		})
	})
}
