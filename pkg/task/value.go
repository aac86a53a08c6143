package task

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Value is a caller's own data of any shape, held as msgpack. It keeps its key order
// and its numbers through both wire forms.
type Value []byte

// exactNumberExt is the msgpack extension for a JSON number that no 64-bit type holds exactly.
const exactNumberExt = 1

// ValueOf encodes anything that encoding/json can.
func ValueOf[T any](data T) (Value, error) {
	text, err := json.Marshal(data)
	if err != nil {
		return nil, err
	}
	var v Value
	err = v.UnmarshalJSON(text)
	return v, err
}

// Decode stores the value in target, as json.Unmarshal would.
func (v Value) Decode(target any) error {
	text, err := v.MarshalJSON()
	if err != nil {
		return err
	}
	return json.Unmarshal(text, target)
}

// EncodeMsgpack writes the value as it is.
func (v Value) EncodeMsgpack(e *msgpack.Encoder) error {
	if len(v) == 0 {
		return e.EncodeNil()
	}
	return msgpack.RawMessage(v).EncodeMsgpack(e)
}

// DecodeMsgpack keeps the next value as it is.
func (v *Value) DecodeMsgpack(d *msgpack.Decoder) error {
	return (*msgpack.RawMessage)(v).DecodeMsgpack(d)
}

// UnmarshalJSON converts JSON to msgpack.
func (v *Value) UnmarshalJSON(text []byte) error {
	tokens := json.NewDecoder(bytes.NewReader(text))
	tokens.UseNumber()
	var packed bytes.Buffer
	// A task and its parcel take up two levels.
	if err := packJSON(&packed, tokens, MaxNesting-2); err != nil {
		return err
	}
	if *v = packed.Bytes(); (*v)[0] == msgpcode.Nil {
		*v = nil
	}
	return nil
}

func packJSON(out *bytes.Buffer, tokens *json.Decoder, depthLeft int) error {
	token, err := tokens.Token()
	if err != nil {
		return err
	}
	e := msgpack.GetEncoder()
	defer msgpack.PutEncoder(e)
	e.Reset(out)
	switch token := token.(type) {
	case json.Number:
		return packNumber(e, string(token))
	case json.Delim:
		if depthLeft == 0 {
			return errTooDeep
		}
		var items bytes.Buffer
		count := 0
		for ; tokens.More(); count++ {
			if err := packJSON(&items, tokens, depthLeft-1); err != nil {
				return err
			}
		}
		if token == '{' {
			err = e.EncodeMapLen(count / 2)
		} else {
			err = e.EncodeArrayLen(count)
		}
		out.Write(items.Bytes())
		_, closeErr := tokens.Token()
		return errors.Join(err, closeErr)
	}
	return e.Encode(token)
}

func packNumber(e *msgpack.Encoder, number string) error {
	if n, err := strconv.ParseInt(number, 10, 64); err == nil {
		return e.EncodeInt(n)
	}
	if n, err := strconv.ParseUint(number, 10, 64); err == nil {
		return e.EncodeUint(n)
	}
	f, err := strconv.ParseFloat(number, 64)
	if err == nil && strings.ContainsAny(number, ".eE") && digits(number) == digits(strconv.FormatFloat(f, 'e', -1, 64)) {
		return e.EncodeFloat64(f)
	}
	if err := e.EncodeExtHeader(exactNumberExt, len(number)); err != nil {
		return err
	}
	_, err = e.Writer().Write([]byte(number))
	return err
}

// digits returns the significant digits of a number.
func digits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

// MarshalJSON converts to JSON. What JSON lacks becomes a string: binary data and
// unknown extensions as base64, times as RFC 3339, other map keys and NaN as their text.
func (v Value) MarshalJSON() ([]byte, error) {
	if len(v) == 0 {
		return []byte("null"), nil
	}
	if err := checkBounds(v); err != nil {
		return nil, err
	}
	return appendJSON(nil, msgpack.NewDecoder(bytes.NewReader(v)))
}

func appendJSON(out []byte, d *msgpack.Decoder) ([]byte, error) {
	code, err := d.PeekCode()
	switch {
	case err != nil:
		return nil, err
	case isList(code):
		count, err := d.DecodeArrayLen()
		out = append(out, '[')
		for i := 0; i < count && err == nil; i++ {
			out, err = appendJSON(out, d)
			out = append(out, ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']'), err
	case isMap(code):
		count, err := d.DecodeMapLen()
		out = append(out, '{')
		for i := 0; i < count && err == nil; i++ {
			out, err = appendEntry(out, d)
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}'), err
	case msgpcode.IsExt(code):
		return appendExtension(out, d)
	case code == msgpcode.Float || code == msgpcode.Double:
		f, err := d.DecodeFloat64()
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return fmt.Appendf(out, `"%v"`, f), err
		}
		if f == math.Trunc(f) && math.Abs(f) < 1e15 {
			return strconv.AppendFloat(out, f, 'f', 1, 64), err // 2.0 stays a float
		}
		return appendScalar(out, f), err
	}
	scalar, err := d.DecodeInterface()
	if text, ok := scalar.(string); ok && utf8.ValidString(text) {
		return append(appendEscaped(append(out, '"'), []byte(text)), '"'), err
	}
	return appendScalar(out, scalar), err
}

func appendEntry(out []byte, d *msgpack.Decoder) ([]byte, error) {
	code, err := d.PeekCode()
	if err == nil && (isList(code) || isMap(code)) {
		// Quoting such a key within such a key would double its size at each level.
		raw, err := d.DecodeRaw()
		if err != nil {
			return nil, err
		}
		out = appendScalar(out, []byte(raw))
	} else {
		start := len(out)
		if out, err = appendJSON(out, d); err != nil {
			return nil, err
		}
		if out[start] != '"' {
			out = appendScalar(out[:start], string(out[start:]))
		}
	}
	out, err = appendJSON(append(out, ':'), d)
	return append(out, ','), err
}

func appendExtension(out []byte, d *msgpack.Decoder) ([]byte, error) {
	raw, err := d.DecodeRaw()
	if err != nil {
		return nil, err
	}
	if when, err := msgpack.NewDecoder(bytes.NewReader(raw)).DecodeTime(); err == nil {
		return appendScalar(out, when.UTC().Format("2006-01-02T15:04:05.999999999Z")), nil
	}
	id, size, err := msgpack.NewDecoder(bytes.NewReader(raw)).DecodeExtHeader()
	data := []byte(raw[len(raw)-size:])
	if id == exactNumberExt && json.Valid(data) && len(bytes.Trim(data, "0123456789+-.eE")) == 0 {
		return append(out, data...), err
	}
	return appendScalar(out, data), err
}

func appendScalar[T any](out []byte, scalar T) []byte {
	buffer := bytes.NewBuffer(out)
	e := json.NewEncoder(buffer)
	e.SetEscapeHTML(false)
	_ = e.Encode(scalar) // every msgpack scalar that gets here has a JSON form
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
