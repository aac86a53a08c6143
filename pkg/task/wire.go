package task

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
)

// WireVersion is the version of the format in docs/wire-format.md.
const WireVersion = 1

// DecodeTask reads one task from msgpack or JSON. It refuses unknown fields, so that a
// misspelt one is not silently ignored. With an error, the task holds what could be read.
func DecodeTask(data []byte) (*Task, error) {
	t := new(Task)
	var err error
	if isJSON(data) {
		err = decodeTaskJSON(trimJSON(data), t)
	} else {
		err = decodeMsgpack(data, t, taskLayout, true)
	}
	if t.Version > WireVersion {
		return t, newerVersion(t.Version)
	}
	return t, err
}

var embeddedNames = strings.NewReplacer("Task.", "", "Payload.", "")

func decodeTaskJSON(data []byte, t *Task) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	// Data frames write a whole number as 2.0 or "2".
	lenient := struct {
		*Task
		Priority json.Number `json:"priority"`
	}{Task: t}
	err := d.Decode(&lenient)
	if priority, _ := lenient.Priority.Float64(); priority == math.Trunc(priority) && math.Abs(priority) <= math.MaxInt32 {
		t.Priority = int(priority)
	} else if err == nil {
		return fmt.Errorf(`field "priority" cannot be %.40s`, lenient.Priority)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return fmt.Errorf("a task is a JSON object, not a JSON %.40s", mismatch.Value)
		}
		return fmt.Errorf("field %.80q cannot be a JSON %.40s", embeddedNames.Replace(mismatch.Field), mismatch.Value)
	}
	if err != nil {
		return fmt.Errorf("bad JSON task: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if len(t.Multipart) > maxListedMaps {
		return errTooManyMaps
	}
	if len(bytes.TrimSpace(data[d.InputOffset():])) > 0 {
		return errors.New("bad JSON task: text follows the closing brace")
	}
	return nil
}

// DecodeResult reads a result from msgpack.
func DecodeResult(data []byte) (*FetchResult, error) {
	r := new(FetchResult)
	if err := decodeMsgpack(data, r, resultLayout, false); err != nil {
		return nil, err
	}
	if r.Version > WireVersion {
		return nil, newerVersion(r.Version)
	}
	return r, nil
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
	return bytes.TrimLeft(bytes.TrimPrefix(data, byteOrderMark), " \t\r\n")
}
