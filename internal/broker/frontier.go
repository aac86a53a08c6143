package broker

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Frontiers are the seen sets of crawls and sitemaps.
type Frontiers struct{ *conn }

// A frontier's ledger is a series of messages in the task stream. Each is a nonce and the
// hashes of URLs that were queued in the same atomic batch, so none is queued twice or lost.
const (
	nonceBytes   = 8
	ledgerHashes = 50_000
)

// URLHash identifies a URL in a ledger or baseline.
func URLHash(url string) uint64 { return xxh3.HashString(url) }

// FoundKey is the key of a task that a crawl or sitemap found.
func FoundKey(frontier, url string) string {
	return frontier + "~" + strconv.FormatUint(URLHash(url), 36)
}

func ledgerEntry(hashes []uint64) []byte {
	entry := make([]byte, nonceBytes, nonceBytes+8*len(hashes))
	rand.Read(entry)
	for _, hash := range hashes {
		entry = binary.LittleEndian.AppendUint64(entry, hash)
	}
	return entry
}

func (fs Frontiers) ledgerSubject(job, frontier string) string {
	return fs.subject("frontier", job, task.EscapeSite(frontier))
}

// NoteSeeds enters a crawl's seeds in its ledger.
func (fs Frontiers) NoteSeeds(ctx context.Context, job, frontier string, hashes []uint64) error {
	for part := range slices.Chunk(hashes, ledgerHashes) {
		if _, err := fs.publish(ctx, "queue tasks", &nats.Msg{Subject: fs.ledgerSubject(job, frontier), Data: ledgerEntry(part)}); err != nil {
			return err
		}
	}
	return nil
}

// Frontier is this process's copy of the URLs that one crawl has queued.
type Frontier struct {
	conn         *conn
	job, subject string

	mu      sync.Mutex
	seen    map[uint64]struct{}
	waiting []*admission

	committing sync.Mutex
	seq        uint64
}

// Found is a task to admit.
type Found struct {
	Site string
	// Hash is that of its URL. With no Task, the URL is only entered.
	Hash uint64
	Task *task.Task
	// Budget is the most URLs that the frontier may then hold.
	Budget int
}

type admission struct {
	found []Found
	done  bool
}

// Open opens a crawl's ledger.
func (fs Frontiers) Open(job, name string) *Frontier {
	return &Frontier{conn: fs.conn, job: job, subject: fs.ledgerSubject(job, name), seen: map[uint64]struct{}{}}
}

// Close lets a Frontier live in a cache.
func (f *Frontier) Close() error { return nil }

// Admit queues the tasks whose URLs are new. Calls that wait for each other share a commit.
func (f *Frontier) Admit(ctx context.Context, found []Found) error {
	f.mu.Lock()
	mine := &admission{found: slices.DeleteFunc(found, func(one Found) bool { return !f.fresh(one, 0) })}
	if len(mine.found) == 0 {
		f.mu.Unlock()
		return nil
	}
	f.waiting = append(f.waiting, mine)
	f.mu.Unlock()

	f.committing.Lock()
	defer f.committing.Unlock()
	if mine.done {
		return nil
	}
	f.mu.Lock()
	group := f.waiting
	f.waiting = nil
	f.mu.Unlock()
	if !slices.Contains(group, mine) { // the commit that took it failed
		group = append(group, mine)
	}
	var all []Found
	for _, a := range group {
		all = append(all, a.found...)
	}
	if err := f.commitAll(ctx, all); err != nil {
		return err
	}
	for _, a := range group {
		a.done = true
	}
	return nil
}

func (f *Frontier) fresh(one Found, alsoAdmitted int) bool {
	_, seen := f.seen[one.Hash]
	return !seen && len(f.seen)+alsoAdmitted < one.Budget
}

func (f *Frontier) commitAll(ctx context.Context, found []Found) error {
	for stale := f.seq == 0; len(found) > 0; {
		if stale {
			if err := f.catchUp(ctx); err != nil {
				return err
			}
		}
		taken, err := f.commit(ctx, found)
		if stale = errors.Is(err, ErrChanged); err == nil {
			found = found[taken:]
		} else if !stale {
			return err
		}
	}
	return nil
}

// commit queues as many of found as fit in one batch, and returns how many it has dealt with.
func (f *Frontier) commit(ctx context.Context, found []Found) (taken int, err error) {
	packer, admitted := Packer{Job: f.job}, map[uint64]bool{}
	var hashes []uint64
	for ; taken < len(found) && packer.Len() < MaxBatch && packer.Bytes() < 8<<20 && len(hashes) < ledgerHashes; taken++ {
		one := found[taken]
		if admitted[one.Hash] || !f.fresh(one, len(hashes)) {
			continue
		}
		if admitted[one.Hash], hashes = true, append(hashes, one.Hash); one.Task != nil {
			if err := packer.Add(one.Site, one.Task, f.conn.maxMessage()); err != nil {
				return 0, err
			}
		}
	}
	if len(hashes) == 0 {
		return taken, nil
	}
	entry := ledgerEntry(hashes)
	seq, err := f.conn.commit(ctx, packer.TakeAll(), expecting(f.subject, entry, f.seq))
	if err != nil {
		return 0, err
	}
	return taken, f.absorb(&Message{Seq: seq, Data: entry})
}

func (f *Frontier) catchUp(ctx context.Context) error {
	before := f.seq
	seq, err := f.conn.readAll(ctx, f.conn.tasksStream(), f.subject, before, f.absorb)
	if err == nil && seq == before && seq != 0 {
		// Nothing new, yet a commit lost: the ledger has gone with its job.
		if last, failure := f.conn.get(ctx, f.conn.tasksStream(), query{Last: f.subject}); last == nil {
			return errors.Join(failure, ErrNoJob)
		}
	}
	return err
}

func (f *Frontier) absorb(m *Message) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for rest := m.Data[min(nonceBytes, len(m.Data)):]; len(rest) >= 8; rest = rest[8:] {
		f.seen[binary.LittleEndian.Uint64(rest)] = struct{}{}
	}
	f.seq = m.Seq
	return nil
}
