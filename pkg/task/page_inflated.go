package task

import (
	"sync/atomic"

	"github.com/fetchpoint/fetchpoint/internal/base/buffers"
)

// inflatedBody is what a gzipped Body holds. It counts only while the page has that very Body. Copies of a Page share it.
type inflatedBody struct {
	gzipped, plain []byte
	use            atomic.Int32
}

// The first use of an inflatedBody settles what becomes of it.
const (
	unused int32 = iota
	// shared bytes have gone to a reader, which may keep them.
	shared
	// spent bytes have served one purpose, and then gone to another page.
	spent
)

// KeepInflated gives a gzipped page the bytes that its Body inflates to, so that reading it need
// not do that again. They become the page's own, and are no part of its stored form. nil frees them.
func (p *Page) KeepInflated(plain []byte) {
	p.inflated = nil
	if plain != nil && len(p.Body) > 0 {
		p.inflated = &inflatedBody{gzipped: p.Body, plain: plain}
	}
}

// HasInflated reports whether the page has what KeepInflated gave it.
func (p *Page) HasInflated() bool {
	return p != nil && p.inflated != nil && p.inflated.use.Load() != spent && p.Encoding == Gzip && p.Source == nil && p.Chunks == nil &&
		len(p.Body) == len(p.inflated.gzipped) && &p.Body[0] == &p.inflated.gzipped[0]
}

// inMemory returns the body, if reading it takes no work.
func (p *Page) inMemory() (body []byte, ok bool) {
	if p.HasInflated() && (p.inflated.use.CompareAndSwap(unused, shared) || p.inflated.use.Load() == shared) {
		return p.inflated.plain, true
	}
	if p == nil || p.Encoding != "" || p.Source != nil || p.Chunks != nil {
		return nil, false
	}
	return p.Body, true
}

// spendInflated is for what is likely the page's last use. It returns the page with a body that lasts until done is called.
func (p *Page) spendInflated() (_ *Page, done func()) {
	if !p.HasInflated() || !p.inflated.use.CompareAndSwap(unused, spent) {
		return p, func() {}
	}
	plain := p.inflated.plain
	return &Page{ContentType: p.ContentType, Charset: p.Charset, Size: p.Size, Body: plain}, func() { buffers.Put(plain) }
}
