package input

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// jsonSource reads arrays of URLs or tasks, and tasks that span several lines.
type jsonSource struct {
	decoder *json.Decoder
	// room bounds what one entry may read.
	room    *io.LimitedReader
	file    io.Closer
	inArray bool
	entries int
}

func openJSON(text *bufio.Reader, file io.Closer) source {
	room := &io.LimitedReader{R: text}
	return &jsonSource{decoder: json.NewDecoder(room), room: room, file: file}
}

func (s *jsonSource) close() { s.file.Close() }

func (s *jsonSource) next() (item, error) {
	s.room.N = MaxLineBytes
	entry, err := s.entry()
	switch {
	case err == nil:
	case s.room.N == 0:
		return item{}, fmt.Errorf("entry %d is longer than %d MiB", s.entries+1, MaxLineBytes>>20)
	case errors.Is(err, io.EOF) && !s.inArray:
		return item{}, io.EOF
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return item{}, fmt.Errorf("the JSON breaks off after entry %d", s.entries)
	default:
		return item{}, fmt.Errorf("after entry %d: %w", s.entries, err)
	}
	s.entries++
	it := item{line: s.entries, inArray: true, raw: string(entry), isJSON: entry[0] == '{'}
	if !it.isJSON && (entry[0] != '"' || json.Unmarshal(entry, &it.raw) != nil) {
		it.fault = errors.New("an entry is a URL in quotes, or a task in braces")
	}
	return it, nil
}

func (s *jsonSource) entry() (entry json.RawMessage, err error) {
	for {
		more := s.decoder.More()
		var next [1]byte
		_, _ = s.decoder.Buffered().Read(next[:]) // More has skipped any space before it
		if more && (s.inArray || next[0] != '[') {
			err = s.decoder.Decode(&entry)
			return entry, err
		}
		if _, err := s.decoder.Token(); err != nil { // a bracket
			return nil, err
		}
		s.inArray = !s.inArray
	}
}
