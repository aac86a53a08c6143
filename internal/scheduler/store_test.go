package scheduler

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

// Scores lie far from the present, so that the stores' two clocks agree on what is due.
const (
	longPast  = int64(1.1e15)
	farFuture = int64(8e15)
)

// caller is one session with a store.
type caller struct {
	store Store
	last  Reply
	sent  int64
}

func (c *caller) send(t *rapid.T, r Request) *Reply {
	c.sent++
	r.Session, r.Epoch, r.Number, r.Lease, r.Identity, r.List = c.last.Session, c.last.Epoch, c.sent, time.Hour.Microseconds(), "one", true
	answer, err := c.store.Exchange(t.Context(), &r)
	if err != nil {
		t.Fatal(err)
	}
	c.last = *answer
	return answer
}

// comparable prints a reply without what depends on the store's clock.
func (r Reply) comparable() string {
	slices.SortFunc(r.Lanes, func(a, b count) int { return strings.Compare(a.Lane, b.Lane) })
	for i := range r.Peeks {
		if p := &r.Peeks[i]; max(p.Highest-int64(r.Now), int64(r.Now)-p.Highest) < int64(time.Hour/time.Microsecond) {
			p.Highest = 0 // a reservation, by each store's own clock
		}
	}
	return fmt.Sprintf("live %v leader %v sessions %d lanes %v verdicts %q current %q reads %q notes %q picks %+v peeks %+v agenda %q",
		r.Session != 0, r.Leader, len(r.Sessions), r.Lanes, r.Verdicts, r.Current, r.Reads, r.Notes, r.Picks, r.Peeks, r.Agenda)
}

var (
	someKey     = rapid.SampledFrom([]string{"a", "b", "c", "\x00page:1", "é"})
	someSet     = rapid.SampledFrom([]string{"lane:j:0:", "lane:k:1:http", idleSet})
	someVersion = rapid.SampledFrom([]string{"", "version1", "version2"})
	someMember  = rapid.Custom(func(t *rapid.T) member {
		base := rapid.SampledFrom([]int64{1, longPast, farFuture}).Draw(t, "base")
		return member{someSet.Draw(t, "set"), someKey.Draw(t, "name"), base + rapid.Int64Range(0, 2).Draw(t, "score")}
	})
)

// drawRequest keeps to what a scheduler sends: one write a record, and no member both placed and dropped.
func drawRequest(t *rapid.T) (r Request) {
	for _, key := range rapid.SliceOfNDistinct(someKey, 0, 3, rapid.ID).Draw(t, "keys") {
		w := write{Key: key, Version: someVersion.Draw(t, "version"), Entries: []entry{{key, someVersion.Draw(t, "value")}}}
		if w.Entries[0].Value != "" {
			w.Entries[0].Value += string(rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "record"))
		}
		for _, m := range rapid.SliceOfNDistinct(someMember, 0, 3, func(m member) string { return m.Set }).Draw(t, "members") {
			list := rapid.SampledFrom([]*[]member{&w.Places, &w.Places, &w.Places, &w.Drops, &w.Requires}).Draw(t, "list")
			m.Name = key
			*list = append(*list, m)
		}
		if rapid.Bool().Draw(t, "counts") {
			w.Counts = []count{{"lane:" + key, rapid.Int64Range(-2, 3).Draw(t, "change")}}
		}
		r.Writes = append(r.Writes, w)
	}
	r.Drops = rapid.SliceOfN(someMember, 0, 1).Draw(t, "drops")
	r.Reads, r.Notes = rapid.SliceOfN(someKey, 0, 3).Draw(t, "reads"), rapid.SliceOfN(someKey, 0, 2).Draw(t, "notes")
	for _, key := range rapid.SliceOfN(someKey, 0, 1).Draw(t, "new notes") {
		r.NewNotes = append(r.NewNotes, entry{key, rapid.StringN(1, 4, -1).Draw(t, "note")})
	}
	r.LeaderLease = rapid.SampledFrom([]int64{0, time.Hour.Microseconds()}).Draw(t, "leader lease")
	r.Want = rapid.IntRange(0, 4).Draw(t, "want")
	for _, set := range rapid.SliceOfNDistinct(someSet, 0, 2, rapid.ID).Draw(t, "picks") {
		r.Picks = append(r.Picks, pick{set, rapid.IntRange(1, 3).Draw(t, "limit"), rapid.Bool().Draw(t, "free"), rapid.Bool().Draw(t, "early")})
	}
	for _, set := range rapid.SliceOfN(someSet, 0, 2).Draw(t, "peeks") {
		r.Peeks = append(r.Peeks, peek{set, rapid.IntRange(1, 3).Draw(t, "limit")})
	}
	r.Horizon = rapid.SampledFrom([]int64{0, 1}).Draw(t, "horizon")
	r.Reset = rapid.IntRange(0, 30).Draw(t, "reset") == 17
	return r
}

func TestBothStoresAnswerAlike(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	shared := connect(t, server)
	rapid.Check(t, func(rt *rapid.T) {
		server.Do(t, "FLUSHALL")
		var callers [2][2]caller
		for i := range callers {
			callers[i][1].store = shared
		}
		callers[0][0].store = NewMemoryStore(clock.System, false)
		callers[1][0].store = callers[0][0].store
		for range rapid.IntRange(1, 25).Draw(rt, "requests") {
			r, pair := drawRequest(rt), &callers[rapid.IntRange(0, 1).Draw(rt, "session")]
			r.Reset = r.Reset && pair[0].last.Session != 0
			inMemory, inRedis := pair[0].send(rt, r), pair[1].send(rt, r)
			if a, b := inMemory.comparable(), inRedis.comparable(); a != b {
				rt.Fatalf("to %+v\nmemory says %s\nRedis says  %s", r, a, b)
			}
			// A reservation ends by the clock, so take the picked members out.
			var taken Request
			for i, found := range inMemory.Picks {
				for _, name := range found.Names {
					taken.Drops = append(taken.Drops, member{Set: r.Picks[i].Set, Name: name})
				}
			}
			if taken.LeaderLease = r.LeaderLease; len(taken.Drops) > 0 {
				pair[0].send(rt, taken)
				pair[1].send(rt, taken)
			}
		}
	})
}

func TestAQueueHandsOutEachTaskOnceInOrder(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		type place struct {
			seq   uint64
			index int
		}
		places := func(spans []Span) (all []place) {
			for _, s := range spans {
				for i := s.From; i < s.To; i++ {
					all = append(all, place{s.Seq, i})
				}
			}
			return all
		}
		var q queue
		var want []place
		pages, seq := map[uint64]*page{}, uint64(0)
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for range rapid.IntRange(1, 2*pageSpans).Draw(t, "parcels") {
					seq++
					s := Span{Seq: seq, To: 1 + int(seq%3)}
					if full := q.push(s); full != nil {
						pages[full.Spans[0].Seq] = full
					}
					want = append(want, places([]Span{s})...)
				}
			},
			"take": func(t *rapid.T) {
				if len(q.Head) == 0 && q.NextPage != 0 {
					q.absorb(pages[q.NextPage])
				}
				taken := q.take(rapid.IntRange(1, 300).Draw(t, "limit"))
				got := places(taken)
				if len(got) > len(want) || !slices.Equal(got, want[:len(got)]) || len(got) == 0 && len(want) > 0 {
					t.Fatalf("took %v of %v", got, want)
				}
				done := rapid.IntRange(0, len(taken)).Draw(t, "done")
				q.giveBack(taken[done:])
				want = want[len(places(taken[:done])):]
			},
			"cut": func(t *rapid.T) {
				if len(q.front()) == 0 {
					t.Skip("nothing is at the front")
				}
				before := places(slices.Concat(q.Head, q.Tail))
				paged := slices.DeleteFunc(slices.Clone(want), func(p place) bool { return slices.Contains(before, p) })
				q.cut(rapid.Uint64().Draw(t, "chance"))
				after := places(slices.Concat(q.Head, q.Tail))
				if len(after) != len(before) || slices.ContainsFunc(before, func(p place) bool { return !slices.Contains(after, p) }) {
					t.Fatalf("%v became %v", before, after)
				}
				want = slices.Concat(places(q.Head), paged, places(q.Tail))
			},
			"store": func(t *rapid.T) {
				var again queue
				if err := decode(encode(nil, q.code), again.code); err != nil || !reflect.DeepEqual(places(again.Head), places(q.Head)) {
					t.Fatalf("read back %v, error %v", again, err)
				}
				q = again
			},
		})
	})
}
