package task

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
)

// AppendTask appends a task's msgpack form to out.
func AppendTask(out []byte, t *Task) ([]byte, error) {
	e := encoders.Get().(*encoder)
	defer e.release()
	e.buffer = *bytes.NewBuffer(out)
	e.start(&e.buffer)
	e.task = *t
	e.task.Version, e.keepBytes = WireVersion, true
	err := e.encodeStruct(reflect.ValueOf(&e.task).Elem(), taskLayout, 0)
	return e.buffer.Bytes(), err
}

// AppendResult appends a result's msgpack form to out. A page's Source is no part of it.
// Bytes that are not UTF-8, as in some servers' headers, become U+FFFD in its strings.
func AppendResult(out []byte, r *FetchResult) ([]byte, error) {
	e := encoders.Get().(*encoder)
	defer e.release()
	e.buffer = *bytes.NewBuffer(out)
	e.start(&e.buffer)
	err := e.encodeResult(r)
	return e.buffer.Bytes(), err
}

// WriteMsgpack writes a msgpack form that stands alone: a body that is in a Source is streamed
// into it, decoded. An error can leave part of the result behind.
func (r *FetchResult) WriteMsgpack(w io.Writer) error {
	e := encoders.Get().(*encoder)
	defer e.release()
	e.stream.Reset(w)
	e.start(&e.stream)
	e.inlineBodies = true
	if err := e.encodeResult(r); err != nil {
		return err
	}
	return e.stream.Flush()
}

// encoder ignores most write errors: its buffer has none, and its stream repeats the first in Flush.
type encoder struct {
	*msgpack.Encoder
	buffer bytes.Buffer
	stream bufio.Writer
	task   Task
	result FetchResult
	// keepBytes writes a string that is not UTF-8 as binary data. Otherwise its bad bytes become U+FFFD.
	keepBytes    bool
	inlineBodies bool
}

var encoders = sync.Pool{New: func() any { return &encoder{Encoder: msgpack.NewEncoder(nil)} }}

func (e *encoder) start(w io.Writer) {
	e.Reset(w)
	e.UseCompactInts(true)
}

func (e *encoder) release() {
	e.stream.Reset(nil)
	*e = encoder{Encoder: e.Encoder, stream: e.stream}
	encoders.Put(e)
}

func (e *encoder) encodeResult(r *FetchResult) error {
	e.result = *r
	e.result.Version = WireVersion
	if r.Extracted != nil {
		e.result.Overflow = nil
	}
	return e.encodeStruct(reflect.ValueOf(&e.result).Elem(), resultLayout, 0)
}

// encodeStruct leaves room in the map for the caller to add more entries.
func (e *encoder) encodeStruct(v reflect.Value, l *layout, more int) error {
	present, address := make([]*field, 0, 32), v.Addr().UnsafePointer()
	for i := range l.fields {
		if f := &l.fields[i]; !f.omitEmpty || !f.unset(address) && !isEmpty(f.in(v)) {
			present = append(present, f)
		}
	}
	_ = e.EncodeMapLen(len(present) + more)
	for _, f := range present {
		_, _ = e.Writer().Write(f.key)
		if err := e.encodeValue(f.in(v), f.inner); err != nil {
			return err
		}
	}
	return nil
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.String, reflect.Slice, reflect.Map:
		return v.Len() == 0
	case reflect.Struct:
		if v.Type() == timeType {
			return pointerTo[time.Time](v).IsZero()
		}
	}
	return v.IsZero()
}

func (e *encoder) encodeValue(v reflect.Value, inner *layout) error {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return e.encodeString(v.String())
	case kind == reflect.Int || kind == reflect.Int64:
		return e.EncodeInt(v.Int())
	case kind == reflect.Float64:
		return e.EncodeFloat64(v.Float())
	case kind == reflect.Struct && inner != nil:
		return e.encodeStruct(v, inner, 0)
	case kind == reflect.Pointer && inner != nil && !v.IsNil():
		if e.inlineBodies && v.Type() == pagePointer {
			return e.encodeInline(v.Interface().(*Page), inner)
		}
		return e.encodeStruct(v.Elem(), inner, 0)
	case kind == reflect.Slice && (inner != nil || v.Type().Elem().Kind() == reflect.String):
		err := e.EncodeArrayLen(v.Len())
		for i := 0; i < v.Len() && err == nil; i++ {
			err = e.encodeValue(v.Index(i), inner)
		}
		return err
	case v.Type() == timeType:
		return e.EncodeTime(*pointerTo[time.Time](v))
	case v.Type() == headerType:
		e.encodeHeader(*pointerTo[Header](v))
		return nil
	}
	return e.EncodeValue(v)
}

func (e *encoder) encodeString(s string) error {
	switch {
	case utf8.ValidString(s):
		return e.EncodeString(s)
	case e.keepBytes:
		return e.EncodeBytes([]byte(s))
	}
	return e.EncodeString(strings.ToValidUTF8(s, "\ufffd"))
}

func (e *encoder) encodeHeader(h Header) {
	_ = e.EncodeMapLen(len(h))
	for name, values := range h {
		_ = e.encodeString(name)
		_ = e.EncodeArrayLen(len(values))
		for _, value := range values {
			_ = e.encodeString(value)
		}
	}
}

// encodeInline streams the decoded body, because only its length is known beforehand.
func (e *encoder) encodeInline(page *Page, l *layout) error {
	if page.Source == nil && page.Chunks == nil {
		return e.encodeStruct(reflect.ValueOf(page).Elem(), l, 0)
	}
	if page.Size < 0 || page.Size > math.MaxUint32 {
		return fmt.Errorf("msgpack cannot hold a body of %d bytes", page.Size)
	}
	body, err := page.Open()
	if err != nil {
		return err
	}
	defer body.Close()
	if err := e.encodeStruct(reflect.ValueOf(page.WithoutBody()).Elem(), l, 1); err != nil {
		return err
	}
	_ = e.EncodeString("body")
	_ = e.EncodeBytesLen(int(page.Size))
	copied, err := io.Copy(e.Writer(), io.LimitReader(body, page.Size+1))
	if err == nil && copied != page.Size {
		return errors.New("the stored body does not have the size that its result states")
	}
	return err
}
