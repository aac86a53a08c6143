package scheduler

import (
	"context"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// cursorKey's record says how far the task stream is indexed. It is stored in the form of a site's record,
// with the last parcel as LastSeq, and the time at which that was stored as the only one of its Rests.
const cursorKey = internalKey + "cursor"

// Cursor returns the parcel up to which all have been added, and when that one was Stored.
func (s *Scheduler) Cursor(ctx context.Context) (seq uint64, stored ratelimit.Instant, err error) {
	records, err := s.read(ctx, cursorKey)
	if err != nil {
		return 0, 0, err
	}
	r, err := decodeRecord(records[0])
	if len(r.Rests) > 0 {
		stored = r.Rests[0]
	}
	return r.LastSeq, stored, err
}

// Advance moves the cursor to the last parcel that has been added.
func (t *Term) Advance(seq uint64) error {
	stored := []ratelimit.Instant{t.newest}
	return t.s.await(t.ctx, cursorKey, "", operation{fence: t.session, apply: func(e *edit) { e.LastSeq, e.Rests = seq, stored }})
}
