package tree

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"pgregory.net/rapid"
)

var mostlyPlain = rapid.Custom(func(t *rapid.T) string {
	name := rapid.SampledFrom(strings.Fields(`a b nobr p div li h1 pre listing br img input form button select option table caption
		tr td col template frameset frame head body html x-y svg math mi desc foreignObject script title textarea noscript plaintext P`))
	attributes := rapid.SampledFrom([]string{
		"", "", "", "/", " /", ` id="1"`, ` id='>' class="c"`, ` type="hidden"`, " hidden", ` id="1" id="2"`, ` id="&amp;"`, " id=1", " id='\r'", ` id="`,
	})
	text := rapid.SampledFrom([]string{"", "", "a", " ", "\n", "\r\n", "\x00", "&lt;", "&not", "&", "<", ">", "<!--<p>-->", "<![CDATA[<p>]]>", "<!doctype html>"})
	var markup strings.Builder
	for range rapid.IntRange(0, 20).Draw(t, "tags") {
		markup.WriteString(text.Draw(t, "text"))
		if rapid.IntRange(0, 2).Draw(t, "kind") == 0 {
			markup.WriteString("</" + name.Draw(t, "name") + ">")
		} else {
			markup.WriteString("<" + name.Draw(t, "name") + attributes.Draw(t, "attributes") + ">")
		}
	}
	return markup.String()
})

// outline shows all that a parser decides, but for the order of attributes.
func outline(nodes []*html.Node) string {
	var parts []string
	for _, n := range nodes {
		parts = append(parts, n.Namespace, n.Data, n.DataAtom.String())
		for _, a := range slices.SortedFunc(slices.Values(n.Attr), compareKeys) {
			parts = append(parts, a.Namespace, a.Key, a.Val)
		}
		parts = append(parts, outline(slices.Collect(n.ChildNodes())))
	}
	return "[" + strings.Join(parts, "|") + "]"
}

func TestPlainTagsGiveTheTreeThatTheTokenizerWould(t *testing.T) {
	contexts := []*html.Node{
		{Type: html.ElementNode, Data: "div", DataAtom: atom.Div},
		{Type: html.ElementNode, Data: "tr", DataAtom: atom.Tr},
		{Type: html.ElementNode, Data: "noscript", DataAtom: atom.Noscript},
		{Type: html.ElementNode, Data: "svg", DataAtom: atom.Svg, Namespace: "svg"},
	}
	rapid.Check(t, func(t *rapid.T) {
		markup, scripting := mostlyPlain.Draw(t, "markup"), rapid.Bool().Draw(t, "scripting")
		compare := func(got, want []*html.Node) {
			if got, want := outline(got), outline(want); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		// Errors are left aside: the nodes show how far each parser came.
		got := newDocument()
		_ = (&feeder{inputs: []string{markup}}).parseInto(got, scripting)
		if want, err := html.ParseWithOptions(strings.NewReader(markup), html.ParseOptionEnableScripting(scripting)); err == nil {
			compare(slices.Collect(got.ChildNodes()), slices.Collect(want.ChildNodes()))
		}

		context := rapid.SampledFrom(contexts).Draw(t, "context")
		gotPart, _ := parseWithin(context, markup, scripting)
		wantPart, _ := html.ParseFragmentWithOptions(strings.NewReader(markup), context, html.ParseOptionEnableScripting(scripting))
		compare(gotPart, wantPart)
	})
}

func TestAttributesKeepTheirOrder(t *testing.T) {
	const body = `<a title="t" href="h">plain</a><a title="t" href="h&amp;">not plain</a><b id="1" class="c"></b>`
	if got := load(t, body, ignore).Page(); !strings.Contains(got, body) {
		t.Errorf("got %s", got)
	}
}

func BenchmarkParse(b *testing.B) {
	markup := strings.Repeat(`<li><p>See <a class="reference" href="a.html#b"><code class="py"><span>list</span></code></a> &amp; more.</p></li>`, 1000)
	for name, parse := range map[string]func() error{
		"ours":    func() error { return (&feeder{inputs: []string{markup}}).parseInto(newDocument(), false) },
		"library": func() error { _, err := html.Parse(strings.NewReader(markup)); return err },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := parse(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
