package scheduler

import (
	"encoding/binary"
	"errors"
)

var errGarbled = errors.New("a record in the token store is garbled")

// codec writes or reads varints, so that one function describes a layout in both directions.
// Every lease decodes and encodes a record twice; BenchmarkRecord compares this with msgpack.
type codec struct {
	reading bool
	out     []byte
	in      string
	garbled bool
}

func number[T ~int | ~int64 | ~uint64](c *codec, n *T) {
	if !c.reading {
		c.out = binary.AppendVarint(c.out, int64(*n))
		return
	}
	value, size := binary.Varint([]byte(c.in[:min(len(c.in), binary.MaxVarintLen64)]))
	if size <= 0 {
		c.garbled = true
		return
	}
	*n, c.in = T(value), c.in[size:]
}

func (c *codec) flag(b *bool) {
	n := 0
	if *b {
		n = 1
	}
	number(c, &n)
	*b = n != 0
}

// length codes a count of things that each take at least a byte.
func (c *codec) length(n int) int {
	number(c, &n)
	if c.reading && (n < 0 || n > len(c.in) || c.garbled) {
		c.garbled = true
		return 0
	}
	return n
}

func text[T ~string](c *codec, s *T) {
	if n := c.length(len(*s)); c.reading {
		*s, c.in = T(c.in[:n]), c.in[n:]
	} else {
		c.out = append(c.out, *s...)
	}
}

func list[T any](c *codec, items *[]T, code func(*T, *codec)) {
	if n := c.length(len(*items)); c.reading && n > 0 {
		*items = make([]T, n)
	}
	for i := range *items {
		code(&(*items)[i], c)
	}
}

func encode(prefix []byte, code func(*codec)) string {
	c := codec{out: prefix}
	code(&c)
	return string(c.out)
}

func decode(data string, code func(*codec)) error {
	c := codec{reading: true, in: data}
	code(&c)
	if c.garbled || c.in != "" {
		return errGarbled
	}
	return nil
}
