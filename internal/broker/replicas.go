package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// clusterReplicas is the default on a cluster: the fewest copies that work on without one node.
const clusterReplicas = 3

func (c *conn) replicas() int { return int(c.copies.Load()) }

// createReplicated makes the shared streams with the copies that were asked for, or else with the default.
func (c *conn) createReplicated(ctx context.Context, asked int) (jetstream.Stream, error) {
	copies := max(asked, 1)
	if asked == 0 && c.nc.ConnectedClusterName() != "" {
		copies = clusterReplicas
	}
	c.copies.Store(int64(copies))
	stream, err := c.createShared(ctx)
	switch {
	case hasCode(err, codeNotClustered) && asked == 0: // a leaf node has a cluster name too
		return c.createReplicated(ctx, 1)
	case hasCode(err, codeNotClustered, codeNoTier):
		return nil, fmt.Errorf("this NATS cannot keep %d copies of a stream (%s): give another number with --replicas", copies, err.Error())
	}
	return stream, err
}

// settleReplicas compares the copies that a fleet has with those that were asked for, and adds any that are missing.
func (c *conn) settleReplicas(ctx context.Context, tasks *jetstream.StreamInfo, asked int) error {
	has := tasks.Config.Replicas
	c.copies.Store(int64(has))
	switch {
	case asked > has:
		c.log.Info("making more copies of the fleet's streams", "from", has, "to", asked)
		c.copies.Store(int64(asked))
		return c.raiseReplicas(ctx, asked)
	case asked != 0 && asked < has:
		c.log.Warn("--replicas is ignored, as it never takes copies away", "copies", has)
	}
	return nil
}

// warnOfOneCopy leaves out a leaf node, which takes its own name for its cluster's.
func (c *conn) warnOfOneCopy() {
	if cluster := c.nc.ConnectedClusterName(); c.replicas() == 1 && cluster != "" && cluster != c.nc.ConnectedServerName() {
		c.log.Warn("this cluster keeps one copy of each stream, so the loss of a node stops the fleet: give any command --replicas 3")
	}
}

// raiseReplicas changes the task stream after the others, so that the next command finishes an
// interrupted change. The second round finds the streams of jobs that began meanwhile.
func (c *conn) raiseReplicas(ctx context.Context, copies int) error {
	for _, subject := range []string{
		c.bucket(sitesBucket).prefix + ">", c.bucket(jobsBucket).prefix + ">", c.bucket(fleetBucket).prefix + ">",
		c.subject("*", "*", ">"), c.subject(">"), c.subject("*", "*", ">"),
	} {
		err := c.retry(ctx, "make more copies of the streams", func(ctx context.Context) error {
			streams := c.jet.ListStreams(ctx, jetstream.WithStreamListSubject(subject))
			var short []jetstream.StreamConfig
			for info := range streams.Info() {
				if info.Config.Replicas < copies && (info.Config.Name != c.tasksStream() || subject == c.subject(">")) {
					short = append(short, info.Config)
				}
			}
			for _, config := range short {
				config.Replicas = copies
				if _, err := c.jet.UpdateStream(ctx, config); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
					return err
				}
			}
			return streams.Err()
		})
		if err != nil {
			return fmt.Errorf("cannot keep %d copies of each stream: %w", copies, err)
		}
	}
	return nil
}
