// Package monitor answers for a worker over HTTP: metrics, liveness, readiness and profiles.
package monitor

import (
	"fmt"
	"net/http"
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

const prefix = "fetchpoint_"

// ReadyPath answers 200 while the worker can take work, and otherwise 503 and the reason.
const ReadyPath = "/readyz"

// Worker is what is watched.
type Worker interface {
	Stats() worker.Stats
	Report() *worker.Report
}

// Config says what to serve.
type Config struct {
	Worker  Worker
	Results *Results
	Crowded func() bool
	// Fleet is the namespace, which labels each of Fetchpoint's own series.
	Fleet    string
	Profiles bool
}

// Handler serves /metrics, /healthz, /readyz and, if asked to, /debug/pprof/.
func Handler(config Config) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	own := prometheus.WrapRegistererWith(prometheus.Labels{"fleet": config.Fleet}, registry)
	own.MustRegister(state{config})
	own.MustRegister(config.Results.collectors...)

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	// A worker waits out a server that is away, so a restart would only lose its caches.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "alive, with %d fetches in progress\n", config.Worker.Stats().Fetches)
	})
	mux.HandleFunc("GET "+ReadyPath, func(w http.ResponseWriter, _ *http.Request) {
		if why := unready(config.Worker.Stats()); why != "" {
			http.Error(w, why, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	if config.Profiles { // without pprof.Cmdline, as flags may hold passwords
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}

func unready(stats worker.Stats) string {
	switch {
	case stats.Draining:
		return "draining"
	case !stats.NATS:
		return "NATS is out of reach"
	case !stats.Redis:
		return "Redis is out of reach"
	}
	return stats.Fenced
}
