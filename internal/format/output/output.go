// Package output writes results as JSON Lines, msgpack, CSV, Parquet, WARC, WACZ, a folder of files or a mirror.
// Output to a file can be cut back to a noted Position, so it survives a crash with no gap and no duplicate.
package output

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The formats.
const (
	JSONL   = "jsonl"
	Msgpack = "msgpack"
	CSV     = "csv"
	Parquet = "parquet"
	Files   = "files"
	WARC    = "warc"
	WACZ    = "wacz"
	Mirror  = "mirror"
)

// Formats lists every format, the default first.
var Formats = []string{JSONL, Msgpack, CSV, Parquet, Files, WARC, WACZ, Mirror}

// Options say what to write, and where.
type Options struct {
	// Format is one of Formats. Empty means FormatFor(Path).
	Format string
	// Path is a file, the folder for Files and Mirror, or s3://BUCKET/PREFIX. Empty or "-" means Stdout. A name that ends in .gz is gzipped.
	Path   string
	Stdout io.Writer
	// NoBody leaves out pages' bodies and screenshots.
	NoBody bool
	// RotateSize starts the next file once one has this many bytes. Zero means never.
	RotateSize int64
	// RotateCount and RotateAge close a part too, in an output that is InParts.
	RotateCount int
	RotateAge   time.Duration
	// Name starts the names of objects in S3. Adds keeps the parts that are there, and writes further ones.
	Name string
	Adds bool
	// Columns are for CSV.
	Columns Columns
	// Earlier may be nil.
	Earlier *Earlier
}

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

// FormatFor returns the format that a path's ending implies: Files for a folder, and JSONL if there is no sign.
func FormatFor(path string) string {
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz")) {
	case ".msgpack", ".mpk":
		return Msgpack
	case ".csv":
		return CSV
	case ".parquet":
		return Parquet
	case ".warc":
		return WARC
	case ".wacz":
		return WACZ
	}
	if (Options{Path: path}).InS3() {
		return JSONL
	}
	if filesFolder(path) != path && path != "" {
		return Mirror
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() || path != "" && os.IsPathSeparator(path[len(path)-1]) {
		return Files
	}
	return JSONL
}

// Inflates reports whether the output has pages' bodies in their inflated form.
func (o Options) Inflates() bool {
	return !o.NoBody && slices.Contains([]string{JSONL, Parquet, Files, Mirror}, o.FormatName())
}

// Check refuses options that make no sense together. Open calls it too.
func (o Options) Check() error {
	format := o.FormatName()
	switch folder := format == Files || format == Mirror; {
	case !slices.Contains(Formats, format):
		return fmt.Errorf("format %q is not one of %s", format, strings.Join(Formats, ", "))
	case o.InS3() && s3Endings[format] == "":
		return fmt.Errorf("S3 takes the jsonl, parquet and warc formats, not %s", format)
	case !o.InS3() && remotePath.MatchString(o.Path):
		return fmt.Errorf("-o takes a path or s3://BUCKET/PREFIX/, not %s", remotePath.FindString(o.Path))
	case format == Parquet && !o.InS3() && strings.EqualFold(filepath.Ext(o.Path), ".gz"):
		return errors.New("a Parquet file is compressed already: leave .gz out of its name")
	case o.RotateCount < 0 || o.RotateAge < 0:
		return errors.New("--rotate-count and --rotate-age cannot be negative")
	case (o.RotateCount > 0 || o.RotateAge > 0) && !o.InParts():
		return errors.New("--rotate-count and --rotate-age are for Parquet files and for S3")
	case folder && o.toStdout():
		return fmt.Errorf("the %s format needs a folder: name it with -o", format)
	case format == WACZ && (o.toStdout() || o.RotateSize != 0):
		return errors.New("the wacz format is one file: name it with -o, and leave out --rotate")
	case o.NoBody && (folder || o.IsArchive()):
		return fmt.Errorf("the %s format exists to keep bodies, so it does not go with --no-body", format)
	case o.RotateSize < 0:
		return errors.New("--rotate cannot be negative")
	case o.RotateSize > 0 && (o.toStdout() || folder):
		return errors.New("--rotate needs a file to write to, named with -o")
	}
	return nil
}

// FormatName returns the format that the options mean.
func (o Options) FormatName() string { return cmp.Or(strings.ToLower(o.Format), FormatFor(o.Path)) }

// IsArchive reports whether that is WARC or WACZ.
func (o Options) IsArchive() bool { return o.FormatName() == WARC || o.FormatName() == WACZ }

// InParts reports whether Open returns a PartWriter.
func (o Options) InParts() bool {
	if o.InS3() || o.FormatName() != Parquet || o.toStdout() {
		return o.InS3()
	}
	info, err := os.Stat(o.Path)
	return err != nil || !isStream(o.Path, info)
}

var remotePath = regexp.MustCompile(`^\w{2,}://`)

func (o Options) rotates() bool { return o.RotateSize > 0 || o.RotateCount > 0 || o.RotateAge > 0 }

func (o Options) toStdout() bool { return o.Path == "" || o.Path == "-" }

// format writes one kind of output.
type format interface {
	// begin writes what each file starts with.
	begin(w io.Writer) error
	write(w io.Writer, r *task.FetchResult) error
	close() error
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
	w := &writer{name: name, noBody: options.NoBody}
	gzipped := strings.EqualFold(filepath.Ext(path), ".gz")
	switch name {
	case JSONL:
		w.format = records((*task.FetchResult).WriteJSON)
	case Msgpack:
		w.format = records((*task.FetchResult).WriteMsgpack)
	case CSV:
		w.format = csvFormat{options.Columns}
	case Parquet:
		w.format = newParquet(0)
	case WARC:
		w.format, gzipped = newWARC(!strings.EqualFold(filepath.Ext(path), ".warc"), options.Earlier), false
	case WACZ:
		w.format, path, gzipped = newWARC(true, options.Earlier), waczStaging(path), false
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
