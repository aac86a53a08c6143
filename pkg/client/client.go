// Package client seeds jobs, reads their results and controls them. It needs NATS alone.
package client

import (
	"context"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
)

// Config says how to reach NATS.
type Config = broker.Config

// Retention says when a job's results go. By default they stay until the job is removed.
type Retention = broker.Retention

// ErrNoJob means that a job does not exist.
var ErrNoJob = broker.ErrNoJob

// retryTimeout is how long a call waits for a server that is away.
const retryTimeout = 2 * time.Minute

// Client is a connection to a fleet. It is safe for concurrent use.
type Client struct {
	broker *broker.Broker
	// alone is set when NATS is in this process, so that no other seeder can be running.
	alone bool
	// opened has the jobs that this client has opened.
	opened sync.Map
}

// Connect dials NATS, and makes the fleet's streams if they are not there.
func Connect(ctx context.Context, config Config) (*Client, error) {
	b, err := broker.Connect(ctx, config, retryTimeout)
	if err != nil {
		return nil, err
	}
	return &Client{broker: b, alone: config.InProcess != nil}, nil
}

// Close drops the connection.
func (c *Client) Close() { c.broker.Close() }
