package links

import (
	"bufio"
	"bytes"
	"io"
	"sync"
)

// feed hands the tokenizer little more than a token at a time, so that scanPlain can take over between tokens.
type feed struct {
	*bufio.Reader
	// handed counts the bytes read for the current token.
	handed int
	// err is what ended the text.
	err error
}

var feeds = sync.Pool{New: func() any { return &feed{Reader: bufio.NewReaderSize(nil, 32<<10)} }}

func newFeed(text io.Reader) *feed {
	f := feeds.Get().(*feed)
	f.Reset(text)
	f.err = nil
	return f
}

func (f *feed) release() {
	f.Reset(nil)
	feeds.Put(f)
}

func (f *feed) beginToken() { f.handed = 0 }

// window returns some of the text that comes next, or none at its end. It lasts until the next read.
func (f *feed) window() []byte {
	if f.err == nil {
		_, f.err = f.Peek(1)
	}
	next, _ := f.Peek(f.Buffered()) // which cannot fail
	return next
}

func (f *feed) skip(size int) { _, _ = f.Discard(size) } // no more than the window

// Read stops at a ">". Each piece of a long token is as large as all before it, since the tokenizer moves them at each read.
func (f *feed) Read(p []byte) (int, error) {
	next := f.window()
	if len(next) == 0 {
		return 0, f.err
	}
	least := min(f.handed, len(next))
	if end := bytes.IndexByte(next[least:], '>'); end >= 0 {
		next = next[:least+end+1]
	}
	n := copy(p, next)
	f.skip(n)
	f.handed += n
	return n, nil
}
