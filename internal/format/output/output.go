// Package output writes results as JSON Lines, msgpack, CSV, Parquet, WARC, WACZ, a folder of files or a mirror.
// Output to a file can be cut back to a noted Position, so it survives a crash with no gap and no duplicate.
package output

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Writer writes results in order. It is not safe for concurrent use.
type Writer interface {
	// Write buffers one result, and does not close it. An error that wraps ErrResult left
	// nothing behind, and the Writer can go on. After any other, it cannot.
	Write(*task.FetchResult) error
	// Flush hands all results so far to the operating system, and says where they end.
	Flush() (Position, error)
	// Sync makes all results so far outlast a power cut.
	Sync() error
	// Close syncs, and leaves the output fit to be resumed.
	Close() error
	// Finish is Close for an output that has all of its results. It completes a WACZ or a mirror.
	Finish() error
}

// ErrResult marks a result that could not be written because of itself, as when its body cannot be read.
var ErrResult = errors.New("cannot write the result")

// outputError is a format's failure to write, which is no fault of the result.
type outputError struct{ error }

// format writes one kind of output.
type format interface {
	// begin writes what each file starts with.
	begin(w io.Writer) error
	write(w io.Writer, r *task.FetchResult) error
	close() error
}

// newFormat returns nil for the formats that are folders, which must be opened.
func newFormat(name string, o Options) format {
	switch name {
	case JSONL:
		return records((*task.FetchResult).WriteJSON)
	case Msgpack:
		return records((*task.FetchResult).WriteMsgpack)
	case CSV:
		return csvFormat{o.Columns}
	case Parquet:
		return newParquet(o.RotateSize)
	case WARC:
		return newWARC(o.InS3() || !strings.EqualFold(filepath.Ext(o.Path), ".warc"), o.Earlier)
	case WACZ:
		return newWARC(true, o.Earlier)
	}
	return nil
}

// Open cuts the output back to resume, which an earlier Flush returned. The zero Position
// replaces what is there. Standard output, like any pipe or device, just starts anew.
func Open(options Options, resume Position) (Writer, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	name, path := options.FormatName(), options.Path
	if err := resume.check(name); err != nil {
		return nil, err
	}
	if options.InParts() {
		parts, err := openParts(options, resume)
		if err != nil {
			return nil, err
		}
		return parts, nil
	}
	w := &writer{name: name, format: newFormat(name, options), noBody: options.NoBody}
	gzipped := strings.EqualFold(filepath.Ext(path), ".gz")
	switch name {
	case WARC:
		gzipped = false // its records are gzipped one by one
	case WACZ:
		path, gzipped = waczStaging(path), false
		w.finish = func() error { return packWACZ(options.Path) }
	case Mirror:
		path, w.finish = filepath.Join(path, originalsName), func() error { return cmp.Or(buildMirror(options.Path), syncFolder(options.Path)) }
		fallthrough
	case Files:
		folder, err := openFolder(path, options.Earlier)
		if err != nil {
			return nil, err
		}
		w.format, path, gzipped = folder, filepath.Join(path, indexName), false
	}
	w.sink = newSink(gzipped)
	if name == Files || name == Mirror {
		w.sink.folder = options.Path
	}
	var err error
	if options.toStdout() {
		w.sink.out = options.Stdout
	} else {
		w.sink.rotateSize = options.RotateSize
		err = w.sink.open(series{path, options.rotates()}, resume)
	}
	if err == nil && w.sink.size() == 0 {
		err = w.begin()
	}
	if err != nil {
		return nil, errors.Join(err, w.format.close(), w.sink.close())
	}
	return w, nil
}

type writer struct {
	name   string
	format format
	sink   *sink
	noBody bool
	// bare is set while the file holds no result. Such a file is not rotated.
	bare bool
	// finish is nil for a format that is complete as it is written.
	finish func() error
}

func (w *writer) begin() error {
	w.bare = true
	defer w.sink.endRecord()
	return w.format.begin(w.sink)
}

func (w *writer) Write(r *task.FetchResult) error {
	if w.sink.err == nil && !w.bare && w.sink.full() {
		w.sink.fail(w.sink.rotate())
		w.sink.fail(w.begin())
	}
	if w.sink.err != nil {
		return w.sink.err
	}
	if w.noBody {
		r = r.WithoutBodies()
	}
	err := w.format.write(w.sink, r)
	if err == nil {
		w.bare = false
		w.sink.endRecord()
		return nil
	}
	if trouble, ok := errors.AsType[outputError](err); ok {
		w.sink.fail(trouble.error)
	}
	w.sink.dropRecord(err)
	if w.sink.err != nil {
		return w.sink.err
	}
	return fmt.Errorf("%w for %.200q: %w", ErrResult, r.URL, err)
}

func (w *writer) Flush() (Position, error) {
	at, err := w.sink.flush()
	at.Version, at.Format = positionVersion, w.name
	if err != nil {
		return Position{}, err
	}
	return at, nil
}

func (w *writer) Sync() error { return w.sink.sync() }

func (w *writer) Close() error {
	if parquet, ok := w.format.(*parquetFormat); ok && w.sink.err == nil {
		w.sink.fail(parquet.end())
		w.sink.endRecord()
	}
	return errors.Join(w.sink.close(), w.format.close())
}

func (w *writer) Finish() error {
	if err := w.Close(); err != nil || w.finish == nil {
		return err
	}
	return w.finish()
}

// records is a format with nothing but one record for each result.
type records func(*task.FetchResult, io.Writer) error

func (records) begin(io.Writer) error                          { return nil }
func (f records) write(w io.Writer, r *task.FetchResult) error { return f(r, w) }
func (records) close() error                                   { return nil }
