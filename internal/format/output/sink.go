package output

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
)

const sinkBuffer = 256 << 10

// sink buffers records on their way to a file or stream, and can take back one that is unfinished.
type sink struct {
	out io.Writer
	// device is out if that is a named pipe or the like, and file if it can be cut back.
	device io.Closer
	file   *os.File
	series series
	part   int
	// rotateSize may be zero, and lent is set if another closes the file.
	rotateSize int64
	lent       bool

	// buffer[:whole] holds finished records.
	buffer []byte
	whole  int
	// written counts the bytes in out. If some are of an unfinished record, spilled is set and it began at recordStart.
	written, recordStart int64
	spilled              bool

	// unsynced is set while out has bytes that a power cut could take back.
	unsynced bool
	// folder, if set, holds the files that the records name.
	folder string

	// zip makes a gzip member of each write to out, so that the file can be cut after any of them.
	zip    *gzip.Writer
	zipped bytes.Buffer
	// err is the first failure of the output itself.
	err error
}

func newSink(gzipped bool) *sink {
	s := new(sink)
	if gzipped {
		s.zip = newZip()
	}
	return s
}

func newZip() *gzip.Writer {
	const level = 3 // within a tenth of the default level's size, for less CPU
	zip, _ := gzip.NewWriterLevel(nil, level)
	return zip
}

func (s *sink) open(files series, at Position) error {
	if info, err := os.Stat(files.path); err == nil && isStream(files.path, info) {
		device, err := os.OpenFile(files.path, os.O_WRONLY|os.O_APPEND, 0)
		if err == nil {
			s.out, s.device = device, device
		}
		return err
	}
	file, err := files.cutBack(at)
	if err == nil {
		s.out, s.file, s.series, s.part, s.written = file, file, files, at.Part, at.Offset
		syncName(file.Name())
	}
	return err
}

// isStream also holds for /dev/stdout when a shell has pointed that at a file, which is not ours to cut.
func isStream(path string, info os.FileInfo) bool {
	return !info.Mode().IsRegular() || path == "/dev/stdout"
}

func (s *sink) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *sink) Write(p []byte) (int, error) {
	if len(s.buffer)+len(p) > sinkBuffer {
		s.emitWhole()
	}
	if s.buffer = append(s.buffer, p...); len(s.buffer) > sinkBuffer {
		if !s.spilled {
			s.spilled, s.recordStart = true, s.written
		}
		s.emit(s.buffer)
		s.buffer = s.buffer[:0]
	}
	if s.err != nil {
		return 0, s.err
	}
	return len(p), nil
}

func (s *sink) emitWhole() {
	s.emit(s.buffer[:s.whole])
	s.buffer, s.whole = append(s.buffer[:0], s.buffer[s.whole:]...), 0
}

func (s *sink) emit(p []byte) {
	if len(p) == 0 || s.err != nil {
		return
	}
	if s.zip != nil {
		s.zipped.Reset()
		s.zip.Reset(&s.zipped)
		_, _ = s.zip.Write(p) // writing to a buffer cannot fail
		_ = s.zip.Close()
		p = s.zipped.Bytes()
	}
	n, err := s.out.Write(p)
	s.written, s.unsynced = s.written+int64(n), true
	s.fail(err)
}

func (s *sink) endRecord() { s.whole, s.spilled = len(s.buffer), false }

// dropRecord takes back the unfinished record. If a stream already has part of it, the sink fails with cause.
func (s *sink) dropRecord(cause error) {
	s.buffer = s.buffer[:s.whole]
	switch {
	case !s.spilled:
	case s.file == nil:
		s.fail(fmt.Errorf("the output ends in the middle of a result: %w", cause))
	default:
		s.fail(truncate(s.file, s.recordStart))
		s.written, s.spilled = s.recordStart, false
	}
}

// size is about how large the file will be once flushed; exactly, unless it is gzipped.
func (s *sink) size() int64 {
	if s.zip != nil {
		return s.written + int64(len(s.buffer)+7)/8
	}
	return s.written + int64(len(s.buffer))
}

func (s *sink) full() bool { return s.rotateSize > 0 && s.size() >= s.rotateSize }

func (s *sink) rotate() error {
	if s.sync() != nil {
		return s.err
	}
	if err := s.file.Close(); err != nil {
		return err
	}
	s.file = nil
	return s.open(s.series, Position{Part: s.part + 1})
}

func (s *sink) flush() (at Position, err error) {
	s.emitWhole()
	if s.err == nil && s.file != nil {
		at.Part, at.Offset = s.part, s.written
		at.Tail, err = tailChecksum(s.file, s.written)
		s.fail(err)
	}
	return at, s.err
}

func (s *sink) sync() error {
	s.emitWhole()
	if s.unsynced && s.err == nil {
		if s.folder != "" {
			s.fail(syncFolder(s.folder))
		}
		s.fail(syncStream(s.out))
		s.unsynced = false
	}
	return s.err
}

var errClosed = errors.New("the output is closed")

func (s *sink) close() error {
	if errors.Is(s.err, errClosed) {
		return nil
	}
	s.fail(s.sync())
	if s.file != nil && !s.lent {
		s.fail(s.file.Close())
	} else if s.device != nil {
		s.fail(s.device.Close())
	}
	err := s.err
	s.err = errClosed
	return err
}
