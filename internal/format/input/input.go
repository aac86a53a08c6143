// Package input turns command-line arguments, and the lists, tables, workbooks, JSON and sitemaps
// that they name, into a stream of tasks. The same input always gives the same sequence.
package input

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Options say how to read the input.
type Options struct {
	// Stdin is what the argument "-" reads.
	Stdin io.Reader
	// StdinName stands for its file name, whose ending can say that it is a table. Messages call it StdinTitle, if that is set.
	StdinName, StdinTitle string
	// Template supplies what a task does not set itself. Tasks may share its maps and slices.
	Template task.Task
	// Column is the name or number, from 1, of a table's URL column. Empty means find it.
	Column string
	// Unique drops a task with the method, URL and body of an earlier one.
	Unique bool
	// Sitemap marks the arguments that are URLs as sitemaps.
	Sitemap bool
}

// Reader yields the tasks of all arguments in order. It is not safe for concurrent use.
type Reader struct {
	options   Options
	arguments []argument
	opened    int
	current   source
	err       error

	fingerprint string
	digest      uint64
	seen        seenSet
	scratch     []byte
}

// source yields the items of one argument, and then io.EOF.
type source interface {
	next() (item, error)
	close()
}

// Open checks the arguments and the start of each file, so that a mistake shows before any
// task is queued. It reads nothing from a pipe. With no arguments there are no tasks.
func Open(args []string, options Options) (*Reader, error) {
	r := &Reader{options: options, seen: seenSet{}}
	if err := checkTemplate(options.Template); err != nil {
		return nil, err
	}
	for i, text := range args {
		arg, err := classify(text, i+1, options.Stdin)
		arg.title = options.StdinTitle
		if err == nil && arg.kind == fileArgument && arg.regular {
			err = r.probe(arg)
		}
		if err != nil {
			return nil, err
		}
		r.arguments = append(r.arguments, arg)
	}
	var err error
	if r.fingerprint, err = fingerprint(r.arguments, options); err != nil {
		return nil, err
	}
	return r, nil
}

// Task reads one JSON task as a Reader would.
func Task(text []byte) (*task.Task, error) {
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))); !bytes.HasPrefix(text, []byte("{")) {
		return nil, errors.New(`a task is a JSON object, such as {"url": "https://example.com/"}`)
	}
	t, _, err := new(Reader).build(item{raw: string(text), isJSON: true})
	return t, err
}

func (r *Reader) probe(arg argument) error {
	s, err := arg.open(r.options)
	if err != nil {
		return err
	}
	defer s.close()
	if _, err := s.next(); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", arg.name(), err)
	}
	return nil
}

// Next returns the next task as soon as its line has arrived, or io.EOF. A line that makes no
// task comes back as one with State.Rejected set. Any other error ends the input short.
func (r *Reader) Next() (*task.Task, error) {
	for r.err == nil {
		it, err := r.nextItem()
		r.err = err
		if err != nil {
			break
		}
		r.digest = xxh3.HashStringSeed(it.raw, xxh3.HashSeed(it.meta, r.digest))
		t, url, err := r.build(it)
		if err != nil {
			return rejected(t, it, r.arguments[r.opened-1].place(it), err), nil
		}
		if !r.options.Unique || r.seen.add(t, url, &r.scratch) {
			return t, nil
		}
	}
	return nil, r.err
}

func (r *Reader) nextItem() (it item, err error) {
	for {
		if r.current == nil {
			if r.opened == len(r.arguments) {
				return item{}, io.EOF
			}
			if r.current, err = r.arguments[r.opened].open(r.options); err != nil {
				return item{}, err
			}
			r.opened++
		}
		it, err = r.current.next()
		switch {
		case err == nil:
			return it, nil
		case !errors.Is(err, io.EOF):
			return item{}, fmt.Errorf("%s: %w", r.arguments[r.opened-1].name(), err)
		}
		r.current.close()
		r.current = nil
	}
}

// Fingerprint identifies the arguments, the options, and each file by its path, size and time
// of change. It cannot see what a pipe will bring: compare Digest for that.
func (r *Reader) Fingerprint() string { return r.fingerprint }

// Piped reports whether some input is a pipe or terminal, which may differ under one Fingerprint.
func (r *Reader) Piped() bool {
	for _, arg := range r.arguments {
		if arg.kind != urlArgument && !arg.regular {
			return true
		}
	}
	return false
}

// Digest identifies the lines behind the tasks returned so far.
func (r *Reader) Digest() string { return strconv.FormatUint(r.digest, 16) }

// Close closes the file being read, but never Stdin.
func (r *Reader) Close() error {
	if r.current != nil {
		r.current.close()
	}
	r.current, r.err = nil, errors.New("the input is closed")
	return nil
}

// seenSet holds 96 bits of each request's hash: among a billion, two collide once in 10^11 runs.
type seenSet map[[12]byte]struct{}

// add reports whether the request is new.
func (s seenSet) add(t *task.Task, url task.URL, scratch *[]byte) bool {
	key := strconv.AppendBool((*scratch)[:0], t.Sitemap)
	for _, part := range [...]string{t.Verb(), url.Scheme, url.User, url.Password, url.Host, url.Port, url.Target} {
		key = append(binary.AppendUvarint(key, uint64(len(part))), part...)
	}
	if t.HasPayload() {
		key = fmt.Appendf(key, "%q", t.Payload) // fmt sorts a form's names
	}
	*scratch = key
	hash := xxh3.Hash128(key).Bytes()
	before := len(s)
	s[[12]byte(hash[:])] = struct{}{}
	return len(s) > before
}
