package extract

import (
	"strings"

	"codeberg.org/readeck/go-readability/v2/render"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
)

// plainText is a node's text as a browser would lay it out.
func plainText(n *html.Node) string {
	return strings.TrimSpace(strings.ReplaceAll(render.InnerText(n), "\u00a0", " "))
}

var markdownWriter = converter.NewConverter(converter.WithPlugins(
	base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(commonmark.WithLinkEmptyHrefBehavior(commonmark.LinkBehaviorSkip),
		commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip)), strikethrough.NewStrikethroughPlugin(),
	table.NewTablePlugin(table.WithHeaderPromotion(true), table.WithNewlineBehavior(table.NewlineBehaviorPreserve),
		table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal)),
))

// markdown spoils the content.
func (p *Page) markdown(content *html.Node) (string, error) {
	size := 0
	for n := range content.Descendants() {
		for i := range n.Attr {
			switch a := &n.Attr[i]; a.Key {
			case "href", "src":
				a.Val = p.target(a.Val)
				size += len(a.Val)
			case "colspan", "rowspan": // the library would make a cell for each that a page claims to span
				if len(a.Val) > 1 {
					a.Val = "9"
				}
			}
		}
		if size > maxLinkBytes {
			return "", errTooManyLinks
		}
	}
	text, err := markdownWriter.ConvertNode(content)
	return string(text), err
}

// target drops a script or inline data, which are nowhere to go.
func (p *Page) target(ref string) string {
	if url, isWeb := p.absolute(ref); isWeb || strings.HasPrefix(ref, "mailto:") || strings.HasPrefix(ref, "tel:") {
		return url
	}
	return ""
}
