package broker

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	binBits = 10
	// A window that is not packed into segments is merged so many bins at a time. That decides its parcels,
	// which must be those of the first release, as its interrupted runs are resumed by counting them.
	coarseBins = 16
	// maxSpill ends a window.
	maxSpill = 12 << 30
	// From manyParcels on, the order of the input gives way to that of the keys. A site's parcels from
	// several windows are then read, and deleted, near its neighbours', which spares NATS's block cache.
	manyParcels = 10_000
)

// Sorter is a Packer for more tasks than fit in memory. A list that is shuffled over many sites
// would make a parcel of every few tasks, so it goes to a temporary file in sorted runs, which
// are merged a bin of keys at a time. The same tasks always give the same parcels.
type Sorter struct {
	packer Packer
	limit  int

	file *os.File
	size int64
	// spilled counts the parcels in the file, and crowded is set once that should grow no more.
	spilled int
	crowded bool
	// runs has, for each run, where each of its bins starts and the last one ends.
	runs [][1<<binBits + 1]int64
}

// NewSorter returns a Sorter that uses about limit bytes of memory.
func NewSorter(job string, limit int) *Sorter { return &Sorter{packer: Packer{Job: job}, limit: limit} }

// Add is like Packer.Add.
func (s *Sorter) Add(site string, t *task.Task, limit int) error { return s.packer.Add(site, t, limit) }

// MakeRoom reports false if memory is full of parcels that more input would not improve. Drain it then.
func (s *Sorter) MakeRoom() (bool, error) {
	switch p := &s.packer; {
	case p.Bytes() <= s.limit:
		return true, nil
	case len(s.runs) == 0 && (p.tasks >= p.Len()*parcelTasks/2 || p.Len() < manyParcels):
		return false, nil
	}
	err := s.spill()
	return !s.crowded, err
}

// Spilled reports whether the tasks have outgrown the memory.
func (s *Sorter) Spilled() bool { return len(s.runs) > 0 }

// MostParcels is an upper bound on what Drain will yield.
func (s *Sorter) MostParcels() int { return s.spilled + s.packer.Len() }

// sort uses only the half of a key that comes from the site, as a resumed run may have another not-before time.
func (s *Sorter) sort() {
	slices.SortFunc(s.packer.parcels, func(a, b packed) int { return cmp.Or(cmp.Compare(a.key>>32, b.key>>32), cmp.Compare(a.first, b.first)) })
}

// spill writes each parcel as its key, the lengths of its site and its data, and those.
func (s *Sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "fetchpoint-tasks-"); err != nil {
			return spillError(err)
		}
		_ = os.Remove(s.file.Name()) // so that a killed seeder leaves nothing; on Windows, Close does it
	}
	s.sort()
	out := bufio.NewWriterSize(io.NewOffsetWriter(s.file, s.size), 1<<20)
	var bins [1<<binBits + 1]int64
	bin := 0
	for i := 0; i <= s.packer.Len(); i++ {
		for ; bin < len(bins) && (i == s.packer.Len() || uint64(bin) <= s.packer.parcels[i].key>>(64-binBits)); bin++ {
			bins[bin] = s.size
		}
		if i < s.packer.Len() {
			parcel := s.packer.Parcel(i)
			record := binary.LittleEndian.AppendUint64(out.AvailableBuffer(), s.packer.parcels[i].key)
			record = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(record, uint32(len(parcel.Site))), uint32(len(parcel.Data)))
			n, _ := out.Write(append(append(record, parcel.Site...), parcel.Data...)) // Flush reports the error
			s.size += int64(n)
		}
	}
	usage, err := disk.Usage(os.TempDir())
	s.runs, s.spilled = append(s.runs, bins), s.spilled+s.packer.Len()
	s.crowded = s.size > maxSpill || err == nil && s.size > int64(usage.Free)
	s.packer.Reset()
	return spillError(out.Flush())
}

func spillError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot sort a large list in a temporary file; TMPDIR chooses its folder: %w", err)
}

// Drain yields every parcel, and empties the sorter.
func (s *Sorter) Drain(forSegments bool, yield func(Parcel) error) error {
	defer func() { s.packer.Reset(); s.runs, s.size, s.spilled, s.crowded = nil, 0, 0, false }()
	if len(s.runs) == 0 {
		if s.packer.Len() >= manyParcels {
			s.sort()
		}
		return s.emit(yield)
	}
	if err := s.spill(); err != nil {
		return err
	}
	step := coarseBins
	if forSegments {
		step = 1
	}
	for bin := 0; bin < 1<<binBits; bin += step {
		for _, run := range s.runs {
			if err := s.load(io.NewSectionReader(s.file, run[bin], run[bin+step]-run[bin]), yield); err != nil {
				return err
			}
		}
		s.sort()
		if err := s.emit(yield); err != nil {
			return err
		}
	}
	return spillError(s.file.Truncate(0))
}

func (s *Sorter) load(section io.Reader, yield func(Parcel) error) error {
	in, head, rest := bufio.NewReaderSize(section, 64<<10), [16]byte{}, []byte(nil)
	for {
		if _, err := io.ReadFull(in, head[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return spillError(err)
		}
		siteBytes, dataBytes := int(binary.LittleEndian.Uint32(head[8:])), int(binary.LittleEndian.Uint32(head[12:]))
		rest = slices.Grow(rest[:0], siteBytes+dataBytes)[:siteBytes+dataBytes]
		if _, err := io.ReadFull(in, rest); err != nil {
			return spillError(err)
		}
		site := string(rest[:siteBytes])
		for _, encoded := range task.SplitParcel(rest[siteBytes:]) {
			s.packer.add(binary.LittleEndian.Uint64(head[:]), site, encoded)
		}
		if s.packer.Bytes() > s.limit { // one site can have most of the tasks
			if err := s.emit(yield); err != nil {
				return err
			}
		}
	}
}

func (s *Sorter) emit(yield func(Parcel) error) error {
	defer s.packer.Reset()
	for i := range s.packer.Len() {
		if err := yield(s.packer.Parcel(i)); err != nil {
			return err
		}
	}
	return nil
}

// Close removes the temporary file.
func (s *Sorter) Close() {
	if s.file != nil {
		s.file.Close()
		_ = os.Remove(s.file.Name()) // already gone, but on Windows
	}
}
