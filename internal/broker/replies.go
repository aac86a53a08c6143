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
	stream  string // whose answer is awaited; empty once it has come
	answer  chan answer
}

type answer struct {
	ack *jetstream.PubAck
	err error
}

func listenForReplies(nc *nats.Conn) (*replies, error) {
	r := &replies{nc: nc, prefix: nc.NewInbox() + ".", inboxes: map[string]*inbox{}}
	_, err := nc.Subscribe(r.prefix+"*", r.receive)
	return r, err
}

// receive hands on the stream's answer alone. Any subscriber to a subject may reply too, early or late and any number of times.
func (r *replies) receive(msg *nats.Msg) {
	r.mu.Lock()
	defer r.mu.Unlock()
	in := r.inboxes[msg.Subject]
	if in == nil || in.stream == "" {
		return
	}
	ack, err := parseAck(in.stream, msg.Data)
	if len(msg.Data) == 0 && msg.Header.Get("Status") == "503" {
		err = nats.ErrNoResponders
	}
	if ack != nil || err != nil {
		in.stream = ""
		in.answer <- answer{ack, err}
	}
}

// publish returns the stream's acknowledgement.
// An inbox is used again only once the stream has answered on it, as a late answer would be taken for the next message's.
func (r *replies) publish(ctx context.Context, stream string, msg *nats.Msg) (_ *jetstream.PubAck, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	in := r.take(stream)
	defer func() { r.give(in, err == nil) }()
	if err := r.nc.PublishMsg(&nats.Msg{Subject: msg.Subject, Reply: in.subject, Header: msg.Header, Data: msg.Data}); err != nil {
		return nil, err
	}
	select {
	case answer := <-in.answer:
		return answer.ack, asWriteError(answer.err)
	case <-ctx.Done():
		return nil, ctx.Err()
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

func (r *replies) take(stream string) (in *inbox) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := len(r.idle) - 1; last >= 0 {
		in, r.idle = r.idle[last], r.idle[:last]
	} else {
		r.made++
		in = &inbox{subject: r.prefix + strconv.FormatUint(r.made, 36), answer: make(chan answer, 1)}
		r.inboxes[in.subject] = in
	}
	in.stream = stream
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
