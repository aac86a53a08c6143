package output

import (
	"os"

	"github.com/zeebo/xxh3"
)

// Earlier is what an output needs of an earlier run, to which its unchanged pages refer. A nil one knows nothing.
type Earlier struct {
	// folder has the earlier run's files, if it wrote any.
	folder string
	// originals is nil unless the output is an archive.
	originals map[uint64]Original
}

// NewEarlier returns the Earlier for an output, given the path or name of the earlier run's results. Call Note next.
func NewEarlier(since string, options Options) *Earlier {
	e := new(Earlier)
	if info, err := os.Stat(since); err == nil && info.IsDir() {
		e.folder = filesFolder(since)
	}
	if options.IsArchive() {
		e.originals = map[uint64]Original{}
	}
	return e
}

// Note takes a result of the earlier run.
func (e *Earlier) Note(c Capture) {
	if e.originals != nil && c.Original.URL != "" {
		e.originals[xxh3.HashString(c.URL)] = c.Original
	}
}

func (e *Earlier) original(url string) Original {
	if e == nil {
		return Original{}
	}
	return e.originals[xxh3.HashString(url)]
}
