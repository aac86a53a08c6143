package backlog

import (
	"math/bits"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
)

const (
	// A site's first sharedParcels full parcels travel with other sites', and the rest in segments of as many.
	sharedParcels = 32
	fullParcel    = 64
	// Past these, a Packer empties itself.
	maxOpenBytes  = 32 << 20
	maxLargeSites = 100_000
)

// Packer makes segments of parcels. The same parcels always give the same segments, so that an interrupted seeder can skip those stored.
type Packer struct {
	size broker.SegmentSize
	emit func(broker.Parcel) error
	// now, if set, keeps apart the parcels that are due at very different distances from it.
	now time.Time

	open map[Label]*openSegment
	// order has the keys of open, oldest first.
	order     []Label
	openBytes int
	// fullParcels counts each large site's.
	fullParcels map[string]int
}

type openSegment struct {
	label          Label
	job            string
	data           []byte
	parcels, tasks int
}

// NewPacker returns a Packer that hands each segment to emit.
func NewPacker(size broker.SegmentSize, emit func(broker.Parcel) error) *Packer {
	size.Bytes = min(size.Bytes, maxSegmentBytes)
	return &Packer{size: size, emit: emit, open: map[Label]*openSegment{}, fullParcels: map[string]int{}}
}

// Add takes a parcel whose Tasks is set.
func (p *Packer) Add(parcel broker.Parcel) error {
	first := firstTask(&parcel)
	label, most := Label{Priority: first.Priority, Downloader: first.Downloader, Due: minuteOf(first.NotBefore)}, p.size.Parcels
	if parcel.Tasks >= fullParcel {
		p.fullParcels[parcel.Site]++
	}
	if full := p.fullParcels[parcel.Site]; full > sharedParcels {
		label.Site, most = parcel.Site, min(most, sharedParcels)
	} else {
		label.Early = full > 0
	}
	key := label
	if key.Due = min(label.Due, 1); !p.now.IsZero() {
		key.Due = int64(bits.Len64(uint64(max(label.Due-minuteOf(p.now), 0))))
	}
	s := p.open[key]
	if s == nil {
		s = &openSegment{job: parcel.Job}
		p.open[key], p.order = s, append(p.order, key)
	}
	if s.parcels >= most || len(s.data)+len(parcel.Site)+len(parcel.Data)+16 > p.size.Bytes {
		if err := p.close(s); err != nil {
			return err
		}
	}
	if s.parcels == 0 || label.Due < s.label.Due {
		s.label = label
	}
	before := len(s.data)
	s.data, s.parcels, s.tasks = appendParcel(s.data, &parcel), s.parcels+1, s.tasks+parcel.Tasks
	if p.openBytes += len(s.data) - before; p.openBytes > maxOpenBytes || len(p.fullParcels) > maxLargeSites {
		return p.Flush()
	}
	return nil
}

func (p *Packer) close(s *openSegment) error {
	if s.parcels == 0 {
		return nil
	}
	segment := broker.Parcel{Job: s.job, Label: s.label.String(), Tasks: s.tasks, Data: encoder().EncodeAll(s.data, nil)}
	p.openBytes -= len(s.data)
	*s = openSegment{job: s.job}
	return p.emit(segment)
}

// Flush emits the segments that are not full.
func (p *Packer) Flush() error {
	for _, key := range p.order {
		if err := p.close(p.open[key]); err != nil {
			return err
		}
	}
	clear(p.open)
	clear(p.fullParcels)
	p.order = p.order[:0]
	return nil
}
