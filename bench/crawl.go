//go:build linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/gocolly/colly/v2"
)

// crawl has each client find the corpus's pages on many sites, from their front pages.
func (b *bench) crawl() {
	var seeds []string
	for site := range b.sized(20) {
		seeds = append(seeds, fmt.Sprintf("http://127.1.0.%d:%d/manual/index.html", 1+site, b.origin.httpPort))
	}
	urls := b.path("urls.txt")
	check(os.WriteFile(urls, []byte(strings.Join(seeds, "\n")), 0o600))
	found := new(expectation)
	// perCrawled checks each page against the corpus, and that every run finds as many.
	perCrawled := func(who string, cpu float64, pages func(func(string, []byte))) float64 {
		seen, size := map[string]bool{}, 0
		pages(func(url string, body []byte) {
			if n, known := b.origin.numberOf("/" + strings.SplitN(url, "/", 4)[3]); known {
				if seen[url] || fingerprintOf(body) != fingerprintOf(b.origin.plain[n]) {
					panic(fmt.Sprintf("%s has %s wrong, or twice", who, url))
				}
				seen[url], size = true, size+len(body)
			}
		})
		if found.count != 0 && found.count != len(seen) {
			panic(fmt.Sprintf("%s has found %d pages, and another run %d", who, len(seen), found.count))
		}
		found.count, found.bytes = len(seen), int64(size)
		return cpu / float64(len(seen))
	}
	var parts cost
	b.compare(found, []contender{{"Fetchpoint", func() float64 {
		f := b.startFleet("delay: 0s, robots: ignore")
		defer f.stop()
		f.startWorkers(1)
		parts = f.fetch(urls, "--depth", "99", "--max-pages", "10000000")
		return perCrawled("Fetchpoint", perPage(parts.total(), 1), f.pages)
	}}, {"colly", func() float64 {
		peer := role("colly-crawl", urls, b.path("out"))
		peer.Env = append(peer.Env, relaxedCollector)
		return perCrawled("colly", perPage(peer.run(), 1), pagesIn(b.path("out"), false))
	}}})
	fmt.Printf("  Fetchpoint's last run: %s\n", parts.perTask(found.count))
}

// runCollyCrawl follows each page's links within its site, and spares colly those that it has been given
// before on that page. Its arguments are SEEDS and OUTPUT.
func runCollyCrawl(args []string) {
	collector := colly.NewCollector(colly.Async(), colly.AllowURLRevisit())
	collector.WithTransport(tunedTransport())
	check(collector.Limit(&colly.LimitRule{DomainGlob: "*", Parallelism: peerThreads}))
	collector.MaxBodySize = 0
	file := must(os.Create(args[1]))
	out := bufio.NewWriterSize(file, 1<<20)
	var mu sync.Mutex
	collector.OnResponse(func(r *colly.Response) {
		mu.Lock()
		defer mu.Unlock()
		must(fmt.Fprintln(out, r.Request.URL, len(r.Body)))
		must(out.Write(r.Body))
	})
	var visited sync.Map // colly's own set lets two threads visit one URL
	visit := func(url string) {
		if _, known := visited.LoadOrStore(url, true); !known {
			check(collector.Visit(url))
		}
	}
	collector.OnHTML("html", func(page *colly.HTMLElement) {
		site, given := page.Request.URL.Scheme+"://"+page.Request.URL.Host+"/", map[string]bool{"": true}
		for _, link := range page.DOM.Find("a[href]").EachIter() {
			if ref, _, _ := strings.Cut(link.AttrOr("href", ""), "#"); !given[ref] {
				given[ref] = true
				if url := page.Request.AbsoluteURL(ref); strings.HasPrefix(url, site) {
					visit(url)
				}
			}
		}
	})
	for _, seed := range readURLs(args[0]) {
		visit(seed)
	}
	collector.Wait()
	check(out.Flush())
	check(file.Close())
}
