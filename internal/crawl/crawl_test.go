package crawl

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func linksTo(urls ...string) (page string) {
	for _, url := range urls {
		page += `<a href="` + url + `">`
	}
	return page
}

func TestWhatACrawlFetchesAndLeavesOut(t *testing.T) {
	const www, sub, other = "http://www.a.example", "http://x.a.example", "http://b.example"
	hosts := web{"/": linksTo(www+"/1", sub+"/2", other+"/3"), www + "/1": linksTo(home + "/4"), sub + "/2": linksTo("http://y.a.example/5")}
	for name, c := range map[string]struct {
		rules                    task.Crawl
		seed                     string
		web                      web
		fetched, leftOut, failed string
	}{
		"www":        {rules: task.Crawl{Depth: 2}, web: hosts, fetched: "/ /4 " + www + "/1", leftOut: "2 scope " + sub + "/2"},
		"subdomains": {rules: task.Crawl{Depth: 2, Subdomains: true}, web: hosts, fetched: "/ /4 " + www + "/1 " + sub + "/2 http://y.a.example/5", leftOut: "1 scope " + other + "/3"},
		"any site":   {rules: task.Crawl{Depth: 1, AnySite: true}, web: hosts, fetched: "/ " + other + "/3 " + www + "/1 " + sub + "/2", leftOut: "2 depth /4"},
		"no parent": {
			rules: task.Crawl{Depth: 9, NoParent: true, Assets: true}, seed: "/docs",
			web:     web{"/docs": "301 /docs/", "/docs/": linksTo("a/1", "/up", "/docs2") + "<img src=/i>", "/docs/a/1": linksTo("../2"), "/i": linksTo("/docs/no")},
			fetched: "/docs /docs/ /docs/2 /docs/a/1 /i", leftOut: "2 scope /up",
		},
		"patterns": {
			rules: task.Crawl{Depth: 1, Assets: true, Include: []string{"(?i)DOCS"}, Exclude: []string{"no"}},
			web:   web{"/": linksTo("/docs", "/blog", "/docs/no", "/docs/r") + "<img src=/i><img src=/no>", "/docs/r": "302 /not"}, fetched: "/ /docs /docs/r /i", leftOut: "4 pattern /blog",
		},
		"nofollow":         {rules: task.Crawl{Depth: 1}, web: web{"/": "<meta name=robots content=nofollow>" + linksTo("/", "/1")}, fetched: "/", leftOut: "1 nofollow /1, idle: nofollow"},
		"nofollow ignored": {rules: task.Crawl{Depth: 1, IgnoreNofollow: true}, web: web{"/": "<a rel=nofollow href=/1>"}, fetched: "/ /1"},
		"followed later":   {rules: task.Crawl{Depth: 2}, web: web{"/": "<a rel=nofollow href=/2><a href=/1>", "/1": linksTo("/2")}, fetched: "/ /1 /2"},
		"no links":         {rules: task.Crawl{Depth: 1}, fetched: "/", leftOut: "idle: no_links"},
		"assets alone":     {rules: task.Crawl{Assets: true}, web: web{"/": "<a href=/1><iframe src=/f>", "/f": "<a href=/2><img src=/i>"}, fetched: "/ /f /i"},
		"an asset that is a page too": {
			rules: task.Crawl{Depth: 3, Assets: true}, web: web{"/": "<object data=/o></object><a href=/1>", "/1": linksTo("/o"), "/o": linksTo("/2")}, fetched: "/ /1 /2 /o",
		},
		"a frame from elsewhere": {
			rules: task.Crawl{Depth: 3, Assets: true}, web: web{"/": "<a href=/1><iframe src=" + other + "/f>", other + "/f": "<a href=no><img src=i>"},
			fetched: "/ /1 " + other + "/f " + other + "/i",
		},
		"an asset moves": {rules: task.Crawl{Assets: true}, web: web{"/": "<img src=/i.png>", "/i.png": "301 " + other + "/9f"}, fetched: "/ /i.png " + other + "/9f"},
		"a seed moves": {
			rules: task.Crawl{Depth: 1}, web: web{"/": "301 " + sub, sub + "/": "302 " + other, other + "/": linksTo("/1")}, fetched: "/ " + other + "/1 " + sub + "/",
		},
		"a seed refreshes": {
			rules: task.Crawl{Depth: 1}, web: web{"/": `<meta http-equiv=refresh content="3;url=` + other + `">`, other + "/": linksTo("/1")}, fetched: "/ " + other + "/ " + other + "/1",
		},
		"a page moves away": {
			rules: task.Crawl{Depth: 9}, web: web{"/": linksTo("/1", "/2"), "/1": "301 " + other, "/2": "302 " + other, other + "/": linksTo("/no")},
			fetched: "/ /1 /2 " + other + "/", leftOut: "1 scope " + other + "/no",
		},
		"a shared target": {rules: task.Crawl{Depth: 1}, web: web{"/": linksTo("/1", "/2", "/3"), "/1": "301 /3", "/2": "301 /3"}, fetched: "/ /1 /2 /3"},
		"loops": {
			rules: task.Crawl{Depth: 1}, web: web{"/": linksTo("/1", "/2", "/3", "/5"), "/1": "301 /2", "/2": "301 /1", "/3": "302 /4", "/4": "302 /3", "/5": "301 /5"},
			fetched: "/ /1 /2 /3 /5", failed: "/2 /3 /5",
		},
		"a budget for each site": {
			rules: task.Crawl{Depth: 1, AnySite: true, MaxPagesPerSite: 2}, web: web{"/": linksTo("/1", "/2", other+"/1")}, fetched: "/ /1 " + other + "/1", leftOut: "1 site_budget /2",
		},
	} {
		got := (&crawler{web: c.web.answer}).run(c.rules, task.Task{URL: home + cmp.Or(c.seed, "/")})
		if failed := strings.Join(got.failed, " "); got.fetched() != c.fetched || got.leftOut() != c.leftOut || failed != c.failed {
			t.Errorf("%s:\nfetched  %s\nleft out %s\nfailed   %s", name, got.fetched(), got.leftOut(), failed)
		}
	}
}

func TestOnlyALoggedInCrawlAvoidsTheLogout(t *testing.T) {
	site := web{"/": linksTo("/accounts/logout/", "/doku.php?do=logout&t=1", "/logout-tips") + "<a href=/bye>Sign out</a>"}
	if got := (&crawler{web: site.answer}).run(task.Crawl{Depth: 1}, task.Task{URL: home}); len(got.results) != 5 {
		t.Errorf("without a session: %s", got.fetched())
	}
	got := (&crawler{web: site.answer}).run(task.Crawl{Depth: 1}, task.Task{URL: home + "/", Cookies: map[string]string{"id": "1"}})
	if got.fetched() != "/ /logout-tips" || got.leftOut() != "3 logout /accounts/logout/" {
		t.Errorf("with one: %s; %s", got.fetched(), got.leftOut())
	}
}

func TestWhatChildrenInherit(t *testing.T) {
	c := &crawler{web: web{"/?q": `<a href=/1><img src=//www.a.example/2>`}.answer, settings: fetcher.DefaultSettings()}
	c.settings.Downloader = fetcher.Browser
	rules := task.Crawl{Depth: 9, Assets: true}
	c.run(rules, task.Task{
		ID: "seed", URL: "http://u:p@a.example/?q", Priority: 3,
		Headers: task.Header{"accept": {"a"}, "Content-Type": {"t"}, "referer": {"r"}}, Cookies: map[string]string{"id": "1"},
	})
	for url, want := range map[string]task.Task{
		"/1": {
			URL: home + "/1", Crawl: &rules, Cookies: map[string]string{"id": "1"},
			Headers: task.Header{"Accept": {"a"}, "Authorization": {"Basic dTpw"}, "Referer": {home + "/?q"}},
		},
		"http://www.a.example/2": {
			URL: "http://www.a.example/2", Crawl: &task.Crawl{Assets: true}, Downloader: "http", Headers: task.Header{"Accept": {"a"}, "Referer": {home + "/"}},
		},
	} {
		got := c.results[url][0]
		want.Priority, want.State = 3, task.State{Key: got.State.Key, Frontier: "run", Depth: 1, Parent: home + "/?q"}
		if !reflect.DeepEqual(*got, want) {
			t.Errorf("got %+v", got)
		}
	}
}

func anyOrder(t *rapid.T) func(int) int {
	return func(count int) int { return rapid.IntRange(0, count-1).Draw(t, "next") }
}

func TestEveryPageWithinTheDepthHasOneResultInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const pages = 14
		graph := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, pages-1), 1, 3), pages, pages).Draw(t, "links")
		site, limit := web{}, rapid.IntRange(1, 6).Draw(t, "depth")
		for from, targets := range graph {
			for _, to := range targets {
				site[fmt.Sprint("/", from)] += linksTo(fmt.Sprint("/", to))
			}
		}
		depths, beyond := map[int]int{0: 0}, 0
		for queue := []int{0}; len(queue) > 0; queue = queue[1:] {
			for _, to := range graph[queue[0]] {
				if _, seen := depths[to]; !seen {
					depths[to], queue = depths[queue[0]]+1, append(queue, to)
				}
			}
		}
		c := (&crawler{web: site.answer, pick: anyOrder(t)}).run(task.Crawl{Depth: limit}, task.Task{URL: home + "/0"})
		for page, depth := range depths {
			if results := len(c.results[fmt.Sprint("/", page)]); results > 1 || (results == 1) != (depth <= limit) {
				t.Fatalf("page %d at depth %d has %d results", page, depth, results)
			}
			if depth == limit+1 {
				beyond++
			}
		}
		if beyond > 0 && !strings.HasPrefix(fmt.Sprint(c.report().LeftOut), fmt.Sprint("[{depth ", beyond, " ")) || beyond == 0 && c.report().LeftOut != nil {
			t.Fatalf("%d pages are just too deep, and the report has %v", beyond, c.report().LeftOut)
		}
	})
}

func TestNoPageIsFetchedAgainWhileDepthCutsNothing(t *testing.T) {
	site := web{"/": linksTo("/slow", "/1"), "/1": linksTo("/2"), "/2": linksTo("/hub"), "/slow": linksTo("/hub"), "/hub": linksTo("/leaf")}
	for depth, revisits := range map[int]int{9: 0, 3: 1} {
		c := (&crawler{web: site.answer, pick: func(count int) int { return count - 1 }}).run(task.Crawl{Depth: depth}, task.Task{URL: home + "/"})
		if c.revisits != revisits || len(c.results) != 6 {
			t.Errorf("depth %d: %d revisits for %s", depth, c.revisits, c.fetched())
		}
	}
}

func TestSitesShareTheBudgetFairlyAndUseAllOfIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(rapid.SampledFrom([]int{1, 3, 12, 1000}), 1, 5).Draw(t, "sizes")
		budget, fanOut := rapid.IntRange(len(sizes), 60).Draw(t, "budget"), rapid.SampledFrom([]int{1, 2, 20}).Draw(t, "links a page")
		var seeds []task.Task
		all := 0
		for site, size := range sizes {
			seeds, all = append(seeds, task.Task{URL: fmt.Sprintf("http://s%d.example/0", site)}), all+size
		}
		c := &crawler{pick: anyOrder(t), web: func(url string) *task.FetchResult {
			var site, page int
			must(fmt.Sscanf(url, "http://s%d.example/%d", &site, &page))
			html := ""
			for to := page*fanOut + 1; to <= page*fanOut+fanOut && to < sizes[site]; to++ {
				html += linksTo(fmt.Sprint("/", to))
			}
			return web{url: html}.answer(url)
		}}
		c.run(task.Crawl{Depth: 1000, MaxPages: budget}, seeds...)
		for site, size := range sizes {
			if got := strings.Count(c.fetched(), fmt.Sprint("//s", site)); got < min(size, budget/len(sizes)) {
				t.Fatalf("site %d got %d of its %d pages", site, got, size)
			}
		}
		if len(c.results) != min(all, budget) || strings.Contains(c.leftOut(), "budget") != (all > budget) {
			t.Fatalf("%d of %d pages were fetched; left out: %s", len(c.results), all, c.leftOut())
		}
	})
}

func TestACutAtTheDefaultBudgetIsMarked(t *testing.T) {
	seeds := make([]frontier.Seed, task.DefaultMaxPages)
	for i := range seeds {
		seeds[i] = frontier.Seed{Hash: uint64(i), Site: 1}
	}
	entry := frontier.SeedEntry(seeds)
	for budget, want := range map[int]bool{0: true, 5: false} {
		seed, settings := &task.Task{URL: home, Crawl: &task.Crawl{Depth: 1, MaxPages: budget}}, fetcher.DefaultSettings()
		answer := web{"/": "<a href=/1>"}.answer(home + "/")
		answer.Outcome = task.OK
		set := frontier.NewSet()
		must(0, set.Apply(1, entry))
		batch := set.Begin(new(crawler))
		batch.Add(must(Read(seed, answer, &settings, Seen{})).Visit)
		if got := (&crawler{log: [][]byte{batch.Entry(0)}}).report(); got.CutByDefault != want || got.LeftOut[0].Reason != "budget" {
			t.Errorf("with a budget of %d: %+v", budget, got)
		}
	}
}
