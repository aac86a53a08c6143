package task

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// maxListedMaps bounds the parts and redirects of one message. Each takes
// a hundred bytes of memory, but as little as one byte on the wire.
const maxListedMaps = 10_000

var errTooManyMaps = fmt.Errorf("a message has at most %d parts and redirects", maxListedMaps)

// decoder reads one message that checkBounds has passed.
type decoder struct {
	*msgpack.Decoder
	data       []byte
	unread     bytes.Reader
	strict     bool
	listedMaps int
}

var decoders = sync.Pool{New: func() any { return &decoder{Decoder: msgpack.NewDecoder(nil)} }}

// decodeMsgpack reads nil as an absent field. If strict, it refuses unknown ones.
func decodeMsgpack[T Task | FetchResult](data []byte, message *T, l *layout, strict bool) (err error) {
	if err := checkBounds(data); err != nil {
		return err
	}
	if !isMap(data[0]) {
		return errors.New("the message is not a map")
	}
	d := decoders.Get().(*decoder)
	defer func() {
		if cause := recover(); cause != nil { // the library panics on nil in some typed fields
			err = fmt.Errorf("bad msgpack: %v", cause)
		}
		*d = decoder{Decoder: d.Decoder}
		decoders.Put(d)
	}()
	d.data, d.strict = data, strict
	d.unread.Reset(data)
	d.Reset(&d.unread)
	return d.decodeStruct(reflect.ValueOf(message).Elem(), l)
}

func (d *decoder) rest() []byte { return d.data[len(d.data)-d.unread.Len():] }

func (d *decoder) advance(n int) { _, _ = d.unread.Seek(int64(n), io.SeekCurrent) }

// skipFrom moves past the value that starts at from, however much of it has been read.
func (d *decoder) skipFrom(from []byte) {
	after, _ := skipValue(from, MaxNesting)
	d.advance(d.unread.Len() - len(after))
}

// view returns the next string or binary value without copying it.
func (d *decoder) view() ([]byte, error) {
	size, err := d.DecodeBytesLen()
	if size <= 0 || err != nil {
		return nil, err
	}
	defer d.advance(size)
	return d.rest()[:size], nil
}

// decodeStruct goes on after a bad field, so that the task's id and version are known whatever their order.
func (d *decoder) decodeStruct(v reflect.Value, l *layout) (first error) {
	if !isMap(d.rest()[0]) {
		return errors.New("not a map")
	}
	count, _ := d.DecodeMapLen()
	for range count {
		name, err := d.view()
		if err != nil {
			return errors.New("a field's name is not a string")
		}
		value := d.rest()
		f := l.byName[string(name)]
		if f != nil && value[0] != msgpcode.Nil {
			if err = d.decodeValue(f.in(v), f.inner); err == nil {
				continue
			}
		}
		d.skipFrom(value)
		switch {
		case first != nil:
		case err != nil:
			first = fmt.Errorf("field %q: %w", name, err)
		case f == nil && d.strict:
			first = fmt.Errorf("unknown field %.40q", name)
		}
	}
	return first
}

func (d *decoder) decodeValue(v reflect.Value, inner *layout) error {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		text, err := d.view()
		v.SetString(string(text))
		return wrongType(err, "a string")
	case kind == reflect.Int || kind == reflect.Int64:
		n, err := d.DecodeInt64()
		v.SetInt(n)
		return wrongType(err, "an integer")
	case kind == reflect.Struct && inner != nil:
		return d.decodeStruct(v, inner)
	case kind == reflect.Pointer && inner != nil:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decodeStruct(v.Elem(), inner)
	case inner != nil:
		return d.decodeStructs(v, inner)
	case v.Type() == timeType:
		when, err := d.DecodeTime()
		*pointerTo[time.Time](v) = when.UTC()
		return wrongType(err, "a timestamp or an RFC 3339 string")
	case v.Type() == headerType:
		return d.decodeHeader(pointerTo[Header](v))
	case v.Type() == formType:
		return d.decodeHeader((*Header)(pointerTo[Form](v)))
	}
	return d.DecodeValue(v)
}

func wrongType(err error, wanted string) error {
	if err != nil {
		return errors.New("not " + wanted)
	}
	return nil
}

func (d *decoder) decodeStructs(list reflect.Value, l *layout) error {
	count, err := d.DecodeArrayLen()
	if err != nil {
		return wrongType(err, "a list")
	}
	if d.listedMaps += count; d.listedMaps > maxListedMaps {
		return errTooManyMaps
	}
	list.Set(reflect.MakeSlice(list.Type(), count, count))
	for i := 0; i < count && err == nil; i++ {
		err = d.decodeStruct(list.Index(i), l)
	}
	return err
}

func (d *decoder) decodeHeader(h *Header) error {
	if !isMap(d.rest()[0]) {
		return errors.New("not a map")
	}
	count, err := d.DecodeMapLen()
	*h = make(Header, min(count, 64))
	for i := 0; i < count && err == nil; i++ {
		var name []byte
		var values Strings
		if name, err = d.view(); err == nil {
			err = values.DecodeMsgpack(d.Decoder)
			(*h)[string(name)] = values
		}
	}
	return wrongType(err, "a map of strings or lists of strings")
}
