package plaintext

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzLines(f *testing.F) {
	for _, seed := range []string{"", "a\r\nb\rc\n\nd", "\r\r\n\n", "12345678\n123456789\r\n" + strings.Repeat("x", 2000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const limit = 8
		var want []string
		for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
			if line = strings.TrimSuffix(line, "\n"); len(line) > limit {
				line = line[:limit] + " cut"
			}
			want = append(want, line)
		}
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			var got []string
			lines := NewLines(bufio.NewReader(r), limit)
			for line, cut, err := lines.Next(); err == nil; line, cut, err = lines.Next() {
				if got = append(got, string(line)); cut {
					got[len(got)-1] += " cut"
				}
			}
			if !slices.Equal(got, want) || lines.Number != len(want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

func TestALineBrokenOffIsNotReturned(t *testing.T) {
	broken := errors.New("broken")
	lines := NewLines(bufio.NewReader(io.MultiReader(strings.NewReader("half a li"), iotest.ErrReader(broken))), 100)
	if line, _, err := lines.Next(); line != nil || !errors.Is(err, broken) {
		t.Errorf("got %q, %v", line, err)
	}
}
