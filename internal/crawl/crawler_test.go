package crawl

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const home = "http://a.example"

// web has each page's HTML by its URL, less home. "301 URL" and "302 URL" are redirects. Any other page is empty.
type web map[string]string

func (w web) answer(url string) *task.FetchResult {
	page := w[strings.TrimPrefix(url, home)]
	r := &task.FetchResult{FinalURL: url, Status: 200, Page: task.TextPage("text/html", page)}
	var target string
	if _, err := fmt.Sscan(page, &r.Status, &target); err == nil {
		r.MovedTo = must(must(task.ParseURL(url)).Resolve(target)).String()
	}
	return r
}

// crawler does for a crawl what workers do, with two copies of the seen set that take turns.
type crawler struct {
	web      func(url string) *task.FetchResult
	settings fetcher.Settings
	// pick chooses the next of so many tasks. Without it they go in order.
	pick func(count int) int

	queue, outbox []*task.Task
	sets          [2]*frontier.Set
	log           [][]byte
	// results has the task of each, by URL.
	results  map[string][]*task.Task
	failed   []string
	revisits int
}

func (c *crawler) Add(_ string, t *task.Task) error { c.outbox = append(c.outbox, t); return nil }
func (c *crawler) Full() bool                       { return len(c.outbox) >= 3 }

func (c *crawler) run(rules task.Crawl, seeds ...task.Task) *crawler {
	c.sets, c.results = [2]*frontier.Set{frontier.NewSet(), frontier.NewSet()}, map[string][]*task.Task{}
	if c.settings.UserAgent == "" {
		c.settings = fetcher.DefaultSettings()
	}
	var noted []frontier.Seed
	for i, seed := range seeds {
		seed.Crawl, seed.State = &rules, task.State{Key: fmt.Sprint("run.", i), Frontier: "run"}
		u := must(task.ParseURL(seed.URL))
		c.queue, noted = append(c.queue, &seed), append(noted, frontier.Seed{Hash: frontier.Hash(u.String()), Site: frontier.IDOf(u.Site())})
	}
	c.log = [][]byte{frontier.SeedEntry(noted)}
	for _, set := range c.sets {
		must(0, set.Apply(1, c.log[0]))
	}
	for len(c.queue) > 0 {
		i := 0
		if c.pick != nil {
			i = c.pick(len(c.queue))
		}
		t := c.queue[i]
		c.queue = slices.Delete(c.queue, i, i+1)
		c.fetch(t)
	}
	return c
}

func (c *crawler) fetch(t *task.Task) {
	for {
		answer := c.web(must(task.ParseURL(t.NextURL())).String())
		kept, err := KeepsRedirect(t, answer, &c.settings)
		if kept {
			answer.Outcome = task.OK
		}
		c.settings.Judge(answer)
		if err == nil && (kept || answer.MovedTo == "") && c.store(must(Read(t, answer, &c.settings, Seen{KeptRedirect: kept})).Visit) {
			break
		}
		if err != nil || c.settings.Follow(t, answer) != nil {
			c.store(End(t))
			c.failed = append(c.failed, strings.TrimPrefix(t.URL, home))
			break
		}
	}
	if url := strings.TrimPrefix(task.WithoutCredentials(t.URL), home); frontier.IsRevisit(t.State.Key) {
		c.revisits++
	} else {
		c.results[url] = append(c.results[url], t)
	}
}

// store plans each batch twice, as after a lost race, and reports whether the task has ended.
func (c *crawler) store(v *frontier.Visit) bool {
	for complete := false; !complete; {
		c.sets[0], c.sets[1] = c.sets[1], c.sets[0]
		lost := c.sets[0].Begin(c)
		lost.Add(v)
		lost.Entry(0)
		lost.Undo()

		c.outbox = nil
		batch := c.sets[0].Begin(c)
		complete = batch.Add(v)
		if entry := batch.Entry(0); entry != nil {
			c.log = append(c.log, entry)
			must(0, c.sets[1].Apply(uint64(len(c.log)), entry))
		}
		batch.Keep(uint64(len(c.log)))
		c.queue, c.outbox = append(c.queue, c.outbox...), nil
	}
	return !v.Declined
}

// fetched lists the URLs with a result, once for each.
func (c *crawler) fetched() string {
	var urls []string
	for _, url := range slices.Sorted(maps.Keys(c.results)) {
		urls = append(urls, slices.Repeat([]string{url}, len(c.results[url]))...)
	}
	return strings.Join(urls, " ")
}

func (c *crawler) report() (r frontier.Report) {
	must(0, r.Add(c.log[len(c.log)-1], func(seq uint64) ([]byte, error) { return c.log[seq-1], nil }))
	return r
}

func (c *crawler) leftOut() string {
	var parts []string
	r := c.report()
	for _, t := range r.LeftOut {
		parts = append(parts, fmt.Sprint(t.Count, " ", t.Reason, " ", strings.TrimPrefix(t.Examples[0], home)))
	}
	for _, t := range r.IdleSeeds {
		parts = append(parts, "idle: "+t.Reason)
	}
	return strings.Join(parts, ", ")
}
