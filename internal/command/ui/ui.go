// Package ui serves the console: a page that draws on the HTTP API.
package ui

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/client"
)

//go:embed page
var files embed.FS

// policy allows only the page's own files, and makes the browser refuse any text as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

const (
	// freshFor bounds the load on NATS, however many pages are open.
	freshFor = time.Second
	patience = 5 * time.Second
)

// Source reads the fleet's status.
type Source func(context.Context) (*client.Status, error)

// snapshot has either Status or Error.
type snapshot struct {
	Fleet  string         `json:"fleet"`
	At     time.Time      `json:"at"`
	Status *client.Status `json:"status,omitempty"`
	Error  string         `json:"error,omitempty"`
}

// Console serves the page beside an API that asks for a token.
func Console(api http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/v1/", api)
	mux.Handle("/openapi.json", api)
	return withPage(mux, "v1/")
}

// ReadOnly serves the page with a view of the API that needs no token, and status.json.
func ReadOnly(view http.Handler, fleet string, source Source) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/view/v1/", http.StripPrefix("/view", view))
	mux.Handle("GET /status.json", &feed{source: source, last: snapshot{Fleet: fleet}})
	return withPage(mux, "view/v1/")
}

// withPage adds the page's files, and tells it where the API is.
func withPage(mux *http.ServeMux, api string) http.Handler {
	page, _ := fs.Sub(files, "page") // the name is valid
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			http.Error(w, "this address can only be read", http.StatusMethodNotAllowed)
		case r.URL.Path == "/console.json":
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(map[string]string{"api": api}) // fails only if the reader has gone
		default:
			http.FileServerFS(page).ServeHTTP(w, r)
		}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

type feed struct {
	source Source
	mu     sync.Mutex
	last   snapshot
}

func (f *feed) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	current := f.read()
	w.Header().Set("Content-Type", "application/json")
	if current.Status == nil {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(current) // fails only if the reader has gone
}

func (f *feed) read() snapshot {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.last.At) < freshFor {
		return f.last
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), patience, errors.New("NATS does not answer"))
	defer cancel()
	status, err := f.source(ctx)
	f.last = snapshot{Fleet: f.last.Fleet, At: time.Now()}
	switch {
	case err == nil:
		f.last.Status = status
	case ctx.Err() != nil:
		f.last.Error = context.Cause(ctx).Error()
	default:
		f.last.Error = err.Error()
	}
	return f.last
}
