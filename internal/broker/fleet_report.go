package broker

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// Query narrows a Report.
type Query struct {
	// Job, if set, leaves the others out.
	Job string `json:"job,omitempty"`
	// Limit is how many of the worst sites to report, up to MaxReportedSites. Sites are reported in any case, if they have tasks.
	Limit int      `json:"limit,omitempty"`
	Sites []string `json:"sites,omitempty"`
}

// MaxReportedSites keeps a Report within a message.
const MaxReportedSites = 500

func queryIn(m *nats.Msg) (q Query) {
	_ = json.Unmarshal(m.Data, &q) // the first release sends none
	q.Limit = min(q.Limit, MaxReportedSites)
	return q
}

// Report is a worker's view of the schedule.
type Report struct {
	Workers []WorkerInfo `json:"workers"`
	Lanes   []LaneReport `json:"lanes"`
	// Sites has those in trouble first, and then those that will take longest.
	Sites []SiteReport `json:"sites"`
	// Surveyed is false if Redis did not answer. Notices say what holds the fleet back.
	Surveyed bool     `json:"surveyed"`
	Notices  []string `json:"notices"`
}

// LaneReport counts a job's unfinished tasks of one priority and downloader.
type LaneReport struct {
	Job        string `json:"job"`
	Downloader string `json:"downloader"`
	Tasks      int64  `json:"tasks"`
	// DueSites, of all its Sites, wait for nothing but a worker.
	Sites    int64 `json:"sites"`
	DueSites int64 `json:"due_sites"`
	// DueIn is the seconds until the last of the job's tasks is due.
	DueIn float64 `json:"due_in,omitempty"`
	// SilentFor is the seconds until the job's hosts that have yet to answer are given up, if there are several.
	SilentFor float64 `json:"silent_for,omitempty"`
}

// SiteReport describes a site with a backlog.
type SiteReport struct {
	Site  string         `json:"site"`
	Tasks int            `json:"tasks"`
	Jobs  map[string]int `json:"jobs"`
	// Waiting says why the site goes no faster. Troubled is set if it is unreachable, or refuses or fails requests.
	Waiting  string `json:"waiting"`
	Troubled bool   `json:"troubled"`
	// MinSeconds is the least time that its pauses, delay and answers allow for the backlog.
	MinSeconds float64 `json:"min_seconds"`
	// Rate is answers a second, and ResponseSeconds how long one takes, over the last minute. That is zero if there was none.
	Rate            float64 `json:"rate"`
	ResponseSeconds float64 `json:"response_seconds"`
	// Done counts the site's stored results. It is known only for one job.
	Done *int64 `json:"done,omitempty"`
}

// Activity is what one worker is doing.
type Activity struct {
	Worker   string         `json:"worker"`
	Fetching []Fetch        `json:"fetching"`
	Sites    []SiteActivity `json:"sites"`
	// SilentFor has the figure of a LaneReport for each job.
	SilentFor map[string]float64 `json:"silent_for,omitempty"`
}

// Fetch is a request that has been in progress for some seconds.
type Fetch struct {
	Job     string  `json:"job"`
	Site    string  `json:"site"`
	URL     string  `json:"url"`
	Seconds float64 `json:"seconds"`
}

// SiteActivity counts a site's recent answers, the seconds that they took in all, and how many come in a second.
type SiteActivity struct {
	Site    string  `json:"site"`
	Answers int     `json:"answers"`
	Seconds float64 `json:"seconds"`
	Rate    float64 `json:"rate"`
}

// Report asks any worker for its view. With no worker it is empty.
func (f Fleet) Report(ctx context.Context, query Query) (*Report, error) {
	report := new(Report)
	for range 3 { // the one asked may be frozen
		inTime, cancel := context.WithTimeout(ctx, time.Second)
		reply, err := f.nc.RequestWithContext(inTime, f.subject("fleet", "report"), asJSON(query))
		cancel()
		switch {
		case err == nil:
			return report, json.Unmarshal(reply.Data, report)
		case errors.Is(err, nats.ErrNoResponders), ctx.Err() != nil:
			return report, ctx.Err()
		}
	}
	report.Notices = []string{"the workers do not answer"}
	return report, nil
}

// Activities asks all workers, and returns once so many have answered, or ctx has ended.
func (f Fleet) Activities(ctx context.Context, query Query, workers int) (all []Activity) {
	answers, err := f.nc.SubscribeSync(f.nc.NewInbox())
	if err != nil {
		return nil
	}
	defer answers.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	err = f.nc.PublishRequest(f.subject("fleet", "activity"), answers.Subject, asJSON(query))
	for len(all) < workers && err == nil {
		var m *nats.Msg
		var one Activity
		if m, err = answers.NextMsgWithContext(ctx); err == nil && json.Unmarshal(m.Data, &one) == nil {
			all = append(all, one)
		}
	}
	return all
}
