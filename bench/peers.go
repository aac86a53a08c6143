//go:build linux

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/gocolly/colly/v2"
)

const peerThreads = 100

func tunedTransport() *http.Transport {
	return &http.Transport{
		MaxIdleConns: 1024, MaxIdleConnsPerHost: peerThreads, IdleConnTimeout: 30 * time.Second,
		ForceAttemptHTTP2: true, ReadBufferSize: 16 << 10,
	}
}

func readURLs(path string) []string { return strings.Fields(string(must(os.ReadFile(path)))) }

func inThreads(count int, urls []string, fetch func(url string)) {
	queue := make(chan string, count)
	var threads sync.WaitGroup
	for range count {
		threads.Go(func() {
			for url := range queue {
				fetch(url)
			}
		})
	}
	for _, url := range urls {
		queue <- url
	}
	close(queue)
	threads.Wait()
}

// runFloor fetches and inflates each page, and keeps only their total length. Its arguments are URLS and OUTPUT.
func runFloor(args []string) {
	client := &http.Client{Transport: tunedTransport()}
	var mu sync.Mutex
	var total int64
	inThreads(peerThreads, readURLs(args[0]), func(url string) {
		response := must(client.Get(url))
		size := must(io.Copy(io.Discard, response.Body))
		check(response.Body.Close())
		mu.Lock()
		defer mu.Unlock()
		total += size
	})
	check(os.WriteFile(args[1], fmt.Append(nil, total), 0o600))
}

// jsonPage is the part of Fetchpoint's JSON line that costs anything to write.
type jsonPage struct {
	URL       string      `json:"url"`
	Status    int         `json:"status"`
	Headers   http.Header `json:"headers"`
	FetchedAt time.Time   `json:"fetched_at"`
	Text      string      `json:"text"`
}

// runColly writes all pages to one file, which is cheaper than a file each. It uses neither colly's
// queue nor its set of visited URLs. Its arguments are URLS, OUTPUT, obey or ignore, and raw or jsonl.
func runColly(args []string) {
	collector := colly.NewCollector(colly.AllowURLRevisit())
	collector.IgnoreRobotsTxt = args[2] == "ignore"
	collector.WithTransport(tunedTransport())
	collector.SetRequestTimeout(time.Minute)
	file := must(os.Create(args[1]))
	out := bufio.NewWriterSize(file, 1<<20)
	var mu sync.Mutex
	lines := sync.Pool{New: func() any { return new(bytes.Buffer) }}
	collector.OnResponse(func(r *colly.Response) {
		head, body := lines.Get().(*bytes.Buffer), r.Body
		defer lines.Put(head)
		if head.Reset(); args[3] == "jsonl" {
			encoder := json.NewEncoder(head)
			encoder.SetEscapeHTML(false)
			check(encoder.Encode(jsonPage{r.Request.URL.String(), r.StatusCode, *r.Headers, time.Now(), string(body)}))
			body = nil
		} else {
			fmt.Fprintln(head, r.Request.URL, len(body))
		}
		mu.Lock()
		defer mu.Unlock()
		must(out.Write(head.Bytes()))
		must(out.Write(body))
	})
	inThreads(peerThreads, readURLs(args[0]), func(url string) { check(collector.Visit(url)) })
	check(out.Flush())
	check(file.Close())
}
