package frontier

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
)

// entry is one message of a seen set's log, in version 2. Its structs are msgpack arrays, so a new field needs a new version.
type entry struct {
	// Nonce lets a writer tell its own entry from another's.
	Nonce uint64
	// Seeds come from a seeder, which does not read the log. Such an entry has nothing else.
	Seeds   []Seed
	Changes []change
	Counts  *counts
	// Examples are there if they have changed. Otherwise ExamplesAt names the entry that has them.
	Examples   *examples
	ExamplesAt uint64
}

// Seed is a URL that a seeder is about to queue.
type Seed struct {
	Hash uint64
	Site SiteID
}

// MaxSeeds fit in one entry.
const MaxSeeds = 25_000

func (e *entry) encode() []byte {
	var out bytes.Buffer
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(&out)
	encoder.UseArrayEncodedStructs(true)
	encoder.UseCompactInts(true)
	_ = encoder.Encode(e) // neither these types nor a buffer can fail
	return out.Bytes()
}

func decodeEntry(data []byte) (*entry, error) {
	e := new(entry)
	if err := msgpack.Unmarshal(data, e); err != nil {
		return nil, fmt.Errorf("an entry of a crawl's seen set is garbled: %w", err)
	}
	return e, nil
}

// SeedEntry returns the entry that announces seeds.
func SeedEntry(seeds []Seed) []byte { return (&entry{Seeds: seeds}).encode() }

// Entry returns what to store for a batch, or nil if it has changed nothing.
func (b *Batch) Entry(nonce uint64) []byte {
	summary := &b.set.summary
	if len(b.changes) == 0 && summary.counts == b.before.counts {
		summary.examples = b.before.examples
		return nil
	}
	b.set.refreshExamples()
	e := entry{Nonce: nonce, Changes: b.changes, Counts: &summary.counts, ExamplesAt: summary.examplesAt}
	if !summary.examples.equal(&b.before.examples) {
		e.Examples = &summary.examples
	}
	return e.encode()
}

// Apply takes the next entry of the log, which has a sequence number.
func (s *Set) Apply(seq uint64, data []byte) error {
	e, err := decodeEntry(data)
	if err != nil {
		return err
	}
	for _, seed := range e.Seeds {
		if !s.records[seed.Hash].Status.admitted() {
			s.put(change{URL: seed.Hash, Record: record{Status: queued, Standing: Standing{Seed: true}, Share: seed.Site, Host: seed.Site}})
		}
	}
	for _, c := range e.Changes {
		s.put(c)
	}
	if e.Counts != nil {
		s.summary.counts = *e.Counts
	}
	if e.Examples != nil {
		s.summary.examples, s.summary.examplesAt = *e.Examples, seq
	}
	return nil
}

// ApplyVersion1 takes an entry of the first format: a nonce, and the hashes of URLs that were queued.
func (s *Set) ApplyVersion1(data []byte) {
	const size = 8
	for rest := data[min(size, len(data)):]; len(rest) >= size; rest = rest[size:] {
		if url := binary.LittleEndian.Uint64(rest); !s.records[url].Status.admitted() {
			s.put(change{URL: url, Record: record{Status: ended}})
		}
	}
}
