package broker

import (
	"testing"

	"github.com/nats-io/nats.go"
)

func TestOnlyParcelsFillTheWorkingSet(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	config := must(f.jet.Stream(f.ctx, f.tasksStream())).CachedInfo().Config
	config.Metadata[workingSetKey] = "4"
	must(f.jet.UpdateStream(f.ctx, config))
	for range 20 {
		must(f.jet.PublishMsg(f.ctx, Marker(f.namespace, "j")))
		must(f.jet.Publish(f.ctx, f.segmentSubject("j", "label"), nil))
		must(f.jet.Publish(f.ctx, f.subject("frontier", "finished", "V2", "crawl"), nil))
	}
	for range 3 {
		must(f.jet.PublishMsg(f.ctx, &nats.Msg{Subject: f.subject("tasks", "j", "a.example"), Data: []byte("{}")}))
	}
	equal(t, "parcels", must(f.Backlog.WorkingSet(f.ctx)).Parcels, 3)
}
