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
