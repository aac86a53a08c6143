package crawl

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/fetchpoint/fetchpoint/internal/web/charset"
	"github.com/fetchpoint/fetchpoint/internal/web/robots"
	"github.com/fetchpoint/fetchpoint/internal/web/sitemap"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	// maxSitemapNesting ends an endless chain of indexes. The protocol itself allows one level.
	maxSitemapNesting = 5
	// sitemapBatch bounds the tasks held in memory for one sitemap.
	sitemapBatch = 1024
	robotsPath   = "/robots.txt"
)

// ReadSitemap hands the tasks that a sitemap leads to, in batches, to queue, and returns its error. It fails the result
// of a broken sitemap. A site's root leads to its robots.txt, and that to its sitemaps, or else to /sitemap.xml.
func ReadSitemap(t *task.Task, result *task.FetchResult, settings *fetcher.Settings, queue func([]*task.Task) error) error {
	here, err := task.ParseURL(result.FinalURL)
	if err != nil {
		return err
	}
	r := &sitemapReader{children: newChildren(t, result), task: t, here: here, queue: queue}
	var fault error
	switch path := r.origin.Target; {
	case path == robotsPath:
		fault = r.readRobots(result)
	case result.Outcome == task.OK && result.MovedTo == "":
		fault = r.read(result, cmp.Or(t.Charset, settings.Charset, charset.Label(result.Headers.Get("Content-Type"))))
		if path == "/" && errors.Is(fault, sitemap.ErrNotSitemap) {
			fault = r.add(sitemap.Entry{URL: here.Origin() + robotsPath, Nested: true})
		}
	case path == "/":
		fault = r.add(sitemap.Entry{URL: here.Origin() + robotsPath, Nested: true})
	}
	if r.err == nil && len(r.batch) > 0 {
		r.err = queue(r.batch)
	}
	if fault != nil && r.err == nil {
		result.Fail(task.Errorf(task.KindSitemap, "%v", fault))
	}
	return r.err
}

// IsAbsentRobots reports whether a result says only that a site has no robots.txt to name its sitemaps, which nobody asked about.
func IsAbsentRobots(t *task.Task, result *task.FetchResult) bool {
	u, _ := task.ParseURL(t.URL) // it has been validated
	return t.Sitemap && t.State.Parent != "" && u.Target == robotsPath && absent(result)
}

func absent(result *task.FetchResult) bool {
	return result.Outcome == task.HTTPError && result.Status >= http.StatusBadRequest && result.Status < http.StatusInternalServerError
}

type sitemapReader struct {
	*children
	task  *task.Task
	here  task.URL
	batch []*task.Task
	// err is the first of queue.
	queue func([]*task.Task) error
	err   error
}

func (r *sitemapReader) read(result *task.FetchResult, label string) error {
	body, err := result.Page.Open()
	if err != nil {
		return err
	}
	defer body.Close()
	return sitemap.Read(body, sitemap.Source{URL: r.here, Charset: label}, r.add)
}

func (r *sitemapReader) readRobots(result *task.FetchResult) error {
	var urls []string
	if result.Outcome == task.OK {
		body, err := result.Page.Bytes()
		if err != nil {
			return err
		}
		urls = robots.Sitemaps(body)
	} else if !absent(result) {
		return nil
	}
	if urls == nil {
		urls = []string{"/sitemap.xml"}
	}
	for _, url := range urls {
		if u, err := r.here.Resolve(url); err == nil {
			url = u.String()
		}
		if err := r.add(sitemap.Entry{URL: url, Nested: true}); err != nil {
			return err
		}
	}
	return nil
}

func (r *sitemapReader) add(entry sitemap.Entry) error {
	if entry.Nested && r.task.State.Nesting >= maxSitemapNesting {
		return fmt.Errorf("sitemap indexes are nested more than %d deep", maxSitemapNesting)
	}
	child := r.entryTask(entry)
	if entry.Nested {
		child.Sitemap, child.State.Nesting = true, r.task.State.Nesting+1
	}
	r.batch = append(r.batch, child)
	if len(r.batch) == sitemapBatch {
		r.err, r.batch = r.queue(r.batch), nil
	}
	return r.err
}

// entryTask makes a rejected task of an entry that has no URL, so that it too gets a result.
func (r *sitemapReader) entryTask(entry sitemap.Entry) *task.Task {
	u, err := task.ParseURL(entry.URL)
	if err == nil {
		return r.child(u, "")
	}
	rejected := r.otherOrigin
	rejected.URL = fmt.Sprintf("%.1000s", task.WithoutCredentials(entry.URL))
	if entry.URL == "" {
		rejected.URL, err = fmt.Sprintf("%.1000s#line-%d", r.here, entry.Line), sitemap.ErrNoURL
	}
	rejected.State.Rejected = fmt.Sprintf("%s:%d: %v", r.here, entry.Line, err)
	return &rejected
}
