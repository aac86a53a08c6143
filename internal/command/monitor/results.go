package monitor

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// other stands for every label value that a plugin or a task made up.
const other = "other"

// Results counts the results that a worker stores.
type Results struct {
	outcomes       map[task.Outcome]prometheus.Counter
	kinds          map[task.Kind]prometheus.Counter
	bytes, retries prometheus.Counter
	seconds        prometheus.Histogram
	collectors     []prometheus.Collector
}

// NewResults makes every series at once, so that the first failure of a kind shows as an increase.
func NewResults() *Results {
	r := &Results{
		bytes:   prometheus.NewCounter(counter("body_bytes_total", "Bytes in the bodies of results, uncompressed.")),
		retries: prometheus.NewCounter(counter("retries_total", "Attempts after the first, counted when the result is stored.")),
		seconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "request_duration_seconds", Help: "Length of each result's last request.",
			Buckets: []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60},
		}),
	}
	outcomes := prometheus.NewCounterVec(counter("results_total", "Results stored, by outcome."), []string{"outcome"})
	kinds := prometheus.NewCounterVec(counter("errors_total", "Unsuccessful results, by kind of error."), []string{"kind"})
	r.outcomes, r.kinds = series(outcomes, task.Outcomes), series(kinds, task.Kinds)
	r.collectors = []prometheus.Collector{outcomes, kinds, r.bytes, r.retries, r.seconds}
	return r
}

func counter(name, help string) prometheus.CounterOpts {
	return prometheus.CounterOpts{Name: prefix + name, Help: help}
}

func series[Label ~string](vector *prometheus.CounterVec, labels []Label) map[Label]prometheus.Counter {
	counters := map[Label]prometheus.Counter{}
	for _, label := range slices.Concat(labels, []Label{other}) {
		counters[label] = vector.WithLabelValues(string(label))
	}
	return counters
}

func count[Label ~string](counters map[Label]prometheus.Counter, label Label) {
	if _, known := counters[label]; !known {
		label = other
	}
	counters[label].Inc()
}

// Count notes one stored result.
func (r *Results) Count(result *task.FetchResult) {
	count(r.outcomes, result.Outcome)
	if result.Error != nil {
		count(r.kinds, result.Error.Kind)
	}
	if result.Page != nil && result.Page.Size > 0 {
		r.bytes.Add(float64(result.Page.Size))
	}
	if result.Attempts > 1 {
		r.retries.Add(float64(result.Attempts - 1))
	}
	if result.Timing.Total > 0 {
		r.seconds.Observe(result.Timing.Total / 1000)
	}
}
