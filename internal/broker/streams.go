package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// FormatVersion is recorded on every stream. It covers the subjects and records of this package.
const FormatVersion = 1

const (
	formatKey = "fetchpoint.format"
	fleetKey  = "fetchpoint.fleet"
)

// The key-value buckets.
const (
	sitesBucket = "SITES"
	jobsBucket  = "JOBS"
	fleetBucket = "FLEET"
)

// jobStream is one of the streams that each job has to itself, so that removing it is instant.
// Its name is also the subject token after the namespace.
type jobStream string

const (
	resultsStream jobStream = "results"
	failedStream  jobStream = "failed" // the tasks behind unsuccessful results
	bodiesStream  jobStream = "bodies"
	stateStream   jobStream = "state" // the last message of each subject counts
)

var jobStreams = map[jobStream]string{
	resultsStream: "RESULTS_", failedStream: "FAILED_", bodiesStream: "BODIES_", stateStream: "STATE_",
}

func (c *conn) tasksStream() string { return c.prefix + "TASKS" }
func (c *conn) streamOf(kind jobStream, job string) string {
	return c.prefix + jobStreams[kind] + job
}

func (c *conn) streamConfig(name string, subjects ...string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: name, Subjects: subjects, Replicas: c.replicas, Discard: jetstream.DiscardNew, AllowDirect: true,
		Metadata: map[string]string{formatKey: strconv.Itoa(FormatVersion)},
	}
}

// provision finds the task stream, which is made last and so vouches for the buckets.
func (c *conn) provision(ctx context.Context) error {
	var info *jetstream.StreamInfo
	began := time.Now()
	err := c.retry(ctx, "set up the streams", func(ctx context.Context) error {
		stream, err := c.jet.Stream(ctx, c.tasksStream())
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			stream, err = c.createShared(ctx)
		}
		switch {
		case err == nil:
			info = stream.CachedInfo()
		case errors.Is(err, jetstream.ErrStreamNameAlreadyInUse), errors.Is(err, jetstream.ErrBucketExists):
			return errAgain // another program is making them
		case time.Since(began) > time.Second && (errors.Is(err, nats.ErrNoResponders) ||
			errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)):
			return errors.New("this NATS server has JetStream turned off: start it with `nats-server --jetstream`")
		}
		return err
	})
	if err != nil {
		return err
	}
	switch version, _ := strconv.Atoi(info.Config.Metadata[formatKey]); {
	case version == 0:
		return fmt.Errorf("the stream %s is not Fetchpoint's: choose another namespace", c.tasksStream())
	case version > FormatVersion:
		return fmt.Errorf("the streams have format version %d, and this program reads up to %d: upgrade it", version, FormatVersion)
	case !info.Config.AllowAtomicPublish:
		return fmt.Errorf("NATS %s has no atomic batches: Fetchpoint needs 2.12 or later", c.nc.ConnectedServerVersion())
	}
	c.fleetID, c.replicas = info.Config.Metadata[fleetKey], info.Config.Replicas
	return nil
}

func (c *conn) createShared(ctx context.Context) (jetstream.Stream, error) {
	for _, bucket := range []string{sitesBucket, jobsBucket, fleetBucket} {
		_, err := c.jet.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: c.prefix + bucket, Replicas: c.replicas, LimitMarkerTTL: time.Minute,
			Metadata: c.streamConfig("").Metadata,
		})
		if err != nil && !errors.Is(err, jetstream.ErrBucketExists) {
			return nil, err
		}
	}
	config := c.streamConfig(c.tasksStream(), c.subject("tasks", ">"), c.subject("checkpoints", ">"), c.subject("frontier", ">"))
	config.AllowAtomicPublish = true
	config.Metadata[fleetKey] = rand.Text()[:12]
	return c.jet.CreateStream(ctx, config)
}

// ErrReplaced means that the task stream has been deleted, or made anew, under a running program.
var ErrReplaced = errors.New("the task stream is not the one that this program started with; restart it")

// State returns the state of the task stream, or ErrReplaced.
func (q Queue) State(ctx context.Context) (jetstream.StreamState, error) {
	info, err := q.info(ctx, q.tasksStream())
	switch {
	case err != nil:
		return jetstream.StreamState{}, err
	case info == nil || info.Config.Metadata[fleetKey] != q.fleetID:
		return jetstream.StreamState{}, ErrReplaced
	}
	return info.State, nil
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

// ErrNoJob means that a job does not exist, or is being removed.
var ErrNoJob = errors.New("no such job")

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
	record, err := (Jobs{c}).Get(ctx, job)
	switch {
	case err != nil:
		return err
	case record.State == Removing:
		return ErrNoJob
	}
	return c.createJobStream(ctx, kind, job)
}

// info returns nil if the stream does not exist.
func (c *conn) info(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	var answer struct {
		apiAnswer
		jetstream.StreamInfo
	}
	err := c.api(ctx, "read "+name, "STREAM.INFO."+name, nil, &answer)
	if hasCode(err, jetstream.JSErrCodeStreamNotFound) {
		return nil, nil
	}
	return &answer.StreamInfo, err
}
