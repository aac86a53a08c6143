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
