//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

type fingerprint struct {
	size int
	sum  uint32
}

func fingerprintOf(body []byte) fingerprint { return fingerprint{len(body), crc32.ChecksumIEEE(body)} }

// expectation is what each URL of a list must bring, and how often.
type expectation struct {
	pages map[string]fingerprint
	times map[string]int
	count int
	bytes int64
}

// expect learns the pages from the corpus, or from another origin by fetching each path once.
func (b *bench) expect(urls []string) *expectation {
	e := &expectation{pages: map[string]fingerprint{}, times: map[string]int{}, count: len(urls)}
	known := map[string]fingerprint{}
	for _, url := range urls {
		path := strings.SplitN(url, "/", 4)[3]
		if b.otherURLs == "" {
			path = strings.Split(path, "/")[1]
		}
		if _, ok := known[path]; !ok && b.otherURLs == "" {
			known[path] = fingerprintOf(b.origin.plain[must(strconv.Atoi(path))])
		} else if !ok {
			known[path] = fingerprintOf(download(url))
		}
		e.pages[url], e.times[url], e.bytes = known[path], e.times[url]+1, e.bytes+int64(known[path].size)
	}
	return e
}

func download(url string) []byte {
	response := must(http.Get(url))
	defer response.Body.Close()
	return must(io.ReadAll(response.Body))
}

// verify panics unless pages yields every page, whole, as often as it was asked for.
func (e *expectation) verify(who string, pages func(got func(url string, body []byte))) {
	times, count := map[string]int{}, 0
	pages(func(url string, body []byte) {
		if times[url]++; fingerprintOf(body) != e.pages[url] || times[url] > e.times[url] {
			panic(fmt.Sprintf("%s has %s wrong, or once too often", who, url))
		}
		count++
	})
	if count != e.count {
		panic(fmt.Sprintf("%s has %d of %d pages", who, count, e.count))
	}
}

func (f *fleet) pages(got func(string, []byte)) { f.pagesAs(client.ReadOptions{})(got) }

func (f *fleet) pagesAs(options client.ReadOptions) func(func(string, []byte)) {
	return func(got func(string, []byte)) {
		check(f.Read(context.Background(), job, options, func(r *task.FetchResult) error {
			body, err := r.Page.Bytes()
			got(r.URL, body)
			return err
		}))
	}
}

// pagesIn reads, and then removes, a file of JSON Lines or of raw records: a line with URL and length, then the body.
func pagesIn(path string, jsonl bool) func(func(string, []byte)) {
	return func(got func(string, []byte)) {
		file := must(os.Open(path))
		defer os.Remove(path)
		defer file.Close()
		in := bufio.NewReaderSize(file, 1<<20)
		for {
			line, err := in.ReadBytes('\n')
			if err != nil {
				return
			}
			var page jsonPage
			if jsonl {
				check(json.Unmarshal(line, &page))
				got(page.URL, []byte(page.Text))
				continue
			}
			var size int
			must(fmt.Sscan(string(line), &page.URL, &size))
			body := make([]byte, size)
			must(io.ReadFull(in, body))
			got(page.URL, body)
		}
	}
}
