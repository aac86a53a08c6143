package content

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"
)

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestBodiesShareABudget(t *testing.T) {
	const size = 400 << 10
	for _, declared := range []bool{false, true} {
		budget := NewBudget(MaxInMemory + 1)
		// read calls meanwhile when the body has come, but has not yet ended.
		read := func(size int, wantInMemory bool, meanwhile func()) {
			t.Helper()
			sent, length := bytes.Repeat([]byte("0123456789abcde\n"), size/16), int64(-1)
			if declared {
				length = int64(size)
			}
			body := io.MultiReader(bytes.NewReader(sent), readerFunc(func([]byte) (int, error) {
				meanwhile()
				return 0, io.EOF
			}))
			page, _, err := Read(t.Context(), Response{Length: length, Body: body}, Options{Budget: budget})
			if err != nil {
				t.Fatal(err)
			}
			defer page.Close()
			if got, _ := page.Bytes(); !bytes.Equal(got, sent) || (page.Source == nil) != wantInMemory {
				t.Errorf("got %d of %d bytes, in memory: %v", len(got), size, page.Source == nil)
			}
		}
		read(size, true, func() {
			read(size, false, func() {})
			read(alwaysInMemory, true, func() {})
		})
		read(2*MaxInMemory, false, func() { read(size, true, func() {}) })

		cut := io.MultiReader(bytes.NewReader(make([]byte, size)), iotest.ErrReader(errors.New("cut")))
		if _, _, err := Read(t.Context(), Response{Length: -1, Body: cut}, Options{Budget: budget}); err == nil {
			t.Error("a cut body was accepted")
		}
		if left := budget.left.Load(); left != MaxInMemory+1 {
			t.Errorf("%d bytes are left", left)
		}
	}
}
