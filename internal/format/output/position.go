package output

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const positionVersion = 1

// Position is a point between two results in the output. The zero value is before everything.
type Position struct {
	Version int    `json:"v,omitempty"`
	Format  string `json:"format,omitempty"`
	// Part counts rotations, and Offset the bytes in that part's file.
	Part   int   `json:"part,omitempty"`
	Offset int64 `json:"offset,omitempty"`
	// Tail is a checksum of the bytes just before Offset, by which another file is told apart.
	Tail uint32 `json:"tail,omitempty"`
}

// ErrCannotResume is wrapped in Open's error when the output no longer holds what a Position
// says. Nothing was changed, and opening with the zero Position starts afresh.
var ErrCannotResume = errors.New("cannot resume the output")

func (p Position) check(format string) error {
	switch {
	case p.Version > positionVersion:
		return fmt.Errorf("%w: a newer version of this program wrote it", ErrCannotResume)
	case p != Position{} && p.Format != format:
		return fmt.Errorf("%w: it was begun as %s, not %s", ErrCannotResume, p.Format, format)
	}
	return nil
}

func tailChecksum(file io.ReaderAt, offset int64) (uint32, error) {
	tail := make([]byte, min(max(offset, 0), 4<<10))
	_, err := file.ReadAt(tail, offset-int64(len(tail)))
	return crc32.ChecksumIEEE(tail), err
}

// series names the files of one output: its path, then a.warc.gz's a-00001.warc.gz and so on.
type series struct {
	path    string
	rotates bool
}

func (s series) name(part int) string {
	if part == 0 {
		return s.path
	}
	stem := strings.TrimSuffix(s.path, filepath.Ext(s.path))
	if strings.EqualFold(filepath.Ext(s.path), ".gz") {
		stem = strings.TrimSuffix(stem, filepath.Ext(stem))
	}
	return fmt.Sprintf("%s-%05d%s", stem, part, s.path[len(stem):])
}

// cutBack returns the file that at lies in, with everything after that point gone.
func (s series) cutBack(at Position) (*os.File, error) {
	name, flags := s.name(at.Part), os.O_RDWR
	if at.Offset == 0 {
		flags |= os.O_CREATE
	}
	file, err := os.OpenFile(name, flags, 0o666)
	if errors.Is(err, fs.ErrNotExist) && at.Offset != 0 {
		return nil, fmt.Errorf("%w: %s is gone", ErrCannotResume, name)
	} else if err != nil {
		return nil, err
	}
	if tail, readErr := tailChecksum(file, at.Offset); readErr != nil || tail != at.Tail {
		err = fmt.Errorf("%w: %s has changed since it was written", ErrCannotResume, name)
	} else if err = s.removeAfter(at.Part); err == nil {
		err = truncate(file, at.Offset)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// removeAfter deletes the last part first. Parts are found by counting up, so an interruption must leave no gap.
func (s series) removeAfter(part int) error {
	last := part
	for ; s.rotates; last++ {
		if _, err := os.Lstat(s.name(last + 1)); err != nil {
			break
		}
	}
	for ; last > part; last-- {
		if err := os.Remove(s.name(last)); err != nil {
			return err
		}
	}
	return nil
}

func truncate(file *os.File, size int64) error {
	if err := file.Truncate(size); err != nil {
		return err
	}
	_, err := file.Seek(size, io.SeekStart)
	return err
}
