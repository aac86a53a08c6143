package webdriver

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/web/render"
	"github.com/fetchpoint/fetchpoint/internal/web/render/proxy"
)

const (
	quitTimeout = 15 * time.Second
	// scriptMillis is short because quitting waits behind a script that a busy page holds up.
	scriptMillis = 3000
)

// session is a new browser, good for one page: the protocol has no way to wipe a used one.
type session struct {
	grid  *grid
	path  string
	proxy *proxy.Proxy
}

func (g *grid) startSession(ctx context.Context, slot int) (render.Engine, error) {
	gate, err := proxy.Listen(net.JoinHostPort(g.listen.host, strconv.Itoa(g.listen.portFor(slot, 0))))
	if err != nil {
		return nil, err
	}
	gate.WatchNavigations = true

	var params newSessionParams
	wanted := &params.Capabilities.AlwaysMatch
	*wanted = capabilities{
		BrowserName: "chrome", AcceptInsecureCerts: true, PageLoadStrategy: "none", UnhandledPromptBehavior: "dismiss",
		Timeouts: map[string]int{"script": scriptMillis}, Logging: map[string]string{"browser": "SEVERE"},
	}
	wanted.Chrome.Args = proxy.ChromiumFlags(g.advertise.host)
	if g.local && os.Geteuid() == 0 {
		wanted.Chrome.Args = append(wanted.Chrome.Args, "--no-sandbox")
	}
	wanted.Chrome.ExcludeSwitches = []string{"disable-popup-blocking"}
	const blockAllDownloads = 3
	prefs := &wanted.Chrome.Prefs
	prefs.DownloadRestrictions = blockAllDownloads
	prefs.Proxy.Mode, prefs.Proxy.Server, prefs.Proxy.Bypass = "fixed_servers", gate.URL(g.advertise.portFor(slot, gate.Addr().Port)), proxy.Bypass

	// Hanging up would leave a session that nobody knows of, so only the deadline ends this call.
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	created, err := call[struct{ SessionID string }](ctx, g, http.MethodPost, "session", params)
	if err == nil && created.SessionID == "" {
		err = errors.New("the WebDriver endpoint named no session")
	}
	if err != nil {
		gate.Close()
		return nil, err
	}
	return &session{grid: g, path: "session/" + url.PathEscape(created.SessionID), proxy: gate}, nil
}

func (s *session) Usable() bool { return false }

func (s *session) Close() {
	s.proxy.Close()
	ctx, cancel := context.WithTimeout(context.Background(), quitTimeout)
	defer cancel()
	_, _ = call[none](ctx, s.grid, http.MethodDelete, s.path, none{}) // if this fails, the endpoint must clear the session itself
}

func (s *session) Render(ctx context.Context, v *render.Visit) (snapshot render.Snapshot, err error) {
	entry, err := s.proxy.Show(ctx, v)
	if err != nil {
		return snapshot, err
	}
	if _, err := call[none](ctx, s.grid, http.MethodPost, s.path+"/url", navigateParams{URL: entry}); err != nil {
		return snapshot, err
	}
	if snapshot, err = v.Await(ctx, render.Browser{Evaluate: s.evaluate}); err != nil {
		return snapshot, err
	}
	if v.Settings.Render.Screenshot && !v.Moved() {
		if snapshot.Screenshot, err = call[[]byte](ctx, s.grid, http.MethodGet, s.path+"/screenshot", none{}); err != nil {
			return snapshot, err
		}
	}
	s.reportErrors(ctx, v)
	return snapshot, s.keepCookies(ctx)
}

func (s *session) evaluate(ctx context.Context, body string) (render.Probe, error) {
	shown := s.proxy.Shown()
	seen, err := call[render.Probe](ctx, s.grid, http.MethodPost, s.path+"/execute/sync", executeParams{Script: body, Args: []none{}})
	failure, _ := errors.AsType[*commandError](err)
	switch {
	case failure != nil && strings.HasSuffix(failure.Code, "timeout"):
		return s.evaluate(ctx, body)
	case err != nil || shown:
		return seen, err
	case seen.Problem != "" && !s.proxy.Shown():
		return seen, errors.New("the WebDriver browser did not get the page from our proxy: check the address that it advertises")
	}
	return render.Probe{}, nil // this was still the page that the browser starts with
}

// reportErrors reads the browser's log, if the endpoint offers that extension of the protocol.
func (s *session) reportErrors(ctx context.Context, v *render.Visit) {
	entries, _ := call[[]logEntry](ctx, s.grid, http.MethodPost, s.path+"/se/log", logParams{Type: "browser"})
	for _, entry := range entries {
		if entry.Source == "javascript" {
			v.Report("%s", entry.Message)
		}
	}
}

func (s *session) keepCookies(ctx context.Context) error {
	found, err := call[[]cookie](ctx, s.grid, http.MethodGet, s.path+"/cookie", none{})
	if err != nil {
		return err
	}
	var held []proxy.Cookie
	for _, c := range found {
		held = append(held, proxy.Cookie{
			Name: c.Name, Value: c.Value, Path: c.Path, Domain: c.Domain, Secure: c.Secure, HTTPOnly: c.HTTPOnly, Expires: c.Expiry,
		})
	}
	return s.proxy.KeepCookies(ctx, held)
}
