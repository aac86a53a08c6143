package content

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
)

// MaxInMemory is the most stored bytes that a page holds in its Body.
const MaxInMemory = 512 << 10

// alwaysInMemory is the largest body that needs nothing from the Budget.
const alwaysInMemory = 64 << 10

// A declared length is trusted this far; beyond it, memory grows with the bytes that come.
const (
	mostUpFront = 32 << 10
	firstGuess  = 8 << 10
	fileBuffer  = 64 << 10
)

// spool holds a body in memory or, once it is large, in a file that has no name,
// so that a killed process leaves nothing behind. It is then the page's task.Source.
type spool struct {
	expected int64
	size     int64
	budget   *Budget
	// frugal puts all but a small body in a file, as it may wait long to be read.
	frugal bool
	// held is what memory has taken from budget.
	held   int64
	memory []byte
	file   *os.File
	// claimed is what the file has added to spooled.
	claimed int64
	// name is set where an open file cannot be unlinked.
	name string
}

func (s *spool) fill(from io.Reader) error {
	defer s.repay()
	for {
		if len(s.memory) == cap(s.memory) {
			if err := s.makeRoom(); err != nil {
				return err
			}
		}
		n, err := from.Read(s.memory[len(s.memory):cap(s.memory)])
		s.memory, s.size = s.memory[:len(s.memory)+n], s.size+int64(n)
		switch {
		case err == nil:
		case !errors.Is(err, io.EOF):
			return err
		case s.size <= MaxInMemory && s.file == nil:
			return nil
		default:
			err = s.flush()
			s.memory = nil
			return err
		}
	}
}

// makeRoom leaves one byte spare where it knows the length, for the read that finds the end.
func (s *spool) makeRoom() error {
	if s.file != nil || s.size > MaxInMemory || s.frugal && s.size >= alwaysInMemory || s.expected > MaxInMemory && s.size >= fileBuffer {
		return s.flush()
	}
	room := min(max(firstGuess, 2*s.size), MaxInMemory+1)
	if s.expected >= s.size && s.expected <= min(max(mostUpFront, 4*s.size), MaxInMemory) {
		room = s.expected + 1
	}
	switch {
	case room <= alwaysInMemory+1:
	case s.budget.take(room - s.held):
		s.held = room
	case s.size <= alwaysInMemory:
		room = alwaysInMemory + 1
	default:
		return s.flush()
	}
	s.memory = append(make([]byte, 0, room), s.memory...)
	return nil
}

func (s *spool) repay() {
	s.budget.give(s.held)
	s.held = 0
}

func (s *spool) flush() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "fetchpoint-body-"); err == nil && os.Remove(s.file.Name()) != nil {
			s.name = s.file.Name()
		}
	}
	if err == nil {
		err = s.claimDisk()
	}
	if err == nil {
		_, err = s.file.Write(s.memory)
	}
	if err != nil {
		return fmt.Errorf("%w: storing a large body: %w", fetcher.ErrOverloaded, err)
	}
	if s.memory = s.memory[:0]; cap(s.memory) > fileBuffer {
		s.memory = make([]byte, 0, fileBuffer)
	}
	s.repay()
	return nil
}

// spooled counts the bytes that all temporary files have claimed, in steps of diskStep.
var spooled atomic.Int64

const diskStep = 1 << 20

// claimDisk keeps temporary files to half of the disk's room, unless there is just this one.
// The other half is for storing their bodies, if NATS is on the same disk.
func (s *spool) claimDisk() error {
	if s.size <= s.claimed {
		return nil
	}
	s.claimed += diskStep
	all := spooled.Add(diskStep)
	if usage, err := disk.Usage(os.TempDir()); err == nil && all > s.claimed && all > int64(usage.Free) {
		return fmt.Errorf("too little room is left in %s", os.TempDir())
	}
	return nil
}

func (s *spool) reader() byteSource {
	if s.file == nil {
		return bytes.NewReader(s.memory)
	}
	return bufio.NewReaderSize(io.NewSectionReader(s.file, 0, s.size), fileBuffer)
}

func (s *spool) Open() (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(s.file, 0, s.size)), nil
}

func (s *spool) Close() error {
	if s.file == nil {
		return nil
	}
	spooled.Add(-s.claimed)
	s.claimed = 0
	err := s.file.Close()
	if s.name != "" {
		os.Remove(s.name)
	}
	return err
}
