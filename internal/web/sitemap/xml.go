package sitemap

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// dialect is a kind of document. Namespaces are ignored, because many sitemaps get them wrong.
type dialect int

const (
	urlset dialect = iota + 1
	index
	feed
)

var roots = map[string]dialect{"urlset": urlset, "sitemapindex": index, "rss": feed, "rdf": feed, "feed": feed}

// document reads entries by their start tags, so that a missing or stray end tag loses none.
type document struct {
	*scanner
	source Source
	yield  func(Entry) error

	dialect dialect
	// root is the local name of the open root element, and "" outside one. prefix is its prefix.
	root, prefix string
	// base is the xml:base that applies outside entries.
	base  task.URL
	entry entry
	// field is the text so far of the element that holds a URL, if rank is not zero.
	field     []byte
	fieldLine int
	rank      rank
	// aside is the element, such as an image or a description, whose URLs are not the entry's own.
	aside string
}

// entry is one url, sitemap, item or entry element.
type entry struct {
	open, nested bool
	line         int
	base         task.URL
	// yielded is set once a <loc> of it has been. Otherwise url is the best so far.
	yielded bool
	url     Entry
	rank    rank
}

// rank says how sure it is that a URL is the entry's own.
type rank int

const (
	bare rank = iota + 1 // text outside any child
	doubtful
	permalink
	otherType // an alternate that is no web page
	link
	location
)

// ReadXML is Read for XML that is already inflated and past any byte order mark, of any size.
func ReadXML(r io.Reader, source Source, yield func(Entry) error) error {
	d := &document{scanner: newScanner(r), source: source, yield: yield, base: source.URL}
	for d.Scan() {
		if err := d.take(); err != nil {
			return err
		}
	}
	switch {
	case d.err() != nil:
		return d.err()
	case d.dialect == 0:
		return fmt.Errorf("%w: it has no urlset, sitemapindex, rss or feed element", ErrNotSitemap)
	case d.root != "": // a URL that was being read may be cut too
		d.rank, d.entry.yielded = 0, d.entry.rank == 0
		return cmp.Or(d.endEntry(), fmt.Errorf("it is cut short: <%s> is still open on line %d", d.root, d.nextLine))
	}
	return d.endEntry()
}

func (d *document) take() error {
	switch d.kind {
	case text, cdata:
		d.addText()
	case startTag:
		return cmp.Or(d.endField(), d.start())
	case endTag:
		return cmp.Or(d.endField(), d.end())
	case other:
		if bytes.HasPrefix(d.data, []byte("?xml ")) {
			d.source.Charset = cmp.Or(d.source.Charset, string(d.attribute("encoding")))
		}
	}
	return nil
}

func (d *document) addText() {
	if d.rank == 0 {
		return
	}
	more := d.data
	if len(d.field) == 0 {
		more = bytes.TrimLeft(more, " \t\r\n")
	}
	if d.kind == text {
		more = unescape(more)
	}
	d.field = append(d.field, more[:min(len(more), task.MaxURLBytes+1-len(d.field))]...)
}

func (d *document) startField(r rank) {
	if !d.selfClosing() {
		d.field, d.fieldLine, d.rank = d.field[:0], d.line, r
	}
}

func (d *document) endField() error {
	r := d.rank
	d.rank = 0
	if r == 0 {
		return nil
	}
	return d.offer(d.field, d.fieldLine, r, d.entry.base)
}

// offer takes what may be the entry's URL.
func (d *document) offer(written []byte, line int, r rank, base task.URL) error {
	url := d.source.decode(written)
	if url == "" || r <= permalink && !isAbsolute(url) {
		return nil
	}
	found := Entry{URL: absolute(url, base), Nested: d.entry.nested, Line: line}
	if r == location { // there may be several, where a <url> was left out
		d.entry.yielded = true
		return d.yield(found)
	}
	if r > d.entry.rank {
		d.entry.url, d.entry.rank = found, r
	}
	return nil
}

var (
	sitemapAsides = []string{"image", "video", "news"}
	feedAsides    = []string{"description", "encoded", "content", "summary", "source", "author", "contributor"}
)

func (d *document) start() error {
	prefix, name := d.name()
	own := len(prefix) == 0 || string(prefix) == d.prefix
	if kind := roots[string(name)]; kind != 0 && (d.root == "" || !d.entry.open) {
		d.dialect, d.root, d.prefix, d.base = kind, string(name), string(prefix), d.rebased(d.source.URL)
		d.entry = entry{base: d.base, nested: kind == index}
		if d.selfClosing() {
			d.root = ""
		}
		return nil
	}
	switch {
	case d.dialect == 0:
	case d.isEntry(name) && own:
		err := d.endEntry()
		d.entry = entry{open: true, line: d.line, base: d.rebased(d.base), nested: d.dialect == index || string(name) == "sitemap"}
		d.startField(bare)
		return err
	case d.dialect == feed:
		return d.startInFeed(string(name))
	case string(name) == "loc" && own && d.aside == "":
		d.startField(location)
	case slices.Contains(sitemapAsides, string(name)) && !d.selfClosing():
		d.aside = string(name)
	}
	return nil
}

func (d *document) isEntry(name []byte) bool {
	if d.dialect == feed {
		return string(name) == "item" || string(name) == "entry"
	}
	return string(name) == "url" || string(name) == "sitemap"
}

func (d *document) startInFeed(name string) error {
	switch {
	case name == "channel":
		d.base = d.rebased(d.base)
	case !d.entry.open:
	case name == "link":
		return d.startLink()
	case d.aside != "":
	case name == "guid" || name == "id":
		d.startField(permalink)
	case slices.Contains(feedAsides, name) && !d.selfClosing():
		d.aside = name
	}
	return nil
}

// startLink takes RSS's link, which has text, or Atom's, which has an href.
func (d *document) startLink() error {
	r, href, rel := link, d.attribute("href"), string(d.attribute("rel"))
	if kind := d.attribute("type"); len(kind) > 0 && !bytes.Contains(kind, []byte("html")) {
		r = otherType
	}
	if d.aside != "" { // which may only have been left open
		r = doubtful
	}
	switch {
	case href == nil:
		d.startField(r)
	case rel == "" || rel == "alternate":
		return d.offer(href, d.line, r, d.rebased(d.entry.base))
	}
	return nil
}

func (d *document) end() error {
	prefix, name := d.name()
	switch {
	case string(name) == d.aside:
		d.aside = ""
	case string(name) == d.root:
		d.root = ""
		return d.endEntry()
	case d.isEntry(name) && (len(prefix) == 0 || string(prefix) == d.prefix):
		return d.endEntry()
	}
	return nil
}

// endEntry yields an entry that has not been, even if it has no URL.
func (d *document) endEntry() error {
	e := d.entry
	d.entry, d.aside = entry{base: d.base, nested: d.dialect == index}, ""
	switch {
	case !e.open || e.yielded:
		return nil
	case e.rank == 0:
		return d.yield(Entry{Line: e.line})
	}
	return d.yield(e.url)
}

// rebased applies the current tag's xml:base.
func (d *document) rebased(base task.URL) task.URL {
	if declared := d.attribute("xml:base"); declared != nil {
		if u, err := task.ParseURL(absolute(d.source.decode(declared), base)); err == nil {
			return u
		}
	}
	return base
}
