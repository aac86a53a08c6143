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

func (b *Broker) tasksStream() string { return b.prefix + "TASKS" }
func (b *Broker) streamOf(kind jobStream, job string) string {
	return b.prefix + jobStreams[kind] + job
}

func (b *Broker) streamConfig(name string, subjects ...string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: name, Subjects: subjects, Replicas: b.replicas, Discard: jetstream.DiscardNew, AllowDirect: true,
		Metadata: map[string]string{formatKey: strconv.Itoa(FormatVersion)},
	}
}

// provision finds the task stream, which is made last and so vouches for the buckets.
func (b *Broker) provision(ctx context.Context) error {
	var info *jetstream.StreamInfo
	began := time.Now()
	err := b.persist(ctx, "set up the streams", func(ctx context.Context) error {
		stream, err := b.js.Stream(ctx, b.tasksStream())
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			stream, err = b.createShared(ctx)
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
		return fmt.Errorf("the stream %s is not Fetchpoint's: choose another namespace", b.tasksStream())
	case version > FormatVersion:
		return fmt.Errorf("the streams have format version %d, and this program reads up to %d: upgrade it", version, FormatVersion)
	case !info.Config.AllowAtomicPublish:
		return fmt.Errorf("NATS %s has no atomic batches: Fetchpoint needs 2.12 or later", b.conn.ConnectedServerVersion())
	}
	b.Fleet, b.replicas = info.Config.Metadata[fleetKey], info.Config.Replicas
	return nil
}

func (b *Broker) createShared(ctx context.Context) (jetstream.Stream, error) {
	for _, bucket := range []string{sitesBucket, jobsBucket, fleetBucket} {
		_, err := b.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: b.prefix + bucket, Replicas: b.replicas, LimitMarkerTTL: time.Minute,
			Metadata: b.streamConfig("").Metadata,
		})
		if err != nil && !errors.Is(err, jetstream.ErrBucketExists) {
			return nil, err
		}
	}
	config := b.streamConfig(b.tasksStream(), b.subject("tasks", ">"), b.subject("checkpoints", ">"), b.subject("frontier", ">"))
	config.AllowAtomicPublish = true
	config.Metadata[fleetKey] = rand.Text()[:12]
	return b.js.CreateStream(ctx, config)
}

// ErrReplaced means that the task stream has been deleted, or made anew, under a running program.
var ErrReplaced = errors.New("the task stream is not the one that this program started with; restart it")

// TaskStreamState returns the state of the task stream, or ErrReplaced.
func (b *Broker) TaskStreamState(ctx context.Context) (jetstream.StreamState, error) {
	info, err := b.info(ctx, b.tasksStream())
	switch {
	case err != nil:
		return jetstream.StreamState{}, err
	case info == nil || info.Config.Metadata[fleetKey] != b.Fleet:
		return jetstream.StreamState{}, ErrReplaced
	}
	return info.State, nil
}

func (b *Broker) createJobStream(ctx context.Context, kind jobStream, job string) error {
	config := b.streamConfig(b.streamOf(kind, job), b.subject(string(kind), job, ">"))
	if kind == stateStream {
		config.MaxMsgsPerSubject = 1
	}
	_, err := b.js.CreateStream(ctx, config)
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil
	}
	return err
}

// ErrNoJob means that a job does not exist, or is being removed.
var ErrNoJob = errors.New("no such job")

// publishToJob stores a message in one of a job's streams, which it makes on first use. It looks
// first, as a publish to a missing stream gets no answer at all while anyone subscribes to the subject.
func (b *Broker) publishToJob(ctx context.Context, kind jobStream, job string, msg *nats.Msg) (ack *jetstream.PubAck, err error) {
	err = b.persist(ctx, "store "+string(kind), func(ctx context.Context) error {
		if _, seen := b.seenStreams.Load(streamKey{kind, job}); !seen {
			if err := b.ensureJobStream(ctx, kind, job); err != nil {
				return err
			}
			b.seenStreams.Store(streamKey{kind, job}, true)
		}
		if ack, err = b.js.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0)); err != nil && !conflicted(err) {
			b.forgetStreams(job)
		}
		return err
	})
	return ack, err
}

type streamKey struct {
	kind jobStream
	job  string
}

func (b *Broker) forgetStreams(job string) {
	for kind := range jobStreams {
		b.seenStreams.Delete(streamKey{kind, job})
	}
}

func (b *Broker) ensureJobStream(ctx context.Context, kind jobStream, job string) error {
	if info, err := b.info(ctx, b.streamOf(kind, job)); info != nil || err != nil {
		return err
	}
	record, err := b.Job(ctx, job)
	switch {
	case err != nil:
		return err
	case record.State == Removing:
		return ErrNoJob
	}
	return b.createJobStream(ctx, kind, job)
}

// info returns nil if the stream does not exist.
func (b *Broker) info(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	var answer struct {
		apiAnswer
		jetstream.StreamInfo
	}
	err := b.api(ctx, "read "+name, "STREAM.INFO."+name, nil, &answer)
	if hasCode(err, jetstream.JSErrCodeStreamNotFound) {
		return nil, nil
	}
	return &answer.StreamInfo, err
}
