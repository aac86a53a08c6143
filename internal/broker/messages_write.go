package broker

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// delete removes a message, if it is still there. A server that has lost its last writes gives their
// sequences to new messages, so a repeat spares one that was stored after the first attempt.
func (c *conn) delete(ctx context.Context, stream string, seq uint64) error {
	began, repeat := time.Now(), false
	return c.retry(ctx, "delete from "+stream, func(ctx context.Context) error {
		if repeat {
			if older, err := c.storedBefore(ctx, stream, seq, began); !older {
				return err
			}
		}
		repeat = true
		return c.deleteOnce(ctx, stream, seq)
	})
}

// storedBefore reports whether there is a message at seq that was stored before a moment. It compares ages, as the server's clock may differ.
func (c *conn) storedBefore(ctx context.Context, stream string, seq uint64, moment time.Time) (bool, error) {
	m, err := c.get(ctx, stream, query{Seq: seq})
	if m == nil {
		return false, err
	}
	elapsed := time.Since(moment)
	info, err := c.info(ctx, stream)
	return err == nil && info != nil && info.TimeStamp.Sub(m.Time) >= elapsed, err
}

func (c *conn) deleteOnce(ctx context.Context, stream string, seq uint64) error {
	request := []byte(`{"no_erase":true,"seq":` + strconv.FormatUint(seq, 10) + `}`)
	err := c.apiOnce(ctx, "STREAM.MSG.DELETE."+stream, request, &apiAnswer{})
	if hasCode(err, codeDeleteFailed, codeSequenceNotFound, jetstream.JSErrCodeMessageNotFound, jetstream.JSErrCodeStreamNotFound) {
		if m, failure := c.get(ctx, stream, query{Seq: seq}); m == nil {
			return failure
		}
	}
	return err
}

// purge removes the messages on a subject, or on all if it is "", that come before a sequence, if that is not zero.
func (c *conn) purge(ctx context.Context, stream, subject string, before uint64) error {
	request := asJSON(jetstream.StreamPurgeRequest{Subject: subject, Sequence: before})
	err := c.api(ctx, "purge "+stream, "STREAM.PURGE."+stream, request, &apiAnswer{})
	if hasCode(err, jetstream.JSErrCodeStreamNotFound) {
		return nil
	}
	return err
}

// expecting makes a message that is stored only if the last one on its subject has a sequence, or zero for none.
func expecting(subject string, data []byte, last uint64) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{
		jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(last, 10)},
	}}
}

// settleSwap resolves the end of a compare-and-set. A conflict may be with an earlier attempt
// whose answer was lost; then the data is there, and the swap has worked.
func (c *conn) settleSwap(ctx context.Context, stream string, msg *nats.Msg, seq uint64, err error) (uint64, error) {
	if !conflicted(err) {
		return seq, err
	}
	last, err := c.get(ctx, stream, query{Last: msg.Subject})
	switch {
	case err != nil:
		return 0, err
	case last != nil && string(last.Data) == string(msg.Data):
		return last.Seq, nil
	}
	return 0, ErrChanged
}

func sequenceOf(ack *jetstream.PubAck) uint64 {
	if ack == nil {
		return 0
	}
	return ack.Sequence
}

func (c *conn) publish(ctx context.Context, what, stream string, ifFull whenFull, msg *nats.Msg) (seq uint64, err error) {
	err = c.retryWrite(ctx, what, ifFull, func(ctx context.Context) error {
		ack, err := c.send(ctx, stream, msg)
		seq = sequenceOf(ack)
		return err
	})
	return seq, err
}
