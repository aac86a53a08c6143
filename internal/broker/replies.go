package broker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// mostIdleInboxes is what stays of a burst of publishes.
const mostIdleInboxes = 2048

// replies takes the answers to publishes. Unlike nats.Conn.Request it uses an inbox again, which spares
// both sides: the server has the way to a subject that it has seen lately in a cache.
type replies struct {
	nc     *nats.Conn
	prefix string

	mu      sync.Mutex
	made    uint64
	inboxes map[string]*inbox
	idle    []*inbox
}

type inbox struct {
	subject string
	answer  chan *nats.Msg
}

func listenForReplies(nc *nats.Conn) (*replies, error) {
	r := &replies{nc: nc, prefix: nc.NewInbox() + ".", inboxes: map[string]*inbox{}}
	_, err := nc.Subscribe(r.prefix+"*", func(answer *nats.Msg) {
		r.mu.Lock()
		in := r.inboxes[answer.Subject]
		r.mu.Unlock()
		if in != nil {
			select {
			case in.answer <- answer:
			default:
			}
		}
	})
	return r, err
}

// publish returns the stream's acknowledgement. It skips other answers, as from a subscriber that replies to what it sees.
// An inbox is used again only once the stream has answered on it, as a late answer would be taken for the next message's.
func (r *replies) publish(ctx context.Context, stream string, msg *nats.Msg) (_ *jetstream.PubAck, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	in := r.take()
	defer func() { r.give(in, err == nil) }()
	if err := r.nc.PublishMsg(&nats.Msg{Subject: msg.Subject, Reply: in.subject, Header: msg.Header, Data: msg.Data}); err != nil {
		return nil, err
	}
	for {
		select {
		case answer := <-in.answer:
			if len(answer.Data) == 0 && answer.Header.Get("Status") == "503" {
				return nil, nats.ErrNoResponders
			}
			if ack, err := parseAck(stream, answer.Data); ack != nil || err != nil {
				return ack, asWriteError(err)
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// parseAck returns neither if an answer is not the stream's. It reads the usual one by hand,
// as decoding it as JSON costs a twentieth of a tiny page.
func parseAck(stream string, answer []byte) (*jetstream.PubAck, error) {
	if name, rest, _ := bytes.Cut(bytes.TrimPrefix(answer, []byte(`{"stream":"`)), []byte(`","seq":`)); string(name) == stream {
		if seq, err := strconv.ParseUint(string(bytes.TrimSuffix(rest, []byte("}"))), 10, 64); err == nil {
			return &jetstream.PubAck{Stream: stream, Sequence: seq}, nil
		}
	}
	var full struct {
		apiAnswer
		jetstream.PubAck
	}
	switch isJSON := json.Unmarshal(answer, &full) == nil; {
	case isJSON && full.Error != nil && cmp.Or(full.Stream, stream) == stream:
		return nil, full.Error
	case isJSON && full.Stream == stream:
		return &full.PubAck, nil
	}
	return nil, nil
}

func (r *replies) take() (in *inbox) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := len(r.idle) - 1; last >= 0 {
		in, r.idle = r.idle[last], r.idle[:last]
		return in
	}
	r.made++
	in = &inbox{r.prefix + strconv.FormatUint(r.made, 36), make(chan *nats.Msg, 8)}
	r.inboxes[in.subject] = in
	return in
}

func (r *replies) give(in *inbox, reusable bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if reusable && len(r.idle) < mostIdleInboxes {
		r.idle = append(r.idle, in)
	} else {
		delete(r.inboxes, in.subject)
	}
}
