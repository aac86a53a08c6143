package broker

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

// Message is a stored message.
type Message struct {
	Subject string    `json:"subject"`
	Seq     uint64    `json:"seq"`
	Data    []byte    `json:"data"`
	Time    time.Time `json:"time"`
	// ID is the message id, which for a result is its ResultID. Reads of one message leave it out.
	ID string `json:"-"`
}

// query selects one message: by sequence, the last on a subject, or the first on one from a sequence or time.
type query struct {
	Seq   uint64     `json:"seq,omitempty"`
	Last  string     `json:"last_by_subj,omitempty"`
	Next  string     `json:"next_by_subj,omitempty"`
	Since *time.Time `json:"start_time,omitempty"`
}

type apiAnswer struct {
	Error *jetstream.APIError `json:"error"`
}

func (a *apiAnswer) takeError() error {
	err := a.Error
	a.Error = nil // the next attempt decodes into the same answer
	if err == nil {
		return nil
	}
	return err
}

// api calls JetStream where nats.go would first look the stream up, or would ask a follower.
func (c *conn) api(ctx context.Context, what, endpoint string, request []byte, answer interface{ takeError() error }) error {
	return c.retry(ctx, what, func(ctx context.Context) error { return c.apiOnce(ctx, endpoint, request, answer) })
}

func (c *conn) apiOnce(ctx context.Context, endpoint string, request []byte, answer interface{ takeError() error }) error {
	reply, err := c.nc.RequestWithContext(ctx, "$JS.API."+endpoint, request)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(reply.Data, answer); err != nil {
		return err
	}
	return answer.takeError()
}

// asJSON encodes a value of a type for which that cannot fail.
func asJSON[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// get returns a message, or nil if there is none. It asks the stream's leader, as a follower may be behind.
func (c *conn) get(ctx context.Context, stream string, q query) (*Message, error) {
	var answer struct {
		apiAnswer
		Message *Message `json:"message"`
	}
	err := c.api(ctx, "read "+stream, "STREAM.MSG.GET."+stream, asJSON(q), &answer)
	if hasCode(err, jetstream.JSErrCodeMessageNotFound, jetstream.JSErrCodeStreamNotFound) {
		return nil, nil
	}
	return answer.Message, err
}

// each visits the messages on a subject from a sequence on, one leader query at a time.
func (c *conn) each(ctx context.Context, stream, subject string, from uint64, visit func(*Message) error) error {
	for {
		m, err := c.get(ctx, stream, query{Seq: from, Next: subject})
		if m == nil {
			return err
		}
		if err := visit(m); err != nil {
			return err
		}
		from = m.Seq + 1
	}
}

// batchMessages is the most that one batch brings.
const batchMessages = 2000

// batch reads up to limit messages on a subject from any replica, so it may miss the newest.
// pending counts those that follow.
func (c *conn) batch(ctx context.Context, stream, subject string, from uint64, limit int) (found []*Message, pending uint64, err error) {
	err = c.retry(ctx, "read "+stream, func(ctx context.Context) error {
		found, pending = nil, 0
		messages, err := jetstreamext.GetBatch(ctx, c.jet, stream, min(limit, batchMessages),
			jetstreamext.GetBatchSeq(max(from, 1)), jetstreamext.GetBatchSubject(subject), jetstreamext.GetBatchMaxBytes(4<<20))
		if err == nil {
			for m, failure := range messages {
				err = failure
				if err == nil {
					found = append(found, &Message{Subject: m.Subject, Seq: m.Sequence, Data: m.Data, Time: m.Time, ID: m.Header.Get(jetstream.MsgIDHeader)})
					pending, _ = strconv.ParseUint(m.Header.Get("Nats-Num-Pending"), 10, 64)
				}
			}
		}
		switch {
		case errors.Is(err, jetstreamext.ErrNoMessages):
			return nil
		case err == nil && len(found) == 0:
			return errAgain // timed out
		case errors.Is(err, nats.ErrNoResponders):
			if info, failure := c.info(ctx, stream); info == nil {
				return failure
			}
		}
		return err
	})
	return found, pending, err
}

// readAll visits the messages on a subject after a sequence, and returns that of the last.
// It reads in batches, and then asks the leader for what a follower may have lacked.
func (c *conn) readAll(ctx context.Context, stream, subject string, after uint64, visit func(*Message) error) (uint64, error) {
	for {
		messages, pending, err := c.batch(ctx, stream, subject, after+1, batchMessages)
		for _, m := range messages {
			after, err = m.Seq, errors.Join(err, visit(m))
		}
		if err != nil {
			return after, err
		}
		if pending == 0 {
			break
		}
	}
	err := c.each(ctx, stream, subject, after+1, func(m *Message) error {
		after = m.Seq
		return visit(m)
	})
	return after, err
}

// last returns the sequence of the last message on any of the subjects, or on all if there are none, or zero.
func (c *conn) last(ctx context.Context, stream string, subjects []string) (last uint64, err error) {
	if subjects == nil {
		// This is much the cheaper query, but finds nothing if the stream's last message has been deleted.
		if m, err := c.get(ctx, stream, query{Last: ">"}); err != nil {
			return 0, err
		} else if m != nil {
			return m.Seq, nil
		}
		subjects = []string{c.subject(">")}
	}
	for _, subject := range subjects {
		m, err := c.get(ctx, stream, query{Last: subject})
		if err != nil {
			return 0, err
		}
		if m != nil {
			last = max(last, m.Seq)
		}
	}
	return last, nil
}
