package tree

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"pgregory.net/rapid"
)

// load parses a page to its end, and calls run with each script.
func load(t rapid.TB, source string, run func(*Tree, ID)) *Tree {
	page := New(source)
	for {
		script, err := page.ParseOn(0)
		if err != nil {
			t.Fatal(err)
		}
		if script == 0 {
			return page
		}
		run(page, script)
	}
}

func ignore(*Tree, ID) {}

var soup = rapid.Custom(func(t *rapid.T) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{
		"<p>", "</p>", "<b>", "</b>", `<a class="a>b" href=x>`, "</a>", "<table>", "<td>", "</table>", "text", " > ", "&amp;", "<br>", "</body>",
		"<script>1 > 0</script>", "<!-- <script> -->", "<i id=one>", "<div id=two>", "</div>", "<textarea></script></textarea>", "</head>",
	}), 0, 25).Draw(t, "pieces"), "")
})

func TestPausingChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source, scripts := soup.Draw(t, "source"), 0
		page := load(t, source, func(page *Tree, script ID) {
			if scripts++; page.Text(script) != "1 > 0" {
				t.Errorf("a script holds %q", page.Text(script))
			}
		})
		whole, err := html.Parse(strings.NewReader(source))
		if err != nil {
			t.Fatal(err)
		}
		if want := page.HTML(page.idOf(whole), false, true); page.Page() != want || scripts != strings.Count(source, "1 > 0") {
			t.Errorf("after %d scripts got %s, want %s", scripts, page.Page(), want)
		}
		for _, id := range []string{"one", "two"} {
			if first, _ := page.Select(page.Document(), "#"+id, false); page.ElementByID(page.Document(), id) != append(first, 0)[0] {
				t.Errorf("the index is wrong about #%s", id)
			}
		}
	})
}

func TestAScriptSeesWhatIsBeforeIt(t *testing.T) {
	var seen []string
	page := load(t, "<p>a</x>b<script></script>c<template><script></script></template><script></script>d", func(page *Tree, _ ID) {
		seen = append(seen, page.Text(page.Document()))
		if _, err := page.ParseOn(page.Write("<i>+</i>")); err != nil {
			t.Fatal(err)
		}
		seen = append(seen, page.Text(page.Document()))
	})
	if want := []string{"ab", "ab+", "ab+c", "ab+c+"}; !slices.Equal(seen, want) || page.Text(page.Document()) != "ab+c+d" {
		t.Errorf("saw %q, and then %s", seen, page.Page())
	}
}

func TestKeepFreesIDsForReuse(t *testing.T) {
	page := load(t, "<p id=a>", ignore)
	document, dropped := page.Document(), page.ElementByID(page.Document(), "a")
	page.Remove(dropped)
	page.Keep(func(id ID) bool { return id == document })
	if len(page.known) != 1 || len(page.byID) != 0 || page.Create("#text", "") > dropped {
		t.Errorf("%d nodes and %d ids are still held", len(page.known), len(page.byID))
	}
}

func TestSelectors(t *testing.T) {
	page := load(t, `<input id=a required><input id=b readonly placeholder=p><x-y id=c></x-y><a id=d href=/ class="1:2"></a>`, ignore)
	for selector, want := range map[string]string{
		":optional": "b", "input:read-only": "b", ":placeholder-shown": "b", ":not(:defined)": "c", ":any-link": "d", `.\31 \:2`: "d",
		"body > :is(x-y, [href": "cd", "input:has(~ a):nth-child( 2 )": "b", "a:hover, a::after": "",
		"": "refused", "a,": "refused", ":input": "refused", "a)": "refused", strings.Repeat(":not(", 100) + "a": "refused",
	} {
		found, err := page.Select(page.Document(), selector, true)
		var got strings.Builder
		for _, element := range found {
			id, _ := page.Attribute(element, "id")
			got.WriteString(id)
		}
		if err != nil {
			got.WriteString("refused")
		}
		if got.String() != want {
			t.Errorf("%.40q: got %q (%v), want %q", selector, &got, err, want)
		}
	}
	for name, meaning := range pseudoMeanings {
		if _, err := compileSelector(meaning); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
