package broker

import (
	"bytes"
	"cmp"
	"context"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/fetchpoint/fetchpoint/internal/base/text"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Failure is the record that lets an unsuccessful task be queued again.
type Failure struct {
	// Either Task or its wire form, Encoded, is enough to store. Neither is set for a task that cannot be tried again.
	Task    *task.Task `msgpack:"-"`
	Encoded []byte     `msgpack:"task"`
	Site    string     `msgpack:"site"`
	// Sent is set if a request that is not idempotent may have reached the server.
	Sent bool `msgpack:"sent"`

	// The broker fills in the rest.
	URL     string `msgpack:"url"`
	Message string `msgpack:"message"`
	Status  int    `msgpack:"status"`
	Result  uint64 `msgpack:"result"`
	Seq     uint64 `msgpack:"-"`
}

// maxSampleBytes bounds the URL and the message of a Failure, which are only shown.
const maxSampleBytes = 500

func (rs Results) storeFailure(ctx context.Context, r *task.FetchResult, resultSeq uint64, f Failure) (err error) {
	kind := task.Kind("unknown")
	if r.Error != nil {
		kind, f.Message = cmp.Or(r.Error.Kind, kind), text.Clip(r.Error.Message, maxSampleBytes)
	}
	f.URL, f.Status, f.Result = text.Clip(r.URL, maxSampleBytes), r.Status, resultSeq
	if f.Task != nil {
		f.Encoded, err = task.AppendTask(nil, f.Task)
	}
	if err != nil || len(f.Encoded) > rs.maxMessage()-4096 {
		f.Encoded = nil
	}
	data, encoder := bytes.NewBuffer(make([]byte, 0, len(f.Encoded)+len(f.URL)+len(f.Message)+128)), msgpack.GetEncoder()
	encoder.Reset(data)
	err = encoder.Encode(&f)
	if msgpack.PutEncoder(encoder); err != nil {
		return err
	}
	_, err = rs.publishToJob(ctx, failedStream, r.Job, &nats.Msg{
		Subject: rs.subject(string(failedStream), r.Job, string(r.Outcome), task.EscapeSite(string(kind[:min(len(kind), 64)]))),
		Data:    data.Bytes(), Header: nats.Header{jetstream.MsgIDHeader: {strconv.FormatUint(resultSeq, 10)}},
	})
	return err
}

// Failures returns a batch of at most limit of a job's failures of one outcome and kind, after a sequence.
func (rs Results) Failures(ctx context.Context, job string, of FailureCount, after uint64, limit int) ([]Failure, error) {
	subject := rs.subject(string(failedStream), job, string(of.Outcome), task.EscapeSite(string(of.Kind)))
	messages, _, err := rs.batch(ctx, rs.streamOf(failedStream, job), subject, after+1, limit)
	failures := make([]Failure, len(messages))
	for i, m := range messages {
		if err := msgpack.Unmarshal(m.Data, &failures[i]); err != nil {
			return nil, err
		}
		failures[i].Seq = m.Seq
		if t, err := task.DecodeTask(failures[i].Encoded); len(failures[i].Encoded) > 0 && err == nil {
			failures[i].Task = t
		}
	}
	return failures, err
}

// Supersede removes a failure and its result, once its task is queued again.
func (rs Results) Supersede(ctx context.Context, job string, f *Failure) error {
	if err := rs.delete(ctx, rs.streamOf(resultsStream, job), f.Result); err != nil {
		return err
	}
	return rs.delete(ctx, rs.streamOf(failedStream, job), f.Seq)
}

type resultKey struct{ job, id string }

// unrecordedFailures remembers the results that were stored by a call to Store that then failed.
// NATS drops a repeat for only two minutes, and the wait for room can be longer.
type unrecordedFailures struct{ acks sync.Map }

func (u *unrecordedFailures) put(key resultKey, ack *jetstream.PubAck) { u.acks.Store(key, ack) }

func (u *unrecordedFailures) take(key resultKey) (*jetstream.PubAck, bool) {
	value, _ := u.acks.LoadAndDelete(key)
	ack, found := value.(*jetstream.PubAck)
	return ack, found
}
