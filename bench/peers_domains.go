//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/gocolly/colly/v2"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	domainThreads   = 1000
	domainGCPercent = 400
)

// domainLine is a jsonPage that may be a failure.
type domainLine struct {
	jsonPage
	Outcome string `json:"outcome"`
	Error   struct {
		Kind task.Kind `json:"kind"`
	} `json:"error,omitzero"`
}

// runCollyOnDomains fetches each name's page over HTTPS, with robots.txt obeyed, colly's own
// timeout of 10 s, and no retry or delay. Its arguments are NAMES, OUTPUT and perhaps a name server.
func runCollyOnDomains(args []string) {
	debug.SetGCPercent(domainGCPercent)
	if len(args) > 2 {
		net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, args[2])
		}}
	}
	collector := colly.NewCollector(colly.AllowURLRevisit())
	collector.IgnoreRobotsTxt = false
	collector.WithTransport(tunedTransport())
	file := must(os.Create(args[1]))
	out := bufio.NewWriterSize(file, 1<<20)
	var mu sync.Mutex
	buffers := sync.Pool{New: func() any { return new(bytes.Buffer) }}
	write := func(line domainLine) {
		buffer := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(buffer)
		buffer.Reset()
		encoder := json.NewEncoder(buffer)
		encoder.SetEscapeHTML(false)
		check(encoder.Encode(line))
		mu.Lock()
		defer mu.Unlock()
		must(out.Write(buffer.Bytes()))
	}
	collector.OnResponse(func(r *colly.Response) {
		write(domainLine{Outcome: "ok", jsonPage: jsonPage{r.Ctx.Get("url"), r.StatusCode, *r.Headers, time.Now(), string(r.Body)}})
	})
	inThreads(domainThreads, readURLs(args[0]), func(name string) {
		url, visit := name, colly.NewContext()
		if !strings.Contains(name, "://") {
			url = "https://" + name + "/"
		}
		visit.Put("url", url) // a response knows only where the redirects ended
		if err := collector.Request("GET", url, nil, visit, nil); err != nil {
			line := domainLine{Outcome: "failed", jsonPage: jsonPage{URL: url}}
			line.Error.Kind = kindOf(err)
			write(line)
		}
	})
	check(out.Flush())
	check(file.Close())
}

func kindOf(err error) task.Kind {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return task.KindDNS
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return task.KindTLS
	}
	if cause, ok := errors.AsType[net.Error](err); ok && cause.Timeout() {
		return task.KindTimeout
	}
	if cause, ok := errors.AsType[*net.OpError](err); ok && cause.Op == "dial" {
		return task.KindConnect
	}
	return "other"
}
