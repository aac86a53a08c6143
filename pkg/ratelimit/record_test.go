package ratelimit

import (
	"reflect"
	"testing"
)

func FuzzRecord(f *testing.F) {
	sample := record{
		Site: "a.example", LastSeq: 9, Rests: []Instant{1, 2},
		Queues: []queue{{Class: Class{Job: "j", Priority: -3}, Tasks: 4, Head: []Span{{1, 0, 4, 1}}, NextPage: 7}},
		Claims: []claim{{Session: 5, ID: 6, Spans: []Span{{2, 1, 3, 0}}}},
		Health: Health{Strikes: 2, Outages: []Outage{{Origin: "http://a.example", Kind: "dns", DeadUpTo: 8}}},
	}
	if again, err := decodeRecord(sample.encode()); err != nil || !reflect.DeepEqual(*again, sample) {
		f.Fatalf("read back %+v, error %v", again, err)
	}
	f.Add(sample.encode())
	f.Fuzz(func(t *testing.T, stored string) {
		r, err := decodeRecord(stored)
		if err != nil {
			return
		}
		if _, err := decodeRecord(r.encode()); err != nil {
			t.Fatal(err)
		}
	})
}
