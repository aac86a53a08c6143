//go:build linux

// Package domainweb is a small web of names on loopback, as a list of domains finds it: a name
// server, certificate chains, redirects, shared addresses, and a quarter of the sites dead.
// It records what clients do, for the tests and the benchmark to judge.
package domainweb

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv/nameserver"
)

// Config describes a Web.
type Config struct {
	Sites int
	Seed  uint64
	// GzippedPages are dealt out to the sites. Without any, each site's page is its name.
	GzippedPages [][]byte
}

// Web is the running servers.
type Web struct {
	Sites []*Site
	// NameServer is the address for --dns, and Roots the certificates to trust, as PEM.
	NameServer string
	Roots      []byte

	config      Config
	byName      map[string]*Site
	authorities []*authority
	// The ports are 80 and 443 if the process is isolated.
	plainPort, securePort uint16
	closers               []io.Closer
	serving               sync.WaitGroup
	leaves, firstAsked    sync.Map // by *Site
	record                record
}

// Start serves a Web. In a process that is not Isolated it takes other ports than 80 and 443,
// and then has no sites of the fate HTTPOnly.
func Start(config Config) (*Web, error) {
	w := &Web{config: config, byName: map[string]*Site{}}
	for _, s := range makeSites(config.Sites, config.Seed) {
		if s.Fate != HTTPOnly || Isolated() {
			w.Sites, w.byName[s.Name] = append(w.Sites, s), s
		}
	}
	if err := w.start(); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *Web) start() (err error) {
	if Isolated() {
		if err := raiseLoopback(); err != nil {
			return err
		}
		w.plainPort, w.securePort = 80, 443
	}
	if w.authorities, w.Roots, err = newAuthorities(); err != nil {
		return err
	}
	server := &http.Server{
		Handler: w, IdleTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{GetCertificate: w.certify, NextProtos: []string{"h2", "http/1.1"}},
	}
	w.closers = append(w.closers, server)
	if err := w.openAll(server); err != nil {
		return err
	}
	names, err := nameserver.Start("127.0.0.1:0", w.resolve)
	if err == nil {
		w.NameServer, w.closers = names.Addr.String(), append(w.closers, names)
	}
	return err
}

// openAll listens at each address, on the ports that its sites have.
func (w *Web) openAll(server *http.Server) error {
	config := server.TLSConfig.Clone()
	opened := map[netip.Addr]bool{}
	for _, s := range append([]*Site{issuerSite}, w.Sites...) {
		if opened[s.addr] || slices.Contains([]Fate{NoSuchName, BrokenName, SilentName, Refuses}, s.Fate) {
			continue
		}
		opened[s.addr] = true
		for _, port := range []*uint16{&w.plainPort, &w.securePort} {
			secure := port == &w.securePort
			if secure && s.Fate == HTTPOnly {
				continue
			}
			listener, err := listen(s.addr, port)
			if err != nil {
				return err
			}
			if s.Fate == Mute { // the kernel accepts for it
				w.closers = append(w.closers, listener)
				continue
			}
			if secure {
				listener = tls.NewListener(listener, config)
			}
			w.serving.Go(func() { _ = server.Serve(listener) }) // it ends with Close
		}
	}
	return nil
}

// listen chooses the port if it is zero.
func listen(addr netip.Addr, port *uint16) (net.Listener, error) {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(addr, *port).String())
	if err == nil {
		*port = listener.Addr().(*net.TCPAddr).AddrPort().Port()
	}
	return listener, err
}

// Close stops the servers.
func (w *Web) Close() (err error) {
	for _, closer := range w.closers {
		err = errors.Join(err, closer.Close())
	}
	w.serving.Wait()
	return err
}

// List returns a line for each site: its bare name, or a URL if the ports are not the usual ones.
func (w *Web) List() []byte {
	var list []byte
	for _, s := range w.Sites {
		line := s.Name
		if !Isolated() {
			line = w.secureURL(s.Name, "/")
		}
		list = fmt.Appendln(list, line)
	}
	return list
}

func (w *Web) secureURL(host, path string) string {
	if w.securePort != 443 {
		host = fmt.Sprint(host, ":", w.securePort)
	}
	return "https://" + host + path
}

// Site returns the site of a host, with or without www, or nil.
func (w *Web) Site(host string) *Site {
	if host == issuerSite.Name {
		return issuerSite
	}
	return w.byName[strings.TrimPrefix(host, "www.")]
}

// briefly is how long some names fail, from when they are first asked for.
const briefly = 500 * time.Millisecond

func (w *Web) resolve(q nameserver.Query) nameserver.Reply {
	s := w.Site(q.Name)
	if s == nil {
		return nameserver.NoSuchName
	}
	first, _ := w.firstAsked.LoadOrStore(s, time.Now())
	early := time.Since(first.(time.Time)) < briefly
	reply := nameserver.Reply{Addrs: []netip.Addr{s.addr}, TTL: 300}
	switch {
	case s.Fate == NoSuchName, s.Fate == BrieflyMissing && early:
		reply = nameserver.NoSuchName
	case s.Fate == BrokenName, s.Fate == BrieflyBroken && early:
		reply = nameserver.Failure
	case s.Fate == SilentName:
		reply = nameserver.Silence
	}
	reply.Delay = s.latency / 2
	return reply
}
