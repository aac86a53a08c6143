package charset

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/gogs/chardet"
)

const sampleBytes = 4 << 10

// sample is the text that detection reads: what lies between tags and is not plain ASCII.
type sample []byte

func (s *sample) add(piece []byte) {
	for len(*s) < sampleBytes {
		at := firstNonASCII(piece)
		if at < 0 {
			return
		}
		// No multi-byte encoding uses these two bytes within a character.
		start := max(bytes.LastIndexAny(piece[:at], "<>")+1, at-256)
		end := min(len(piece), start+sampleBytes-len(*s))
		if tag := bytes.IndexByte(piece[at:], '<'); tag >= 0 {
			end = min(end, at+tag)
		}
		*s, piece = append(append(*s, piece[start:end]...), ' '), piece[end:]
	}
}

func (s sample) detect() string {
	guesses, _ := chardet.NewTextDetector().DetectAll(s)
	// The detector's order among equal guesses varies from run to run.
	best, confidence := "", 0
	for _, guess := range guesses {
		name := Name(strings.Replace(guess.Charset, "GB-18030", "gb18030", 1))
		if name == "" || strings.HasPrefix(name, "utf-16") || guess.Confidence < confidence {
			continue
		}
		if guess.Confidence > confidence || name > best {
			best, confidence = name, guess.Confidence
		}
	}
	return cmp.Or(best, windows1252)
}
