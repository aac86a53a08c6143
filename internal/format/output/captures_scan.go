package output

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

const (
	// maxFieldBytes bounds a string that is kept. No URL or validator is as long.
	maxFieldBytes = 128 << 10
	// maxHeadBytes bounds a JSON line once its long strings are gone.
	maxHeadBytes = 32 << 20
)

var errLongHead = errors.New("the line is too long to be a result")

func jsonResults(content *bufio.Reader) func() (earlier, error) {
	var line []byte
	return func() (r earlier, err error) {
		for line = line[:0]; len(bytes.TrimSpace(line)) == 0; {
			if line, err = readWithoutBodies(content, line[:0]); err != nil && (!errors.Is(err, io.EOF) || len(bytes.TrimSpace(line)) == 0) {
				return r, err
			}
		}
		err = json.Unmarshal(line, &r)
		return r, err
	}
}

// readWithoutBodies appends a line of JSON in which the text and every very long string are emptied.
// It relies on a line break never being inside a string, and leaves all checking to the JSON decoder.
func readWithoutBodies(content *bufio.Reader, line []byte) ([]byte, error) {
	var inString, escaped, dropping bool
	var stringStart int
	for {
		piece, err := content.ReadSlice('\n')
		for _, c := range piece {
			switch {
			case escaped:
				escaped = false
			case c == '\\':
				escaped = inString
			case c == '"':
				inString, stringStart = !inString, len(line)+1
				if dropping = inString && bytes.HasSuffix(line, []byte(`"text":`)); dropping {
					line = append(line, c)
				}
			}
			if dropping {
				continue
			}
			if line = append(line, c); inString && len(line)-stringStart > maxFieldBytes {
				line, dropping = line[:stringStart], true
			}
		}
		if len(line) > maxHeadBytes {
			return line, errLongHead
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

func isMsgpackMap(code byte) bool {
	return msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
}

// msgpackScanner reads past values without holding them, which the library's Skip does not.
type msgpackScanner struct {
	*msgpack.Decoder
	content *bufio.Reader
}

func msgpackResults(content *bufio.Reader) func() (earlier, error) {
	s := msgpackScanner{msgpack.NewDecoder(content), content}
	return func() (earlier, error) {
		if _, err := content.Peek(1); err != nil {
			return earlier{}, err
		}
		r, err := s.result()
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return r, err
	}
}

func (s msgpackScanner) result() (r earlier, err error) {
	count, err := s.DecodeMapLen()
	for ; count > 0 && err == nil; count-- {
		var name string
		if err = s.text(&name); err != nil {
			break
		}
		switch name {
		case "v":
			r.Version, err = s.DecodeInt()
		case "url":
			err = s.text(&r.URL)
		case "final_url":
			err = s.text(&r.FinalURL)
		case "parent":
			err = s.text(&r.Parent)
		case "fetched_at":
			r.FetchedAt, err = s.DecodeTime()
		case "outcome":
			err = s.text((*string)(&r.Outcome))
		case "etag":
			err = s.text(&r.ETag)
		case "last_modified":
			err = s.text(&r.LastModified)
		case "digest":
			err = s.text(&r.Digest)
		case "snapshot":
			err = s.text(&r.Snapshot)
		default:
			err = s.skip()
		}
	}
	return r, err
}

func (s msgpackScanner) text(into *string) error {
	size, err := s.DecodeBytesLen()
	if err != nil || size <= 0 {
		return err
	}
	if size > maxFieldBytes {
		_, err = s.content.Discard(size)
		return err
	}
	text := make([]byte, size)
	err = s.ReadFull(text)
	*into = string(text)
	return err
}

func (s msgpackScanner) skip() error {
	for values := 1; values > 0; values-- {
		code, err := s.PeekCode()
		var size, count int
		switch {
		case err != nil:
		case msgpcode.IsString(code) || msgpcode.IsBin(code):
			size, err = s.DecodeBytesLen()
		case msgpcode.IsExt(code):
			_, size, err = s.DecodeExtHeader()
		case isMsgpackMap(code):
			count, err = s.DecodeMapLen()
			count *= 2
		case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
			count, err = s.DecodeArrayLen()
		default:
			err = s.Skip()
		}
		if err == nil {
			_, err = s.content.Discard(size)
		}
		if err != nil {
			return err
		}
		values += count
	}
	return nil
}
