// Package charset finds the character encoding of a page, in one pass and flat memory.
//
// The first of these to name a known encoding decides: a byte order mark, the forced
// charset, the Content-Type header, a <meta> element or XML declaration, the page being
// valid UTF-8, the fallback charset, and statistical detection.
package charset

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
)

// UTF8 is the name of the commonest encoding.
const UTF8 = "utf-8"

const windows1252 = "windows-1252"

// Hints are what is known of a page from outside it. Labels that name no encoding are skipped.
type Hints struct {
	Forced, Header, Fallback string
	// HTML says that <meta> elements count.
	HTML bool
}

// Sniffer takes a page piece by piece. Only its first piece is searched for a declaration.
type Sniffer struct {
	Hints

	started  bool
	declared string
	// partial is the start of a character that the last piece ended in.
	partial           []byte
	nonASCII, invalid bool
	sample            sample
}

// Add takes the next piece of the page, and keeps no reference to it.
func (s *Sniffer) Add(piece []byte) {
	if !s.started {
		s.started = true
		if s.declared = cmp.Or(byteOrderMark(piece), Name(s.Forced), Name(s.Header)); s.declared == "" {
			s.declared = declaration(piece, s.HTML)
		}
	}
	if s.declared != "" {
		return
	}
	s.invalid = s.invalid || !s.continuesUTF8(piece)
	if s.invalid {
		s.sample.add(piece)
	} else if !s.nonASCII {
		s.nonASCII = firstNonASCII(piece[:max(len(piece)-len(s.partial), 0)]) >= 0
	}
}

// Charset returns the WHATWG name, in lower case, of the encoding of all that was added.
func (s *Sniffer) Charset() string {
	fallback := Name(s.Fallback)
	if len(s.partial) > 0 && !s.nonASCII && !s.invalid { // ASCII, but for an unfinished character at the end
		return cmp.Or(fallback, windows1252)
	}
	switch {
	case s.declared != "":
		return s.declared
	case s.invalid && fallback == "":
		return s.sample.detect()
	case s.invalid, !s.nonASCII: // plain ASCII says nothing against the fallback
		return cmp.Or(fallback, UTF8)
	}
	return UTF8
}

// continuesUTF8 lets a page end within a character, as one that was cut short may.
func (s *Sniffer) continuesUTF8(piece []byte) bool {
	for len(s.partial) > 0 && len(piece) > 0 {
		s.partial, piece = append(s.partial, piece[0]), piece[1:]
		if utf8.FullRune(s.partial) {
			if !utf8.Valid(s.partial) {
				return false
			}
			s.partial, s.nonASCII = s.partial[:0], true
		}
	}
	for at := len(piece) - 1; at >= max(len(piece)-utf8.UTFMax+1, 0); at-- {
		if utf8.RuneStart(piece[at]) {
			if !utf8.FullRune(piece[at:]) {
				s.partial, piece = append(s.partial, piece[at:]...), piece[:at]
			}
			break
		}
	}
	return utf8.Valid(piece)
}

// Name returns the WHATWG name for a label, or "" if it names nothing that can be decoded.
// GBK and GB2312 give gb18030, which extends them and is what browsers decode them as.
func Name(label string) string {
	switch label {
	case "":
		return ""
	case UTF8, "UTF-8":
		return UTF8
	}
	encoding, err := htmlindex.Get(label)
	if err != nil {
		return ""
	}
	switch name, _ := htmlindex.Name(encoding); name {
	case "replacement":
		return ""
	case "gbk":
		return "gb18030"
	default:
		return name
	}
}

func byteOrderMark(page []byte) string {
	switch {
	case bytes.HasPrefix(page, []byte("\xef\xbb\xbf")):
		return UTF8
	case bytes.HasPrefix(page, []byte("\xfe\xff")):
		return "utf-16be"
	case bytes.HasPrefix(page, []byte("\xff\xfe")):
		return "utf-16le"
	}
	return ""
}

func firstNonASCII(text []byte) int {
	const highBits = 0x8080808080808080
	at := 0
	for at+8 <= len(text) && binary.LittleEndian.Uint64(text[at:])&highBits == 0 {
		at += 8
	}
	for ; at < len(text); at++ {
		if text[at] >= utf8.RuneSelf {
			return at
		}
	}
	return -1
}
