// Package scheduler knows which site is due, and leases its rate tokens to workers, with tasks to do under them.
//
// A Scheduler holds all the logic. A Store, in Redis or in memory, only keeps state: one
// record for each site, changed by compare-and-set, and sorted sets that say when to look at
// a record next. Everything in a store can be rebuilt from the task stream.
package scheduler

import (
	"context"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

// Store keeps the state of a fleet's Schedulers. NewRedisStore and NewMemoryStore make one.
type Store interface {
	// Exchange applies a request atomically, in the order of its fields. Sent again with
	// the same number, it repeats its verdicts and leaves the writes alone.
	Exchange(ctx context.Context, r *Request) (*Reply, error)
	// Scan lists record keys, some more than once. It starts, and has ended, at cursor zero.
	Scan(ctx context.Context, cursor uint64) (keys []string, next uint64, err error)
	Close() error
}

const (
	// A score below firstDueScore is a parcel's sequence: ready, oldest first. Any other is an Instant.
	firstDueScore = 1e15
	// A picked member comes due again after reservation, in case its picker dies.
	reservation = 2 * time.Second
	// A record starts with a random version of this many bytes.
	versionBytes = 8
	// maxNoteBytes caps the cache of notes, which drops its older half when full.
	maxNoteBytes = 128 << 20
)

// The field order of these types is the layout that exchange.lua reads and writes.

type Request struct {
	// Session is zero to start one. Number counts its requests, and Epoch is the one it began in.
	// Expiry is how long the store has promised to keep it.
	Session, Epoch, Expiry ratelimit.Instant
	Number                 int64
	// Lease and LeaderLease are in microseconds. A zero Lease ends the session.
	Lease, LeaderLease int64
	// Known is the store's identity when the fleet last used it, or "" for a new fleet.
	// Identity is the one to take if the store is empty.
	Known, Identity string
	// Sessions and Lanes come back if List is set, or if the lanes are no longer at LanesVersion.
	List         bool
	LanesVersion int64
	// Reset empties the store and ends every session, in place of all that follows.
	Reset bool

	Writes []write
	// Drops removes members whatever any record says.
	Drops    []member
	NewNotes []entry
	Reads    []string
	Notes    []string
	// Want bounds all Picks together, apart from those that are Free.
	Want  int
	Picks []pick
	Peeks []peek
	// Horizon, if not zero, asks for the Agenda of so many microseconds.
	Horizon int64
}

// write happens only if the record is at Version ("" if absent) and all of Requires exist.
type write struct {
	Key, Version string
	Requires     []member
	// Entries are the record and its pages. An empty value deletes.
	Entries []entry
	Places  []member
	Drops   []member
	Counts  []count
}

type entry struct{ Key, Value string }

type member struct {
	Set, Name string
	Score     int64
}

// count is a lane's number of tasks, or a change to it.
type count struct {
	Lane  string
	Tasks int64
}

// pick reserves up to Limit members: those that have come due, then those that are ready.
type pick struct {
	Set   string
	Limit int
	Free  bool
	// Early also takes members that are not yet due.
	Early bool
}

// peek reads the Limit highest members of a set, and counts those that are ready or due.
type peek struct {
	Set   string
	Limit int
}

type Reply struct {
	Now ratelimit.Instant
	// Session is zero if the session has lapsed: then nothing was done.
	Session, Epoch ratelimit.Instant
	Identity       string
	// RecoveryEnd is when the last lease that the store forgot, if it lost data, has surely lapsed.
	RecoveryEnd  ratelimit.Instant
	Leader       bool
	LanesVersion int64

	Listed   bool
	Sessions []member // scored by their expiry
	Lanes    []count

	// Verdicts has one byte for each write, and Current the record of each that failed.
	Verdicts string
	Current  []string
	Reads    []string
	Notes    []string
	Picks    []picked
	Peeks    []peeked
	// Agenda names the lanes and later sets that have a member ready, or due within the Horizon.
	Agenda []string
}

const (
	written  = 'w'
	conflict = 'c'
	missing  = 'm' // a required member
)

type picked struct {
	Names, Records []string
	// Next is the lowest score left, or -1. It is 0 if the pick was cut short by a limit.
	Next int64
}

type peeked struct {
	Names []string
	Due   int64
	// Highest is the score of the first of Names.
	Highest int64
	Size    int64
}
