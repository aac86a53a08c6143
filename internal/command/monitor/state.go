package monitor

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fetchpoint/fetchpoint/internal/base/version"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// state reads the worker and the fleet's schedule at each scrape.
type state struct{ Config }

// Describe sends nothing, as the fleet's gauges are absent while Redis is.
func (state) Describe(chan<- *prometheus.Desc) {}

func (s state) Collect(metrics chan<- prometheus.Metric) {
	out, stats := gauges(metrics), s.Worker.Stats()
	out.labelled("build_info", "The worker's version.", 1, "version", version.String())
	out.plain("fetches", "Requests in progress.", stats.Fetches)
	out.plain("fetch_slots", "Most requests in progress.", stats.Slots)
	out.plain("tokens", "Site tokens held, those resting through a delay included.", stats.Tokens)
	out.plain("nats_up", "1 if NATS is in reach.", bit(stats.NATS))
	out.plain("redis_up", "1 if Redis is in reach.", bit(stats.Redis))
	out.plain("leader", "1 if this worker indexes new tasks.", bit(stats.Leader))
	out.plain("draining", "1 once the worker has been told to stop.", bit(stats.Draining))
	out.plain("barred", "1 if the worker refuses work because the others use another Redis.", bit(stats.Fenced != ""))
	out.plain("memory_short", "1 while the worker takes less work to stay inside its memory limit.", bit(s.Crowded()))
	if report := s.Worker.Report(); report.Surveyed {
		out.fleet(report)
	}
}

func (out gauges) fleet(report *worker.Report) {
	tokens, tasks, due := 0, map[string]int64{other: 0}, map[string]int64{}
	for _, w := range report.Workers {
		tokens += w.Tokens
		for _, downloader := range w.Downloaders {
			tasks[downloader] = 0
		}
	}
	for _, lane := range report.Lanes {
		downloader := lane.Downloader
		if _, served := tasks[downloader]; !served {
			downloader = other
		}
		tasks[downloader] += lane.Tasks
		due[downloader] += lane.DueSites
	}
	out.plain("fleet_workers", "Live workers.", len(report.Workers))
	out.plain("fleet_tokens", "Site tokens held by all workers.", tokens)
	for downloader, count := range tasks {
		out.labelled("fleet_tasks", "Unfinished tasks. Those for a downloader that no worker has are under other.", count, "downloader", downloader)
		out.labelled("fleet_due_sites", "Sites that wait for nothing but a worker.", due[downloader], "downloader", downloader)
	}
}

type gauges chan<- prometheus.Metric

func (out gauges) plain(name, help string, value int) {
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+name, help, nil, nil), prometheus.GaugeValue, float64(value))
}

func (out gauges) labelled(name, help string, value int64, label, labelValue string) {
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+name, help, []string{label}, nil), prometheus.GaugeValue, float64(value), labelValue)
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}
