package broker

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
)

// State holds each job's small values: cookie jars, logins, send markers, uploads and validators.
type State struct {
	*conn
	jars *jarWatches
	// renewAfter is the constant of that name, except in tests.
	renewAfter time.Duration
}

func (c *conn) stateSubject(job, key string) string {
	return c.subject(string(stateStream), job, key)
}

// Get returns a key's value and revision, which are nil and zero if it has none.
func (s State) Get(ctx context.Context, job, key string) ([]byte, uint64, error) {
	if s.surelyNoJar(job, key) {
		return nil, 0, nil
	}
	m, err := s.get(ctx, s.streamOf(stateStream, job), query{Last: s.stateSubject(job, key)})
	if m == nil {
		return nil, 0, err
	}
	if isSession(key) && time.Since(m.Time) > s.renewAfter {
		return s.renew(ctx, job, key, m)
	}
	return m.Data, m.Seq, nil
}

// Swap stores a value if the key is at a revision, or else returns ErrChanged.
// Storing the value that is already there counts as success.
func (s State) Swap(ctx context.Context, job, key string, value []byte, revision uint64) (uint64, error) {
	s.noteJar(job, key)
	msg := expecting(s.stateSubject(job, key), value, revision)
	ack, err := s.publishToJob(ctx, stateStream, job, msg)
	if err == nil && revision == 0 {
		s.announceJar(key)
	}
	return s.settleSwap(ctx, s.streamOf(stateStream, job), msg, sequenceOf(ack), err)
}

// Put stores a value, whatever was there.
func (s State) Put(ctx context.Context, job, key string, value []byte) error {
	s.noteJar(job, key)
	_, err := s.publishToJob(ctx, stateStream, job, &nats.Msg{Subject: s.stateSubject(job, key), Data: value})
	if err == nil {
		s.announceJar(key)
	}
	return err
}

// SentKey is the state key of a send marker.
func SentKey(name string) string { return "sent." + name }
