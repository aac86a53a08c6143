package crawl

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func readSitemap(t task.Task, status int, text string, queueErr error) (result *task.FetchResult, found []*task.Task, err error) {
	settings := fetcher.DefaultSettings()
	result, t.Sitemap = &task.FetchResult{FinalURL: t.URL, Status: status, Page: task.TextPage("text/xml", text)}, true
	settings.Judge(result)
	err = ReadSitemap(&t, result, &settings, func(batch []*task.Task) error {
		found = append(found, batch...)
		return queueErr
	})
	return result, found, err
}

func TestSitemapEntriesBecomeTasks(t *testing.T) {
	text := "<urlset><url><loc>no url</loc></url>\n<url></url>"
	for i := range 2500 {
		text += fmt.Sprintf("<url><loc>/%d</loc></url>", i)
	}
	seed := task.Task{URL: home + "/map", Crawl: &task.Crawl{Depth: 1}}
	result, found, err := readSitemap(seed, 200, text+"</urlset>", nil)
	if err != nil || result.Outcome != task.OK || len(found) != 2502 {
		t.Fatalf("got %d tasks, %+v, %v", len(found), result.Error, err)
	}
	if last := found[2501]; last.URL != home+"/2499" || last.Sitemap || last.Crawl == nil || last.State.Depth != 0 {
		t.Errorf("got %+v", last)
	}
	if !strings.HasPrefix(found[0].State.Rejected, home+"/map:1: ") || found[1].State.Rejected != home+"/map:2: the entry has no URL" {
		t.Errorf("rejected with %q and %q", found[0].State.Rejected, found[1].State.Rejected)
	}
	full := errors.New("the queue is full")
	if result, _, err := readSitemap(seed, 200, text, full); !errors.Is(err, full) || result.Outcome != task.OK {
		t.Errorf("got %v and %v", err, result.Error)
	}
}

func TestWhereASitemapLeads(t *testing.T) {
	const index = "<sitemapindex><sitemap><loc>/more.xml</loc></sitemap></sitemapindex>"
	for _, c := range []struct {
		path            string
		status, nesting int
		text, want      string
	}{
		{"/map", 200, 4, index, "ok, sitemap /more.xml"},
		{"/map", 200, 5, index, "failed"},
		{"/map", 200, 0, "<html><body>Not found</body></html>", "failed"},
		{"/map", 200, 0, "<urlset><url><loc>/1</loc></url><url><loc>/cu", "failed, /1"},
		{"/", 200, 0, index, "ok, sitemap /more.xml"},
		{"/", 200, 0, "<html><a href=x>", "ok, sitemap /robots.txt"},
		{"/", 403, 0, "", "http_error, sitemap /robots.txt"},
		{"/robots.txt", 200, 0, "SITEMAP : /a.xml # new\r# Sitemap: /no\nsitemap:" + home + "/b", "ok, sitemap /a.xml, sitemap /b"},
		{"/robots.txt", 200, 0, "User-agent: *", "ok, sitemap /sitemap.xml"},
		{"/robots.txt", 404, 0, "", "http_error, sitemap /sitemap.xml"},
		{"/robots.txt", 500, 0, "", "http_error"},
	} {
		result, found, err := readSitemap(task.Task{URL: home + c.path, State: task.State{Nesting: c.nesting}}, c.status, c.text, nil)
		got := string(result.Outcome)
		for _, child := range found {
			got += map[bool]string{false: ", ", true: ", sitemap "}[child.Sitemap] + strings.TrimPrefix(child.URL, home)
		}
		if err != nil || got != c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}
