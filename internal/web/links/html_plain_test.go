package links

import (
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

// A scan that also writes the document out leaves every token to the tokenizer.
func TestPlainTagsAreReadAsTheTokenizerWould(t *testing.T) {
	piece := rapid.SampledFrom([]string{
		"<a", "<A", "<img", "<link", "<base", "<meta", "<use", "<p", "<x-y", "<script", "<style", "<title", "<noscript", "<iframe", "<plaintext",
		"</a>", "</a", "</p>", "</script>", "</style>", "</title>", "</", "<", ">", ">", ">", "/>", "/", "<!--", "-->", "<?", "=", `"`, "'",
		" ", "\n", "\r\n", "\f", "\x00", "text", "Log out", " hidden", " href", " href=bare", ` href="/one"`, ` href='/two'`, ` HREF="/three"`,
		` href = "/four"`, ` href="/a?b&amp;c"`, " href=\"/line\r\nbreak\"", ` src="/x.png"`, ` rel="nofollow"`, ` title="a > <a href='/not'>"`,
		` style="background:url(/y.png)"`, ` xlink:href="/z.svg"`, ` name="robots" content="nofollow"`, `<a href="/whole">`,
	})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(piece, 0, 60).Draw(t, "text"), "")
		roles := rapid.SampledFrom([]Role{Pages, Pages | Asset}).Draw(t, "roles")
		scan := func(text io.Reader, out io.Writer) *document {
			d := &document{want: roles, index: map[string]int{}}
			if err := d.scanMarkup(text, out); err != nil {
				t.Fatal(err)
			}
			return d
		}
		want, cut := scan(strings.NewReader(text), io.Discard), rapid.IntRange(0, len(text)).Draw(t, "cut")
		got := scan(io.MultiReader(strings.NewReader(text[:cut]), strings.NewReader(text[cut:])), nil)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestAFailedReadEndsTheScanWithItsError(t *testing.T) {
	d := &document{want: Pages, index: map[string]int{}}
	if err := d.scanMarkup(iotest.TimeoutReader(strings.NewReader(`<a href="/one"></a>`)), nil); !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("got %v", err)
	}
}
