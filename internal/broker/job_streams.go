package broker

import (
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
		if ack, err = c.jet.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0)); err != nil && !conflicted(err) {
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

func (c *conn) createJobStream(ctx context.Context, kind jobStream, job string) error {
	config := c.streamConfig(c.streamOf(kind, job), c.subject(string(kind), job, ">"))
	if kind == stateStream {
		config.MaxMsgsPerSubject = 1
	}
	_, err := c.jet.CreateStream(ctx, config)
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil
	}
	return err
}
