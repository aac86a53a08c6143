package broker

import (
	"encoding/binary"
	"errors"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const blockBytes = 1 << 20

// ErrTooLarge means that a task does not fit in a message.
var ErrTooLarge = errors.New("the task is too large")

// Packer groups tasks into parcels. Tasks share one only if the schedule treats them alike.
// It holds millions in little more than their encoded size, and gives the collector nothing to scan.
type Packer struct {
	Job string

	// blocks hold items: the place of the next task in the parcel, a length, and that many bytes.
	blocks      [][]byte
	used, tasks int
	parcels     []packed
	// open maps the hash of what tasks must share to the parcel that is being filled. Should two
	// hashes ever collide, the worker moves the stray tasks on.
	open    map[uint64]int32
	scratch []byte
}

// place is a block's number and an offset in it. An item can overrun its block, but starts within it.
type place uint32

type packed struct {
	key               uint64
	site, first, last place
	count, bytes      int32
}

// Add packs a task for a site. It returns ErrTooLarge if the task's encoded size passes limit.
func (p *Packer) Add(site string, t *task.Task, limit int) (err error) {
	p.scratch = append(append(append(p.scratch[:0], site...), ' '), t.Downloader...)
	p.scratch = binary.AppendVarint(binary.AppendVarint(append(p.scratch, ' '), int64(t.Priority)), t.NotBefore.UnixMilli())
	if t.State.Front {
		p.scratch = append(p.scratch, 0)
	}
	key := xxh3.HashString(site)<<32 | xxh3.Hash(p.scratch)>>32
	if p.scratch, err = task.AppendTask(p.scratch[:0], t); err != nil {
		return err
	}
	if len(p.scratch) > limit {
		return ErrTooLarge
	}
	p.add(key, site, p.scratch)
	return nil
}

func (p *Packer) add(key uint64, site string, encoded []byte) {
	at := p.store(encoded)
	p.tasks++
	i, ok := p.open[key]
	if ok && p.parcels[i].count < parcelTasks && int(p.parcels[i].bytes)+len(encoded) <= parcelBytes {
		parcel := &p.parcels[i]
		binary.LittleEndian.PutUint32(p.item(parcel.last), uint32(at))
		parcel.last, parcel.count, parcel.bytes = at, parcel.count+1, parcel.bytes+int32(len(encoded))
		return
	}
	parcel := packed{key: key, first: at, last: at, count: 1, bytes: int32(len(encoded))}
	if ok {
		parcel.site = p.parcels[i].site
	} else {
		parcel.site = p.store([]byte(site))
	}
	if p.open == nil {
		p.open = map[uint64]int32{}
	}
	p.open[key] = int32(len(p.parcels))
	p.parcels = append(p.parcels, parcel)
}

func (p *Packer) store(data []byte) place {
	if p.used == 0 || len(p.blocks[p.used-1])+len(data)+16 > blockBytes {
		p.used++
		if p.used > len(p.blocks) {
			p.blocks = append(p.blocks, make([]byte, 0, min(len(p.blocks), 1)*blockBytes))
		}
	}
	block := &p.blocks[p.used-1]
	at := place((p.used-1)*blockBytes + len(*block))
	*block = append(binary.AppendUvarint(append(*block, 0, 0, 0, 0), uint64(len(data))), data...)
	return at
}

func (p *Packer) item(at place) []byte { return p.blocks[at/blockBytes][at%blockBytes:] }

func (p *Packer) load(at place) (data []byte, next place) {
	item := p.item(at)
	size, n := binary.Uvarint(item[4:])
	return item[4+n:][:size], place(binary.LittleEndian.Uint32(item))
}

// Len counts the parcels.
func (p *Packer) Len() int { return len(p.parcels) }

// Bytes is about the memory in use. It must stay under 4 GiB.
func (p *Packer) Bytes() int { return p.used*blockBytes + 40*len(p.parcels) + 40*len(p.open) }

// Parcel returns parcel i, in the order of their first tasks.
func (p *Packer) Parcel(i int) Parcel {
	parcel := p.parcels[i]
	site, _ := p.load(parcel.site)
	data := task.AppendParcel(make([]byte, 0, parcel.bytes+3), int(parcel.count), nil)
	for at, left := parcel.first, parcel.count; left > 0; left-- {
		var encoded []byte
		encoded, at = p.load(at)
		data = append(data, encoded...)
	}
	return Parcel{Job: p.Job, Site: string(site), Data: data, Tasks: int(parcel.count)}
}

// TakeAll returns every parcel, and empties the packer.
func (p *Packer) TakeAll() []Parcel {
	parcels := make([]Parcel, p.Len())
	for i := range parcels {
		parcels[i] = p.Parcel(i)
	}
	p.Reset()
	return parcels
}

// Reset empties the packer, and keeps its memory for the next tasks.
func (p *Packer) Reset() {
	for i := range p.blocks {
		p.blocks[i] = p.blocks[i][:0]
	}
	p.used, p.tasks, p.parcels = 0, 0, p.parcels[:0]
	clear(p.open)
}
