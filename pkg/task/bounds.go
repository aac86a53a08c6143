package task

import (
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

var (
	errCutShort = errors.New("the message is cut short")
	errTooDeep  = fmt.Errorf("maps and lists nest deeper than %d", MaxNesting)
)

// skipValue returns what follows the first msgpack value. The msgpack decoder allocates
// any length that a message declares and recurses to any depth, so it sees only what passed here.
func skipValue(data []byte, depthLeft int) (rest []byte, err error) {
	children, rest, err := skipHead(data)
	if err == nil && children > 0 && depthLeft == 0 {
		return nil, errTooDeep
	}
	for ; children > 0 && err == nil; children-- {
		rest, err = skipValue(rest, depthLeft-1)
	}
	return rest, err
}

// skipHead skips a scalar, or the header of a map or list and says how many values it holds.
func skipHead(data []byte) (children uint64, rest []byte, err error) {
	if len(data) == 0 {
		return 0, nil, errCutShort
	}
	var width, payload, perEntry uint64 // a length field of width bytes adds to payload or to children
	switch code := data[0]; {
	case msgpcode.IsFixedNum(code), code == msgpcode.Nil, code == msgpcode.False, code == msgpcode.True:
	case msgpcode.IsFixedString(code):
		payload = uint64(code & msgpcode.FixedStrMask)
	case msgpcode.IsFixedMap(code):
		children = 2 * uint64(code&msgpcode.FixedMapMask)
	case msgpcode.IsFixedArray(code):
		children = uint64(code & msgpcode.FixedArrayMask)
	case code < msgpcode.Bin8:
		return 0, nil, errors.New("the message is not msgpack")
	case code <= msgpcode.Bin32:
		width = 1 << (code - msgpcode.Bin8)
	case code <= msgpcode.Ext32:
		width, payload = 1<<(code-msgpcode.Ext8), 1
	case code <= msgpcode.Double:
		payload = 4 << (code - msgpcode.Float)
	case code <= msgpcode.Int64:
		payload = 1 << ((code - msgpcode.Uint8) % 4)
	case code <= msgpcode.FixExt16:
		payload = 1 + 1<<(code-msgpcode.FixExt1)
	case code <= msgpcode.Str32:
		width = 1 << (code - msgpcode.Str8)
	case code <= msgpcode.Array32:
		width, perEntry = 2<<(code-msgpcode.Array16), 1
	default:
		width, perEntry = 2<<(code-msgpcode.Map16), 2
	}
	if rest = data[1:]; uint64(len(rest)) < width {
		return 0, nil, errCutShort
	}
	var length uint64
	for _, b := range rest[:width] {
		length = length<<8 | uint64(b)
	}
	if perEntry > 0 {
		children = length * perEntry
	} else {
		payload += length
	}
	if uint64(len(rest)) < width+payload+children {
		return 0, nil, errCutShort
	}
	return children, rest[width+payload:], nil
}

// checkBounds accepts exactly one msgpack value, whose declared lengths fit the data and whose depth is bounded.
func checkBounds(data []byte) error {
	rest, err := skipValue(data, MaxNesting)
	if err == nil && len(rest) > 0 {
		return errors.New("the message is not one msgpack or JSON value")
	}
	return err
}

func isList(code byte) bool {
	return msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32
}

func isMap(code byte) bool {
	return msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
}
