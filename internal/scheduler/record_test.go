package scheduler

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
)

var sample = record{
	Site: "a.example", LastSeq: 9, Rests: []ratelimit.Instant{1, 2},
	Queues: []queue{{Class: Class{Job: "j", Priority: -3}, Tasks: 4, Head: []Span{{1, 0, 4, 1}}, NextPage: 7}},
	Claims: []claim{{Session: 5, ID: 6, Spans: []Span{{2, 1, 3, 0}}}},
	Health: ratelimit.Health{Strikes: 2, Recovered: true, Outages: []ratelimit.Outage{{Origin: "http://a.example", Kind: "dns", DeadUpTo: 8}}},
}

// BenchmarkRecord decodes and encodes a record, as each edit does, with codec and with msgpack at its most compact.
func BenchmarkRecord(b *testing.B) {
	b.Run("codec", func(b *testing.B) {
		stored := sample.encode(1)
		b.ReportAllocs()
		for b.Loop() {
			r, err := decodeRecord(stored)
			if err != nil {
				b.Fatal(err)
			}
			stored = r.encode(1)
		}
		b.ReportMetric(float64(len(stored)-versionBytes), "B/record")
	})
	b.Run("msgpack", func(b *testing.B) {
		var stored bytes.Buffer
		encoder, decoder := msgpack.NewEncoder(&stored), msgpack.NewDecoder(&stored)
		encoder.UseArrayEncodedStructs(true)
		encoder.UseCompactInts(true)
		r, size := &sample, 0
		b.ReportAllocs()
		for b.Loop() {
			err := encoder.Encode(r)
			r, size = new(record), stored.Len()
			if err := errors.Join(err, decoder.Decode(r)); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(size), "B/record")
	})
}

func FuzzRecord(f *testing.F) {
	if again, err := decodeRecord(sample.encode(1)); err != nil || !reflect.DeepEqual(*again, sample) {
		f.Fatalf("read back %+v, error %v", again, err)
	}
	f.Add(sample.encode(1))
	f.Fuzz(func(t *testing.T, stored string) {
		r, err := decodeRecord(stored)
		if err != nil {
			return
		}
		if _, err := decodeRecord(r.encode(1)); err != nil {
			t.Fatal(err)
		}
	})
}
