package task

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
)

// WireVersion is the version of the format in docs/wire-format.md.
const WireVersion = 1

// AppendTask appends a task's msgpack form to out.
func AppendTask(out []byte, t *Task) ([]byte, error) {
	versioned := *t
	versioned.Version = WireVersion
	return appendMsgpack(out, &versioned)
}

// AppendResult appends a result's msgpack form to out.
func AppendResult(out []byte, r *FetchResult) ([]byte, error) {
	versioned := *r
	versioned.Version = WireVersion
	return appendMsgpack(out, &versioned)
}

func appendMsgpack[T Task | FetchResult](out []byte, message *T) ([]byte, error) {
	buffer := bytes.NewBuffer(out)
	e := msgpack.GetEncoder()
	defer msgpack.PutEncoder(e)
	e.Reset(buffer)
	e.UseCompactInts(true)
	err := e.Encode(message)
	return buffer.Bytes(), err
}

// DecodeTask reads one task from msgpack or JSON. It refuses unknown fields, so that a
// misspelt one is not silently ignored. With an error, the task holds what could be read.
func DecodeTask(data []byte) (*Task, error) {
	t := new(Task)
	var err error
	if isJSON(data) {
		err = decodeTaskJSON(data, t)
	} else {
		err = decodeMsgpack(data, t, true)
	}
	if t.Version > WireVersion {
		return t, newerVersion(t.Version)
	}
	return t, err
}

func decodeTaskJSON(data []byte, t *Task) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	err := d.Decode(t)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return fmt.Errorf("field %q cannot be a JSON %s", strings.TrimPrefix(mismatch.Field, "Payload."), mismatch.Value)
	}
	if err != nil {
		return fmt.Errorf("bad JSON task: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if len(bytes.TrimSpace(data[d.InputOffset():])) > 0 {
		return errors.New("bad JSON task: text follows the closing brace")
	}
	return nil
}

// DecodeResult reads a result from msgpack.
func DecodeResult(data []byte) (*FetchResult, error) {
	r := new(FetchResult)
	if err := decodeMsgpack(data, r, false); err != nil {
		return nil, err
	}
	if r.Version > WireVersion {
		return nil, newerVersion(r.Version)
	}
	r.FetchedAt = r.FetchedAt.UTC()
	for i := range r.Redirects {
		r.Redirects[i].FetchedAt = r.Redirects[i].FetchedAt.UTC()
	}
	return r, nil
}

func decodeMsgpack[T Task | FetchResult](data []byte, message *T, strict bool) (err error) {
	if err := checkBounds(data); err != nil {
		return err
	}
	if !isMap(data[0]) {
		return errors.New("the message is not a map")
	}
	defer func() {
		if cause := recover(); cause != nil { // the decoder panics on nil in some typed fields
			err = fmt.Errorf("bad msgpack: %v", cause)
		}
	}()
	d := msgpack.GetDecoder()
	defer msgpack.PutDecoder(d)
	d.Reset(bytes.NewReader(data))
	d.DisallowUnknownFields(strict)
	return d.Decode(message)
}

func newerVersion(version int) error {
	return fmt.Errorf("the message has format version %d, and this program reads up to %d", version, WireVersion)
}

// isJSON tells the two forms apart: as msgpack, these bytes would be a lone small integer.
func isJSON(data []byte) bool {
	data = trimJSON(data)
	return len(data) > 0 && (data[0] == '{' || data[0] == '[')
}

func trimJSON(data []byte) []byte {
	return bytes.TrimLeft(bytes.TrimPrefix(data, []byte("\ufeff")), " \t\r\n")
}
