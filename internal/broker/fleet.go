package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

// Fleet is how workers talk to each other, and are asked for reports.
type Fleet struct{ *conn }

// TokenStore returns the identity of the Redis that the fleet last used, or "".
func (f Fleet) TokenStore(ctx context.Context) (string, error) {
	identity, _, err := f.bucket(fleetBucket).get(ctx, "token-store")
	return string(identity), err
}

// SetTokenStore records the identity of the Redis in use.
func (f Fleet) SetTokenStore(ctx context.Context, identity string) error {
	return f.bucket(fleetBucket).put(ctx, "token-store", []byte(identity), 0)
}

// WorkerInfo is what a worker tells the others about itself.
type WorkerInfo struct {
	ID      string    `json:"id"`
	Host    string    `json:"host"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	// TokenStore identifies its Redis, and is empty while that is out of reach.
	TokenStore  string   `json:"token_store"`
	Downloaders []string `json:"downloaders"`
	Plugins     []string `json:"plugins"`
	// Fetches are in progress, of at most Slots. Tokens counts those held, whether in use or waiting out a delay.
	Fetches int   `json:"fetches"`
	Slots   int   `json:"slots"`
	Tokens  int   `json:"tokens"`
	Results int64 `json:"results"`
	Leader  bool  `json:"leader"`
	// Notices say what holds this worker back.
	Notices []string `json:"notices,omitempty"`
	// A Draining worker takes no new work. Gone is set in its last announcement.
	Draining bool `json:"draining,omitempty"`
	Gone     bool `json:"gone,omitempty"`
}

// Report is a worker's view of the schedule.
type Report struct {
	Workers []WorkerInfo `json:"workers"`
	Lanes   []LaneReport `json:"lanes"`
	Sites   []SiteReport `json:"sites"`
	// Surveyed is false if Redis did not answer. Notices say what holds the fleet back.
	Surveyed bool     `json:"surveyed"`
	Notices  []string `json:"notices"`
}

// LaneReport counts a job's unfinished tasks of one priority and downloader.
type LaneReport struct {
	Job        string `json:"job"`
	Downloader string `json:"downloader"`
	Tasks      int64  `json:"tasks"`
	// DueSites wait for nothing but a worker.
	DueSites int64 `json:"due_sites"`
}

// SiteReport describes a site with a backlog.
type SiteReport struct {
	Site  string         `json:"site"`
	Tasks int            `json:"tasks"`
	Jobs  map[string]int `json:"jobs"`
	// Waiting says why the site goes no faster.
	Waiting string `json:"waiting"`
	// MinSeconds is the least time that its politeness allows for the backlog.
	MinSeconds float64 `json:"min_seconds"`
}

// Announce tells the other workers about this one. It may be lost.
func (f Fleet) Announce(info WorkerInfo) {
	_ = f.nc.Publish(f.subject("fleet", "workers"), asJSON(info))
}

// Wake tells idle workers that there is new work. It may be lost.
func (f Fleet) Wake() { _ = f.nc.Publish(f.subject("fleet", "wake"), nil) }

// Offer wakes one worker, picked by chance. It may be lost.
func (f Fleet) Offer() { _ = f.nc.Publish(f.subject("fleet", "offer"), nil) }

// Progressed tells those who wait for a job's end that some tasks are finished. It may be lost.
func (f Fleet) Progressed() { _ = f.nc.Publish(f.subject("fleet", "progress"), nil) }

// AwaitProgress starts to listen. The function that it returns must be called, and waits until a worker has Progressed.
func (f Fleet) AwaitProgress(ctx context.Context) func(limit time.Duration) {
	heard, err := f.nc.SubscribeSync(f.subject("fleet", "progress"))
	if err == nil {
		_ = heard.AutoUnsubscribe(1) // only saves traffic
	}
	return func(limit time.Duration) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		if _, err := heard.NextMsgWithContext(ctx); err != nil {
			_ = heard.Unsubscribe()
			<-ctx.Done()
		}
	}
}

// FleetHandlers answer the messages that workers send each other, and requests for a Report.
type FleetHandlers struct {
	Announced func(WorkerInfo)
	Woken     func()
	Report    func() *Report
}

// Join subscribes the handlers until the connection closes.
func (f Fleet) Join(h FleetHandlers) error {
	_, announced := f.nc.Subscribe(f.subject("fleet", "workers"), func(m *nats.Msg) {
		var info WorkerInfo
		if json.Unmarshal(m.Data, &info) == nil {
			h.Announced(info)
		}
	})
	_, woken := f.nc.Subscribe(f.subject("fleet", "wake"), func(*nats.Msg) { h.Woken() })
	_, offered := f.nc.QueueSubscribe(f.subject("fleet", "offer"), "workers", func(*nats.Msg) { h.Woken() })
	_, asked := f.nc.QueueSubscribe(f.subject("fleet", "report"), "workers", func(m *nats.Msg) {
		_ = m.Respond(asJSON(h.Report())) // the asker tries again
	})
	return errors.Join(announced, woken, offered, asked)
}

// Report asks any worker for its view. With no worker it is empty.
func (f Fleet) Report(ctx context.Context) (*Report, error) {
	report := new(Report)
	for range 3 { // the one asked may be frozen
		inTime, cancel := context.WithTimeout(ctx, time.Second)
		reply, err := f.nc.RequestWithContext(inTime, f.subject("fleet", "report"), nil)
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

// Call sends a request to a remote point, and waits for the reply.
func (f Fleet) Call(ctx context.Context, point string, request []byte) ([]byte, error) {
	subject := f.subject("points", point)
	reply, err := f.nc.RequestWithContext(ctx, subject, request)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return nil, fmt.Errorf("nothing listens on %s", subject)
	case err != nil:
		return nil, err
	}
	return reply.Data, nil
}
