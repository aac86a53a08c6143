package broker

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
)

func TestGatheredWritesArriveWholeAndInOrder(t *testing.T) {
	near, far := net.Pipe()
	c := must(gatherWrites(near, nil))
	defer c.Close()
	var want []byte
	for i := range 3000 {
		want = append(want, bytes.Repeat([]byte{byte(i)}, i)...)
	}
	go func() {
		for rest, size := want, 1; len(rest) > 0; size = 3 * size % 400_009 {
			rest = rest[must(c.Write(rest[:min(size, len(rest))])):]
		}
	}()
	got := make([]byte, len(want))
	must(io.ReadFull(far, got))
	equal(t, "the same bytes", bytes.Equal(got, want), true)
}

func TestAServerThatTakesNothingEndsTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := net.Pipe()
		c := must(gatherWrites(near, nil))
		var err error
		taken := 0
		for ; err == nil; taken += 1000 {
			_, err = c.Write(make([]byte, 1000))
		}
		equal(t, "the writer's error is a timeout", errors.Is(err, os.ErrDeadlineExceeded), true)
		equal(t, "what it took is bounded", taken < 3*mostGathered, true)
		_, err = c.Read(make([]byte, 1))
		equal(t, "the reader hears of it", err != nil, true)
	})
}
