package scheduler

import (
	"context"
	"slices"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// Term is one worker's time as the leader, which alone adds parcels to the schedule.
type Term struct {
	s       *Scheduler
	session *session
	ctx     context.Context
	cancel  context.CancelFunc
	// newest is when the last parcel added was stored.
	newest ratelimit.Instant
}

func (s *Scheduler) setLeader(leader bool) {
	switch {
	case leader && s.term == nil:
		s.term = &Term{s: s, session: s.session}
		s.term.ctx, s.term.cancel = context.WithCancel(s.session.ctx)
		s.config.Elected(s.term)
	case !leader && s.term != nil:
		s.term.cancel()
		s.term = nil
	}
}

// Context ends with the term.
func (t *Term) Context() context.Context { return t.ctx }

// Parcel describes a message in the task stream.
type Parcel struct {
	// Key names the tokens that its tasks need, and Site is the site that they are for.
	Key, Site string
	Class
	Seq       uint64
	Tasks     int
	NotBefore ratelimit.Instant
	// Returning is set if its tasks have waited for the site before. They are no new backlog,
	// though the lease that queued them again may have left the site idle for a moment.
	Returning bool
	// Stored is when the task stream took it, by that stream's clock.
	Stored ratelimit.Instant
}

// Rebuild empties the schedule, because the task stream is no longer the one that it describes.
// It returns when the term has ended, as all leases do.
func (t *Term) Rebuild() {
	t.s.post(func() { t.s.side.reset = t.s.side.reset || t.s.session == t.session })
	<-t.ctx.Done()
}

// Add schedules parcels, which must follow the cursor in order and leave none out.
// Adding one again does no harm. After an error the term must not be used again.
func (t *Term) Add(parcels []Parcel) error {
	if len(parcels) > 0 {
		t.newest = parcels[len(parcels)-1].Stored
	}
	_, err := ask(t.ctx, t.s, len(parcels), func(i int, answer func(struct{}, error)) {
		p := &parcels[i]
		t.s.enlist(p.Key, "", operation{
			fence: t.session, done: func(err error) { answer(struct{}{}, err) },
			apply: func(e *edit) { e.add(p) },
		})
	})
	return err
}

func (e *edit) add(p *Parcel) {
	if p.Seq <= e.LastSeq {
		return
	}
	e.LastSeq = p.Seq
	e.adopt(p.Site)
	if e.idle() && !p.Returning {
		e.Health.Apply(ratelimit.Update{Event: ratelimit.BacklogEnded}, e.now)
	}
	later := postponed{Key: p.Key, Class: p.Class, Span: Span{Seq: p.Seq, To: p.Tasks}}
	if p.NotBefore > e.now {
		later.Front = true
		e.write.Places = append(e.write.Places, member{laterSet(p.Job), encode(nil, later.code), int64(p.NotBefore)})
	} else {
		e.enqueue(later.Class, later.Span)
	}
	e.queueOf(later.Class).Tasks += p.Tasks
}

// postponed is a member of a later set.
type postponed struct {
	Key string
	Class
	Span
}

func (p *postponed) code(c *codec) {
	p.Span.code(c)
	text(c, &p.Key)
	p.Class.code(c)
}

// promote moves a parcel that has come due into its site's queue.
func (s *Scheduler) promote(set, name string) {
	var p postponed
	if decode(name, p.code) != nil {
		return
	}
	m := member{Set: set, Name: name}
	s.enlist(p.Key, "", operation{guarded: true, apply: func(e *edit) {
		if !slices.Contains(e.write.Requires, m) {
			e.write.Requires, e.write.Drops = append(e.write.Requires, m), append(e.write.Drops, m)
			e.enqueue(p.Class, p.Span)
		}
	}})
}

// Review works out anew when sites are due, after their policies have changed.
func (t *Term) Review(keys []string) error {
	stored, err := t.s.read(t.ctx, keys...)
	if err != nil {
		return err
	}
	_, err = ask(t.ctx, t.s, len(keys), func(i int, answer func(struct{}, error)) {
		t.s.enlist(keys[i], stored[i], operation{apply: func(*edit) {}, done: func(err error) { answer(struct{}{}, err) }})
	})
	return err
}

// ReviewAll reviews every site, a slice at a time.
func (t *Term) ReviewAll() error {
	for cursor := uint64(0); ; {
		keys, next, err := t.s.config.Store.Scan(t.ctx, cursor)
		if err != nil {
			return err
		}
		keys = slices.DeleteFunc(keys, func(key string) bool { return key[:1] == internalKey })
		for slice := range slices.Chunk(keys, maxWrites) {
			if err := t.Review(slice); err != nil {
				return err
			}
		}
		if cursor = next; cursor == 0 {
			return nil
		}
	}
}
