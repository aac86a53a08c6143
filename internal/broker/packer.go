package broker

import (
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Packer groups encoded tasks into parcels. Tasks share one only if the schedule treats them alike.
type Packer struct {
	Job     string
	open    map[packing]int
	parcels []packed
	bytes   int
	scratch []byte
}

type packing struct {
	site, downloader string
	priority         int
	notBefore        int64
	ahead            bool
}

type packed struct {
	site  string
	count int
	tasks []byte
}

// Add packs a task for a site, and returns its encoded form, which is valid until the next call.
func (p *Packer) Add(site string, t *task.Task) ([]byte, error) {
	var err error
	if p.scratch, err = task.AppendTask(p.scratch[:0], t); err != nil {
		return nil, err
	}
	key := packing{site: site, downloader: t.Downloader, priority: t.Priority, notBefore: t.NotBefore.UnixMilli(), ahead: t.State.Ahead}
	i, ok := p.open[key]
	if !ok || p.parcels[i].count == ParcelTasks || len(p.parcels[i].tasks)+len(p.scratch) > ParcelBytes {
		if p.open == nil {
			p.open = map[packing]int{}
		}
		if !ok {
			key.site = strings.Clone(site) // not a slice of the URL, which would stay alive
			p.bytes += 150
		} else {
			key.site = p.parcels[i].site
		}
		i, p.parcels = len(p.parcels), append(p.parcels, packed{site: key.site})
		p.open[key] = i
	}
	parcel := &p.parcels[i]
	p.bytes -= cap(parcel.tasks)
	parcel.count, parcel.tasks = parcel.count+1, append(parcel.tasks, p.scratch...)
	p.bytes += cap(parcel.tasks)
	return p.scratch, nil
}

// Len counts the parcels, and Bytes the memory that they take.
func (p *Packer) Len() int   { return len(p.parcels) }
func (p *Packer) Bytes() int { return p.bytes }

// Take returns parcel i, in the order of their first tasks, and its number of tasks. It frees its memory.
func (p *Packer) Take(i int) (Parcel, int) {
	parcel := p.parcels[i]
	p.parcels[i].tasks = nil
	return Parcel{Job: p.Job, Site: parcel.site, Data: task.AppendParcel(make([]byte, 0, len(parcel.tasks)+3), parcel.count, parcel.tasks)}, parcel.count
}

// TakeAll returns every parcel, and empties the packer.
func (p *Packer) TakeAll() []Parcel {
	parcels := make([]Parcel, p.Len())
	for i := range parcels {
		parcels[i], _ = p.Take(i)
	}
	*p = Packer{Job: p.Job}
	return parcels
}
