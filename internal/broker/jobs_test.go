package broker

import (
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/frontier"
)

func TestRemovingAJobLeavesNothingAndStopsItsSeeder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	run := &Run{ID: "run", Job: "j"}
	f.ok(f.Runs.Save(f.ctx, run))
	f.ok(f.Runs.Commit(f.ctx, run, parcels(3, 1), &Checkpoint{End: 3, Parcels: 3, Tasks: 3}))
	equal(t, "checkpoint", must(f.Runs.LoadCheckpoint(f.ctx, run)).Tasks, 3)
	f.ok(f.Frontiers.NoteSeeds(f.ctx, "j", run.ID, []frontier.Seed{{Hash: 1, Site: 1}}))
	must(f.store(withChunks(failure("a"))))

	f.ok(f.Jobs.Remove(f.ctx, "j"))
	equal(t, "messages in the task stream", must(f.Queue.State(f.ctx)).Msgs, 0)
	for kind := range jobStreams {
		equal(t, string(kind), must(f.conn.info(f.ctx, f.conn.streamOf(kind, "j"))), nil)
	}
	equal(t, "runs", len(must(f.Runs.List(f.ctx, "*"))), 0)
	f.fails(f.Runs.Save(f.ctx, run), ErrChanged)
}
