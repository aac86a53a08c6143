package broker

import (
	"strconv"
	"testing"

	"github.com/nats-io/nats.go"
)

func TestOnlyTheStreamsOwnAnswerCounts(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	subject, bystander := f.conn.subject(string(resultsStream), "j", "x"), f.connect(Forever, nil).conn.nc
	must(bystander.Subscribe(subject, func(m *nats.Msg) {
		for _, answer := range []string{"+ACK", `{"stream":"ARCHIVE","seq":999}`, `{"error":{"code":503},"stream":"ARCHIVE"}`} {
			_ = m.Respond([]byte(answer))
		}
	}))
	f.ok(bystander.Flush())
	for want := uint64(1); want <= 50; want++ {
		ack := must(f.conn.publishToJob(f.ctx, resultsStream, "j", &nats.Msg{Subject: subject}))
		equal(t, "sequence of message "+strconv.FormatUint(want, 10), ack.Sequence, want)
	}
}

func TestTheStreamsAnswerIsKeptBehindAnyNumberOfOthers(t *testing.T) {
	t.Parallel()
	r := &replies{inboxes: map[string]*inbox{}}
	reply := func(in *inbox, text string) { r.receive(&nats.Msg{Subject: in.subject, Data: []byte(text)}) }
	for want := uint64(1); want <= 3; want++ {
		in := r.take("RESULTS")
		for range 1000 {
			reply(in, "+ACK")
		}
		reply(in, `{"stream":"RESULTS","seq":`+strconv.FormatUint(want, 10)+`}`)
		got := <-in.answer
		equal(t, "sequence", must(got.ack, got.err).Sequence, want)
		r.give(in, true)
		reply(in, `{"error":{"code":500}}`)
	}
}
