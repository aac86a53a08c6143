package text

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestClip(t *testing.T) {
	for _, c := range []struct {
		text  string
		limit int
		want  string
	}{
		{"plain", 5, "plain"},
		{"plain", 3, "pla"},
		{"café", 4, "caf"},
		{"a\xffb", 9, "a\uFFFDb"},
		{"a\xffb", 3, "a"},
		{"é", 0, ""},
	} {
		if got := Clip(c.text, c.limit); got != c.want {
			t.Errorf("Clip(%q, %d) = %q, want %q", c.text, c.limit, got, c.want)
		}
	}
}

func FuzzClip(f *testing.F) {
	f.Add("日本\xff語", uint8(7))
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		got := Clip(text, int(limit))
		if len(got) > int(limit) || !utf8.ValidString(got) || utf8.ValidString(text) && !strings.HasPrefix(text, got) {
			t.Errorf("got %q", got)
		}
	})
}
