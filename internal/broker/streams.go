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

func (c *conn) tasksStream() string { return c.prefix + "TASKS" }

func (c *conn) streamConfig(name string, subjects ...string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: name, Subjects: subjects, Replicas: c.replicas(), Discard: jetstream.DiscardNew, AllowDirect: true,
		Metadata: map[string]string{formatKey: strconv.Itoa(FormatVersion)},
	}
}

// provision makes the shared streams unless the task stream, which is made last, is there.
func (c *conn) provision(ctx context.Context, replicas int) error {
	var info *jetstream.StreamInfo
	began := time.Now()
	err := c.retry(ctx, "set up the streams", func(ctx context.Context) error {
		stream, err := c.jet.Stream(ctx, c.tasksStream())
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			stream, err = c.createReplicated(ctx, replicas)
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
	if unplaced(err) {
		return fmt.Errorf("%w; on a cluster of fewer than %d nodes, give their number with --replicas", err, c.replicas())
	} else if err != nil {
		return err
	}
	switch version, _ := strconv.Atoi(info.Config.Metadata[formatKey]); {
	case version == 0:
		return fmt.Errorf("the stream %s is not Fetchpoint's: choose another namespace", c.tasksStream())
	case version > FormatVersion:
		return fmt.Errorf("the streams have format version %d, and this program reads up to %d: upgrade it", version, FormatVersion)
	case !info.Config.AllowAtomicPublish:
		return fmt.Errorf("the stream %s must allow atomic batches (allow_atomic)", c.tasksStream())
	}
	c.fleetID = info.Config.Metadata[fleetKey]
	return c.settleReplicas(ctx, info, replicas)
}

func (c *conn) createShared(ctx context.Context) (stream jetstream.Stream, err error) {
	buckets, err := missing(ctx, c, []string{sitesBucket, jobsBucket, fleetBucket}, func(name string) string { return c.bucket(name).stream })
	if err != nil {
		return nil, err
	}
	tier, _, err := c.account(ctx)
	if err == nil && len(buckets) > 0 { // or else another program is about to finish
		err = checkStreamCount(tier, len(buckets)+1+len(jobStreams), "a fleet with one job")
	}
	if err != nil {
		return nil, err
	}
	for _, bucket := range buckets {
		err := c.sized(ctx, smallShare, func(maxBytes int64) error {
			_, err := c.jet.CreateKeyValue(ctx, jetstream.KeyValueConfig{
				Bucket: c.prefix + bucket, Replicas: c.replicas(), MaxBytes: maxBytes, LimitMarkerTTL: time.Minute,
				Metadata: c.streamConfig("").Metadata,
			})
			return err
		})
		if err != nil && !errors.Is(err, jetstream.ErrBucketExists) {
			return nil, err
		}
	}
	config := c.streamConfig(c.tasksStream(), c.subject("tasks", ">"), c.subject("checkpoints", ">"), c.subject("frontier", ">"))
	config.AllowAtomicPublish = true
	config.Metadata[fleetKey] = rand.Text()[:12]
	err = c.sized(ctx, largeShare, func(maxBytes int64) (err error) {
		config.MaxBytes = maxBytes
		stream, err = c.jet.CreateStream(ctx, config)
		return err
	})
	return stream, err
}

// missing returns those of some things whose streams do not exist.
func missing[T any](ctx context.Context, c *conn, things []T, streamOf func(T) string) (absent []T, _ error) {
	for _, thing := range things {
		info, err := c.info(ctx, streamOf(thing))
		if err != nil {
			return nil, err
		} else if info == nil {
			absent = append(absent, thing)
		}
	}
	return absent, nil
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

// subjects counts the messages on each subject that matches a filter. A stream that does not exist has none.
func (c *conn) subjects(ctx context.Context, stream, filter string) (map[string]uint64, error) {
	type request struct {
		Filter string `json:"subjects_filter"`
		Offset int    `json:"offset"`
	}
	var answer struct {
		apiAnswer
		Total int                   `json:"total"`
		State jetstream.StreamState `json:"state"`
	}
	for { // each page adds to the map
		had := len(answer.State.Subjects)
		err := c.api(ctx, "read "+stream, "STREAM.INFO."+stream, asJSON(request{filter, had}), &answer)
		if hasCode(err, jetstream.JSErrCodeStreamNotFound) {
			return nil, nil
		}
		if has := len(answer.State.Subjects); err != nil || has >= answer.Total || has == had {
			return answer.State.Subjects, err
		}
	}
}
