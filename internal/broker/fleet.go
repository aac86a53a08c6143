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
	// Fenced is why it takes no work although both servers answer.
	Fenced string `json:"fenced,omitempty"`
	// Fetching are its longest requests in progress. Only a Report has them.
	Fetching []Fetch `json:"fetching,omitempty"`
	// Notices say what holds this worker back.
	Notices []string `json:"notices,omitempty"`
	// A Draining worker takes no new work. Gone is set in its last announcement.
	Draining bool `json:"draining,omitempty"`
	Gone     bool `json:"gone,omitempty"`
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
	Report    func(Query) *Report
	Activity  func(Query) Activity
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
		_ = m.Respond(asJSON(h.Report(queryIn(m)))) // the asker tries again
	})
	_, polled := f.nc.Subscribe(f.subject("fleet", "activity"), func(m *nats.Msg) {
		_ = m.Respond(asJSON(h.Activity(queryIn(m)))) // the asker does without
	})
	return errors.Join(announced, woken, offered, asked, polled)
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
