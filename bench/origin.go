//go:build linux

package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// origin serves real pages at every loopback address, each of which is a site, and judges how they are fetched.
// /page/N/anything is page N, after ?wait= milliseconds, and /manual/ has the whole corpus at its own paths.
type origin struct {
	httpPort, httpsPort int
	corpus

	mu    sync.Mutex
	delay time.Duration
	sites map[string]*siteLog
	verdict
}

type siteLog struct {
	open     int
	answered time.Time
	// busy is the least time that this site's requests and delays can take.
	busy time.Duration
}

type verdict struct {
	requests, tooSoon, open, mostOpen int
	first, last                       time.Time
	bound                             time.Duration
}

// corpus is a folder's HTML pages. numbers has their places by their paths within it.
type corpus struct {
	plain, gzipped [][]byte
	numbers        map[string]int
	files          fs.FS
}

func readCorpus(folder string) corpus {
	c := corpus{numbers: map[string]int{}, files: os.DirFS(folder)}
	err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".html") {
			page, packed := must(os.ReadFile(path)), new(bytes.Buffer)
			packer := gzip.NewWriter(packed)
			must(packer.Write(page))
			check(packer.Close())
			c.numbers[must(filepath.Rel(folder, path))] = len(c.plain)
			c.plain, c.gzipped = append(c.plain, page), append(c.gzipped, packed.Bytes())
		}
		return err
	})
	if err != nil || len(c.plain) == 0 {
		panic("no HTML pages in " + folder + ": install Debian's python3.11-doc, or give -corpus")
	}
	return c
}

func startOrigin(folder, caFile string) *origin {
	o := &origin{sites: map[string]*siteLog{}, corpus: readCorpus(folder)}
	plain, secure := listenOnLoopback(), listenOnLoopback()
	o.httpPort, o.httpsPort = plain.Addr().(*net.TCPAddr).Port, secure.Addr().(*net.TCPAddr).Port
	newServer := func() *http.Server {
		return &http.Server{Handler: o, ErrorLog: log.New(io.Discard, "", 0), IdleTimeout: 5 * time.Second}
	}
	go func() { check(newServer().Serve(plain)) }()
	server := newServer()
	server.TLSConfig = &tls.Config{GetCertificate: newAuthorities(caFile).certify}
	go func() { check(server.ServeTLS(secure, "", "")) }()
	return o
}

// listenOnLoopback takes every address of the loopback device, and no other device's.
func listenOnLoopback() net.Listener {
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) (err error) {
		check(socket.Control(func(fd uintptr) { err = syscall.BindToDevice(int(fd), "lo") }))
		return err
	}}
	return must(config.Listen(context.Background(), "tcp4", ":0"))
}

func (o *origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if serveFeature(w, r) {
		return
	}
	if file, ok := strings.CutPrefix(r.URL.Path, "/manual/"); ok && !strings.HasSuffix(file, ".html") {
		w.Header().Del("Content-Type")
		w.Header().Set("Cache-Control", "max-age=3600")
		http.ServeFileFS(w, r, o.files, file)
		return
	}
	answer := o.arrive(r.Host)
	body := []byte("User-agent: *\nDisallow: /private/\n")
	w.Header().Set("Content-Type", "text/plain")
	if n, found := o.numberOf(r.URL.Path); found {
		wait, _ := strconv.Atoi(strings.TrimPrefix(r.URL.RawQuery, "wait="))
		time.Sleep(time.Duration(wait) * time.Millisecond)
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		if body = o.plain[n%len(o.plain)]; strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			w.Header().Set("Content-Encoding", "gzip")
			body = o.gzipped[n%len(o.plain)]
		}
	}
	w.Header().Set("Content-Length", fmt.Sprint(len(body)))
	answer()
	_, _ = w.Write(body) // a client that has gone fails its own check
}

func (c *corpus) numberOf(path string) (n int, found bool) {
	if name, ok := strings.CutPrefix(path, "/manual/"); ok {
		n, found = c.numbers[name]
		return n, found
	}
	number, _, _ := strings.Cut(strings.TrimPrefix(path, "/page/"), "/")
	n, err := strconv.Atoi(number)
	return n, err == nil
}

// arrive records a request, and returns the function to call just before its answer is written.
func (o *origin) arrive(host string) (answer func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	arrived, site := time.Now(), o.sites[host]
	if site == nil {
		site = &siteLog{busy: -o.delay}
		o.sites[host] = site
	}
	if site.open > 0 || arrived.Sub(site.answered) < o.delay {
		o.tooSoon++
	}
	if o.requests++; o.requests == 1 {
		o.first = arrived
	}
	site.open, o.open, o.mostOpen = site.open+1, o.open+1, max(o.mostOpen, o.open+1)
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		site.open, o.open, site.answered = site.open-1, o.open-1, time.Now()
		site.busy += o.delay + site.answered.Sub(arrived)
		o.last, o.bound = site.answered, max(o.bound, site.busy)
	}
}

// judge forgets all requests, and from now on owes each site a delay.
func (o *origin) judge(delay time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.delay, o.sites, o.verdict = delay, map[string]*siteLog{}, verdict{}
}

func (o *origin) result() verdict {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.verdict
}

func (v verdict) span() time.Duration { return v.last.Sub(v.first) }
