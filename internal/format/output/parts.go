package output

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// PartWriter is a Writer whose results are safe only once the part that they are in has been closed.
// Its Position is where the open part begins, and Close and Finish close that part.
type PartWriter interface {
	Writer
	// Held counts the results in the open part.
	Held() int
	// ClosePart does so if the part has reached its age, or in any case if forced.
	ClosePart(force bool) error
}

// store is where whole parts go.
type store interface {
	// draft makes a file to write a part in.
	draft() (*os.File, error)
	// keep makes a draft the part with a number, and returns once that will last.
	keep(draft *os.File, part int) error
}

type parts struct {
	options Options
	store   store
	number  int
	// open is nil between parts. It writes to draft.
	open  *writer
	draft *os.File
	held  int
	began time.Time
	err   error
}

func openParts(options Options, resume Position) (_ *parts, err error) {
	p := &parts{options: options, number: resume.Part}
	if options.InS3() {
		p.options.RotateSize = cmp.Or(options.RotateSize, s3PartBytes)
		p.store, err = openBucket(options)
	} else {
		p.store, err = openLocalParts(options, resume.Part)
	}
	return p, err
}

func (p *parts) begin() (err error) {
	if p.draft, err = p.store.draft(); err != nil {
		return err
	}
	name := p.options.FormatName()
	p.open = &writer{name: name, format: newFormat(name, p.options), noBody: p.options.NoBody, sink: newSink(name == JSONL)}
	p.open.sink.out, p.open.sink.file, p.open.sink.lent, p.began = p.draft, p.draft, true, time.Now()
	return p.open.begin()
}

func (p *parts) Write(r *task.FetchResult) error {
	if p.open == nil && p.err == nil {
		p.err = p.begin()
	}
	if p.err != nil {
		return p.err
	}
	if err := p.open.Write(r); err != nil {
		return err
	}
	if p.held++; p.held == p.options.RotateCount || p.options.RotateSize > 0 && p.open.sink.size() >= p.options.RotateSize {
		return p.ClosePart(true)
	}
	return nil
}

func (p *parts) Held() int { return p.held }

func (p *parts) ClosePart(force bool) error {
	if aged := p.options.RotateAge > 0 && time.Since(p.began) >= p.options.RotateAge; p.err != nil || p.open == nil || !force && !aged {
		return p.err
	}
	if p.err = p.open.Close(); p.err == nil {
		p.err = p.store.keep(p.draft, p.number)
	}
	if p.dropDraft(); p.err == nil {
		p.number, p.held = p.number+1, 0
	}
	return p.err
}

func (p *parts) dropDraft() {
	p.draft.Close()
	_ = os.Remove(p.draft.Name()) // it may have become the part, or have no name
	p.open, p.draft = nil, nil
}

func (p *parts) Flush() (Position, error) {
	return Position{Version: positionVersion, Format: p.options.FormatName(), Part: p.number}, p.err
}

func (p *parts) Sync() error  { return p.err }
func (p *parts) Close() error { return p.ClosePart(true) }

// Finish leaves a file even if there were no results, so that none of an earlier run is taken for this one's.
func (p *parts) Finish() error {
	if p.number == 0 && p.open == nil && p.err == nil && !p.options.Adds {
		p.err = p.begin()
	}
	return p.Close()
}

// localParts are files, each of which appears only when it is whole.
type localParts struct {
	series
	// adds keeps the files that are there, and next is the first number that may be free.
	adds bool
	next int
}

func openLocalParts(options Options, from int) (*localParts, error) {
	l := &localParts{series: series{path: options.Path, rotates: options.rotates()}, adds: options.Adds}
	if from > 0 {
		if _, err := os.Stat(l.name(from - 1)); err != nil {
			return nil, errors.Join(ErrCannotResume, err)
		}
	}
	probe, err := l.draft()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(probe.Close(), os.Remove(probe.Name())); err != nil || l.adds {
		return l, err
	}
	return l, l.removeAfter(from)
}

func (l *localParts) draft() (*os.File, error) {
	name := filepath.Join(filepath.Dir(l.path), "."+filepath.Base(l.path)+".partial")
	if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) { // one that a crash has left may be a link to a part
		return nil, err
	}
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
}

func (l *localParts) keep(draft *os.File, part int) error {
	if l.adds {
		for part = l.next; ; part++ {
			if _, err := os.Lstat(l.name(part)); err != nil {
				break
			}
		}
		l.next = part + 1
	}
	defer syncName(l.path)
	return os.Rename(draft.Name(), l.name(part))
}
