package broker

import (
	"testing"

	"github.com/nats-io/nats.go"
)

func TestOnlyParcelsFillTheWorkingSet(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.Backlog.conn
	config := must(c.jet.Stream(f.ctx, c.tasksStream())).CachedInfo().Config
	config.Metadata[workingSetKey] = "4"
	must(c.jet.UpdateStream(f.ctx, config))
	for range 20 {
		must(c.jet.PublishMsg(f.ctx, Marker(c.namespace, "j")))
		must(c.jet.Publish(f.ctx, c.segmentSubject("j", "label"), nil))
		must(c.jet.Publish(f.ctx, c.subject("frontier", "finished", "V2", "crawl"), nil))
	}
	for range 3 {
		must(c.jet.PublishMsg(f.ctx, &nats.Msg{Subject: c.subject("tasks", "j", "a.example"), Data: []byte("{}")}))
	}
	equal(t, "parcels", must(f.Backlog.WorkingSet(f.ctx)).Parcels, 3)
}
