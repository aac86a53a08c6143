package broker

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"golang.org/x/sync/errgroup"

	"github.com/fetchpoint/fetchpoint/internal/frontier"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Baseline holds the validators of an earlier run, by frontier.Hash.
type Baseline map[uint64]task.Validators

// baselineShardSize is about how many validators share a state key.
const baselineShardSize = 32

// StoreBaseline stores validators for the tasks that workers will find, and returns the name to look them up under.
func (s State) StoreBaseline(ctx context.Context, run *Run, baseline Baseline) (string, error) {
	shards := make([][]uint64, len(baseline)/baselineShardSize+1)
	for hash := range baseline {
		i := hash % uint64(len(shards))
		shards[i] = append(shards[i], hash)
	}
	name := run.ID + "." + strconv.Itoa(len(shards))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for i, hashes := range shards {
		group.Go(func() error {
			shard := make(Baseline, len(hashes))
			for _, hash := range hashes {
				shard[hash] = baseline[hash]
			}
			data, err := msgpack.Marshal(shard)
			if err != nil {
				return err
			}
			return s.Put(ctx, run.Job, baselineKey(name, uint64(i)), data)
		})
	}
	return name, group.Wait()
}

func baselineKey(name string, shard uint64) string {
	return "since." + task.EscapeSite(name) + "." + strconv.FormatUint(shard, 10)
}

// LookUpBaseline returns a URL's validators, or nil.
func (s State) LookUpBaseline(ctx context.Context, job, name, url string) (*task.Validators, error) {
	shards, _ := strconv.ParseUint(name[strings.LastIndex(name, ".")+1:], 10, 64)
	hash := frontier.Hash(url)
	data, _, err := s.Get(ctx, job, baselineKey(name, hash%max(shards, 1)))
	if data == nil {
		return nil, err
	}
	var shard Baseline
	if err := msgpack.Unmarshal(data, &shard); err != nil {
		return nil, err
	}
	if validators, ok := shard[hash]; ok {
		return &validators, nil
	}
	return nil, nil
}

const (
	earlierPrefix = "earlier."
	earlierBytes  = 256 << 10
)

// StoreEarlier stores the URLs that an earlier crawl found, which a run is expected to reach again.
func (s State) StoreEarlier(ctx context.Context, run *Run, urls []string) error {
	for part := 0; len(urls) > 0; part++ {
		var lines []byte
		for ; len(urls) > 0 && len(lines) < earlierBytes; urls = urls[1:] {
			lines = append(append(lines, urls[0]...), '\n')
		}
		if err := s.Put(ctx, run.Job, earlierPrefix+run.ID+"."+strconv.Itoa(part), lines); err != nil {
			return err
		}
	}
	return nil
}

// EachEarlier visits what StoreEarlier has stored for a job's runs, or for one of them if run is not "".
func (s State) EachEarlier(ctx context.Context, job, run string, visit func(run, url string) error) error {
	prefix := s.stateSubject(job, earlierPrefix)
	return s.each(ctx, s.streamOf(stateStream, job), prefix+cmp.Or(run, "*")+".*", 1, func(m *Message) error {
		run, _, _ := strings.Cut(strings.TrimPrefix(m.Subject, prefix), ".")
		for url := range strings.FieldsFuncSeq(string(m.Data), func(r rune) bool { return r == '\n' }) {
			if err := visit(run, url); err != nil {
				return err
			}
		}
		return nil
	})
}
