package seeder

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// table reads CSV, by the value of each row's url.
func (u *user) table(text string) map[string]map[string]string {
	rows, byURL := must(csv.NewReader(strings.NewReader(text)).ReadAll()), map[string]map[string]string{}
	for _, row := range rows[1:] {
		cells := map[string]string{}
		for i, name := range rows[0] {
			cells[name] = row[i]
		}
		byURL[cells["url"]] = cells
	}
	return byURL
}

func TestFieldsChangeDayAfterDayInEachFormat(t *testing.T) {
	u := alone(t)
	var day, requests atomic.Int64
	web := testenv.StartWeb(t, 1, func(w http.ResponseWriter, r *http.Request) {
		price := map[string]string{"/rises": fmt.Sprint("=", day.Load()), "/tagged": "5", "/noisy": "7"}[r.URL.Path]
		if r.URL.Path == "/tagged" {
			if w.Header().Set("ETag", `"1"`); r.Header.Get("If-None-Match") != "" {
				w.WriteHeader(http.StatusNotModified)
			}
		}
		if fmt.Fprintf(w, `<html><h1>Name</h1><input value=%d>`, requests.Add(1)); price != "" {
			fmt.Fprintf(w, "<b>%s</b>", price)
		}
	})
	at := web.Origins[0]
	u.write("urls.txt", at+"/rises", at+"/tagged", at+"/noisy", at+"/none")
	u.write("sites.yaml", "defaults: {delay: 0s}")
	const fetch = "fetch --sites sites.yaml urls.txt --select price=b "
	u.says(0, fetch+"-o 0.jsonl", "price matched nothing on 1 page")
	earlier := "0.jsonl"
	for _, name := range []string{"1.parquet", "2.warc.gz", "3.msgpack", "4.csv"} {
		day.Add(1)
		u.says(0, fetch+"--since "+earlier+" -o "+name, "1 not_modified", "1 of 4 changed")
		earlier = name
	}
	rows := u.table(u.read("4.csv"))
	equal(u, "a price and its last", rows[at+"/rises"]["price"]+rows[at+"/rises"]["price_previous"], "'=4'=3")
	equal(u, "a price through 304", rows[at+"/tagged"]["price"], "5")
	equal(u, "what matched nothing", rows[at+"/none"]["unmatched"], "price")
	u.once(u.results(0, fetch+"--since 4.csv --changed"), nil)
	u.says(0, fetch+"--since 4.csv --select name=h1", "4 ok", "4 of 4 changed")
	u.says(2, fetch+"--select name=h1[", "field name", "neither CSS")
	u.says(2, fetch+"--extract html", "markdown, text and links")
}

func TestExtractedTextOfAnySize(t *testing.T) {
	u := alone(t)
	words := strings.Repeat("word ", 250_000) + "end"
	web := testenv.StartWeb(t, 1, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "<html>", map[string]string{"/long": "<p>" + words, "/deep": strings.Repeat("<div>", 10_000)}[r.URL.Path])
	})
	u.write("sites.yaml", "defaults: {extract: [text]}")
	u.says(0, "fetch --job j --data d --sites sites.yaml --no-body -o a.jsonl "+web.Origins[0]+"/long "+web.Origins[0]+"/deep", "2 ok", "1 page with extracted.error")
	equal(u, "the text is whole", strings.Contains(u.read("a.jsonl"), `"extracted":{"text":"`+words+`"}`), true)
	stdout, _ := u.run(0, "results --job j --data d --format csv")
	equal(u, "the text has a column", u.table(stdout)[web.Origins[0]+"/long"]["text"] == words, true)
}

func TestPagesAreFollowedToTheirEnd(t *testing.T) {
	u := alone(t)
	web := testenv.StartWeb(t, 1, func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.FormValue("page"))
		switch r.URL.Path {
		case "/ring":
			w.Header().Set("Link", fmt.Sprintf(`<?page=%d>; rel="next"`, (page+1)%3))
		case "/endless":
			fmt.Fprintf(w, `{"next": "/endless?page=%d"}`, page+1)
		case "/list":
			if fmt.Fprintf(w, `<html><a href="/item?page=%d">`, page); page < 2 {
				fmt.Fprintf(w, `</a><a rel=next href="?page=%d">`, page+1)
			}
		}
	})
	at := web.Origins[0]
	u.write("sites.yaml", "defaults: {delay: 20ms}")
	const fetch = "fetch --sites sites.yaml "
	u.once(u.results(0, fetch+"--next link "+at+"/ring?page=0"), []string{at + "/ring?page=0", at + "/ring?page=1", at + "/ring?page=2"})
	equal(u, "lists and their items", count(u.results(0, fetch+"--next link --depth 1 "+at+"/list?page=0"), task.OK), 6)
	u.says(0, fetch+"--next json:next --max-pages 5 "+at+"/endless", "5 results", "past --max-pages")
	u.says(0, fetch+"--next json:nxet "+at+"/endless?page=9", "nothing at nxet")
	u.says(2, fetch+"--next rel "+at, "link or json:PATH")
	equal(u, "repeats", web.Repeats(), 0)
}
