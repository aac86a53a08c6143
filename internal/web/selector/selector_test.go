package selector

import (
	"fmt"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"data.price":            `true "" 1 data.price`,
		" ul > li a @HREF ":     `true "href" 2 ul > li a @HREF`,
		"$.items[0].tags[*]":    `false "" 0 items.0.tags.#`,
		"$":                     `false "" 0 @this`,
		"json:items.#(n>1)#.id": `false "" 0 items.#(n>1)#.id`,
		"a[":                    "refused",
		"@href":                 "refused",
		"json:":                 "refused",
	} {
		s, err := Parse(text)
		got := fmt.Sprintf("%v %q %d %s", s.CSS != nil, s.Attribute, s.Parts, s.Path)
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%q: %s, not %s", text, got, want)
		}
	}
}
