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

// appendEscaped appends valid UTF-8 as the inside of a JSON string. It is several times as fast as encoding/json on HTML.
func appendEscaped(out, text []byte) []byte {
	const longestEscape = 6
	n := len(out)
	out = slices.Grow(out, longestEscape*len(text)+2*blockSize)
	out = out[:cap(out)]
	for len(text) > 0 {
		size, taken := 0, 0
		if len(text) >= 2*blockSize {
			size, taken = escapeBlock(out[n:], (*[2 * blockSize]byte)(text))
		}
		if taken < blockSize {
			n, text = n+size, text[taken:]
			size, taken = escapeOne(out[n:], text)
		}
		n, text = n+size, text[taken:]
	}
	return out[:n]
}

const blockSize = 64

// shortEscapes has the letter after the backslash, for the bytes whose escape has no more.
var shortEscapes = func() (letters [256]byte) {
	for c, escape := range escapes {
		if len(escape) == 2 {
			letters[c] = escape[1]
		}
	}
	return letters
}()

// escapeBlock takes the first block of text, or as much as comes before a byte that needs escapeOne.
// It finds all special bytes first and copies more than it must, as in HTML they come too irregularly for branches.
func escapeBlock(out []byte, text *[2 * blockSize]byte) (size, taken int) {
	var special uint64
	for i := 0; i < blockSize; i += 8 {
		special = special>>8 | specialBytes(binary.LittleEndian.Uint64(text[i:]))
	}
	copyBlock((*[blockSize]byte)(out), (*[blockSize]byte)(text[:]))
	added := 0
	for ; special != 0; special &= special - 1 {
		at := bits.TrailingZeros64(special) % blockSize
		letter := shortEscapes[text[at]]
		if letter == 0 {
			return at + added, at
		}
		to := (*[2 + blockSize]byte)(out[at+added:])
		to[0], to[1] = '\\', letter
		copyBlock((*[blockSize]byte)(to[2:]), (*[blockSize]byte)(text[at+1:]))
		added++
	}
	return blockSize + added, blockSize
}

// copyBlock copies in pieces that the compiler moves without a call.
func copyBlock(to, from *[blockSize]byte) {
	type piece = [16]byte
	*(*piece)(to[0:]) = *(*piece)(from[0:])
	*(*piece)(to[16:]) = *(*piece)(from[16:])
	*(*piece)(to[32:]) = *(*piece)(from[32:])
	*(*piece)(to[48:]) = *(*piece)(from[48:])
}

// specialBytes sets a bit of its top byte for each of eight bytes that is a control character, quote, backslash or separatorLead.
func specialBytes(eight uint64) uint64 {
	const ones, lows, highs, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x8080808080808080, 0x0002040810204081
	low := eight & lows                                                           // so that no sum carries into the next byte
	plainASCII := ((low ^ 2*ones) + (0x80-'!')*ones) & ((low ^ '\\'*ones) + lows) // the flip puts the quote just after the control characters
	notLead := (low ^ (separatorLead&0x7f)*ones) + lows
	return (^(plainASCII | eight) | eight&^notLead) & highs * gather &^ (1<<56 - 1)
}

// escapeOne takes one byte, or a whole separator.
func escapeOne(out, text []byte) (size, taken int) {
	switch c := text[0]; {
	case escapes[c] != "":
		return copy(out, escapes[c]), 1
	case c == separatorLead && len(text) > 2 && text[1] == 0x80 && text[2]&^1 == 0xA8:
		return copy(out, [...]string{`\u2028`, `\u2029`}[text[2]&1]), 3
	default:
		out[0] = c
		return 1, 1
	}
}
