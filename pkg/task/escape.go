package task

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
)

var byteOrderMark = []byte("\ufeff")

// escapes holds the JSON spelling of each byte that cannot stand in a string.
var escapes = func() (table [256]string) {
	for c := range ' ' {
		table[c] = fmt.Sprintf(`\u%04x`, c)
	}
	table['"'], table['\\'], table['\n'], table['\r'], table['\t'] = `\"`, `\\`, `\n`, `\r`, `\t`
	return table
}()

// separatorLead is the first byte of U+2028 and U+2029, at which some readers break lines.
const separatorLead = 0xE2

// appendEscaped appends valid UTF-8 as the inside of a JSON string. It copies eight bytes
// at a time, and is several times as fast as encoding/json on HTML.
func appendEscaped(out, text []byte) []byte {
	const word, longestEscape = 8, 6
	n := len(out)
	out = slices.Grow(out, longestEscape*len(text)+word)
	out = out[:cap(out)]
	for i := 0; i < len(text); {
		if i+word <= len(text) {
			eight := binary.LittleEndian.Uint64(text[i:])
			binary.LittleEndian.PutUint64(out[n:], eight)
			special := specialBytes(eight)
			if special == 0 {
				i, n = i+word, n+word
				continue
			}
			plain := bits.TrailingZeros64(special) / 8
			i, n = i+plain, n+plain
		}
		c := text[i]
		i++
		switch escape := escapes[c]; {
		case len(escape) == 2:
			out[n], out[n+1] = '\\', escape[1]
			n += 2
		case escape != "":
			n += copy(out[n:], escape)
		case c == separatorLead && i+1 < len(text) && text[i] == 0x80 && text[i+1]&^1 == 0xA8:
			n += copy(out[n:], [...]string{`\u2028`, `\u2029`}[text[i+1]&1])
			i += 2
		default:
			out[n] = c
			n++
		}
	}
	return out[:n]
}

// specialBytes is zero if no byte can need escaping. Otherwise its lowest set bit lies in the first byte that can.
func specialBytes(eight uint64) uint64 {
	const ones = 0x0101010101010101
	quote, backslash, lead := eight^'"'*ones, eight^'\\'*ones, eight^separatorLead*ones
	return (((eight-' '*ones)|(quote-ones)|(backslash-ones))&^eight | (lead-ones)&^lead) & (0x80 * ones)
}
