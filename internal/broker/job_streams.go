package broker

import (
	"cmp"
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// jobStream is one of the streams that each job has to itself, so that removing the job is instant.
// Its name is also the subject token after the namespace.
type jobStream string

const (
	resultsStream jobStream = "results"
	failedStream  jobStream = "failed" // the tasks behind unsuccessful results
	bodiesStream  jobStream = "bodies"
	stateStream   jobStream = "state" // keeps the last message of each subject
)

// jobStreams has what goes before the job's name in the name of each stream.
var jobStreams = map[jobStream]string{
	resultsStream: "RESULTS_", failedStream: "FAILED_", bodiesStream: "BODIES_", stateStream: "STATE_",
}

func (c *conn) streamOf(kind jobStream, job string) string {
	return c.prefix + jobStreams[kind] + job
}

// publishToJob stores a message in one of a job's streams, which it makes on first use. It looks
// first, as a publish to a missing stream gets no answer at all while anyone subscribes to the subject.
func (c *conn) publishToJob(ctx context.Context, kind jobStream, job string, msg *nats.Msg) (ack *jetstream.PubAck, err error) {
	err = c.retryWrite(ctx, "store "+string(kind), failInWorker, func(ctx context.Context) error {
		if _, seen := c.seenStreams.Load(streamKey{kind, job}); !seen {
			if err := c.ensureJobStream(ctx, kind, job); err != nil {
				return err
			}
			c.seenStreams.Store(streamKey{kind, job}, true)
		}
		if ack, err = c.send(ctx, c.streamOf(kind, job), msg); err != nil && !conflicted(err) {
			c.forgetStreams(job)
		}
		return err
	})
	return ack, err
}

type streamKey struct {
	kind jobStream
	job  string
}

func (c *conn) forgetStreams(job string) {
	for kind := range jobStreams {
		c.seenStreams.Delete(streamKey{kind, job})
	}
}

func (c *conn) ensureJobStream(ctx context.Context, kind jobStream, job string) error {
	if info, err := c.info(ctx, c.streamOf(kind, job)); info != nil || err != nil {
		return err
	}
	record, _, err := c.readJob(ctx, job)
	switch {
	case err != nil:
		return err
	case record.State == Removing:
		return ErrNoJob
	}
	return c.createJobStream(ctx, kind, job)
}

// createJob makes a job's result stream. The others are made on first use, unless the account
// has limits that might refuse them then.
func (c *conn) createJob(ctx context.Context, job string) error {
	tier, _, err := c.account(ctx)
	if err != nil {
		return err
	}
	kinds := []jobStream{resultsStream}
	if tier.Limits.MaxStreams > 0 || tier.Limits.MaxBytesRequired {
		kinds, err = missing(ctx, c, append(kinds, bodiesStream, failedStream, stateStream), func(kind jobStream) string { return c.streamOf(kind, job) })
		err = cmp.Or(err, checkStreamCount(tier, len(kinds), "job "+job))
	}
	for i := 0; i < len(kinds) && err == nil; i++ {
		err = c.createJobStream(ctx, kinds[i], job)
	}
	return err
}

func (c *conn) createJobStream(ctx context.Context, kind jobStream, job string) error {
	tasks, err := c.info(ctx, c.tasksStream())
	if err != nil {
		return err
	} else if tasks != nil {
		c.copies.Store(int64(tasks.Config.Replicas)) // another program may have raised it
	}
	config, part := c.streamConfig(c.streamOf(kind, job), c.subject(string(kind), job, ">")), smallShare
	switch kind {
	case resultsStream:
		config.AllowAtomicPublish, part = true, largeShare
	case bodiesStream:
		part = mediumShare
	case failedStream:
		config.AllowAtomicPublish = true
	case stateStream:
		config.MaxMsgsPerSubject = 1
	}
	err = c.sized(ctx, part, func(maxBytes int64) error {
		config.MaxBytes = maxBytes
		_, err := c.jet.CreateStream(ctx, config)
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil
	}
	return err
}
