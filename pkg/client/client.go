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

// ErrNoRoom means that the account's limits allow no further job.
var ErrNoRoom = broker.ErrNoRoom

// Refusal is an error that trying again will not cure, as the state of a job or group does not allow the call.
type Refusal = broker.Refusal

// retryTimeout is how long a call waits for a server that is away.
const retryTimeout = 2 * time.Minute

// Client is a connection to a fleet. It is safe for concurrent use.
type Client struct {
	broker *broker.Broker
	// alone is set when NATS is in this process, so that no other seeder can be running.
	alone bool
	// opened has the jobs that this client has opened.
	opened sync.Map
	// failures and calls belong to the files of those names.
	failures failureCache
	calls    calls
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
func (c *Client) Close() {
	c.calls.close()
	c.broker.Close()
}

// Connected reports whether NATS is in reach. While it is not, calls wait for up to two minutes.
func (c *Client) Connected() bool { return c.broker.Connected() }
