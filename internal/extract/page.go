// Package extract takes text, links, fields and the address of the next page from a fetched page, and says
// whether they have changed. It makes no request, and parses a page once for all of these.
package extract

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/fetchpoint/fetchpoint/internal/web/links"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// The largest page that is read. The work on a tree grows with the depth of each node, which a page's weight sums.
const (
	maxBytes  = 8 << 20
	maxTags   = 500_000
	maxDepth  = 256
	maxWeight = 10_000_000
)

// Page is the response to a task, parsed when that is first needed.
type Page struct {
	result *task.FetchResult

	read bool
	err  error
	body string
	// root is nil unless the page is HTML. base is what its links are relative to.
	root   *html.Node
	base   task.URL
	depth  int
	isJSON bool
}

// Open reads nothing yet.
func Open(result *task.FetchResult) *Page { return &Page{result: result} }

func (p *Page) load() error {
	if !p.read {
		p.read, p.err = true, p.parse()
	}
	return p.err
}

func (p *Page) parse() (err error) {
	page := p.result.Page
	p.base, _ = task.ParseURL(p.result.FinalURL) // without it, only absolute links are found
	switch {
	case page == nil || page.Size == 0:
		return errors.New("the page is empty")
	case !page.IsText() && !links.IsHTML(page) && !strings.HasSuffix(page.ContentType, "json"):
		return fmt.Errorf("the page is %.80s, not text", page.ContentType)
	case page.Size > maxBytes:
		return fmt.Errorf("the page is larger than %d MiB", maxBytes>>20)
	}
	if p.body, err = page.Text(); err != nil {
		return err
	}
	// Many APIs call their JSON text/html or text/plain.
	if start := strings.TrimSpace(p.body); strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") {
		if jsonDepth(start) > maxDepth {
			return fmt.Errorf("the page nests more than %d deep", maxDepth)
		}
		if p.isJSON = gjson.Valid(start); p.isJSON {
			return nil
		}
	}
	if strings.HasSuffix(page.ContentType, "json") {
		return errors.New("the page is not valid JSON")
	}
	if links.IsHTML(page) || strings.HasSuffix(page.ContentType, "xml") {
		return p.parseHTML()
	}
	return nil
}

func (p *Page) parseHTML() error {
	if strings.Count(p.body, "<") > maxTags {
		return fmt.Errorf("the page has more than %d tags", maxTags)
	}
	root, err := html.Parse(strings.NewReader(p.body))
	if err != nil {
		return err
	}
	if weight := p.weigh(root, 0); p.depth > maxDepth || weight > maxWeight {
		return fmt.Errorf("the page nests too deeply for its size: %d levels", p.depth)
	}
	p.root = root
	for n := range root.Descendants() {
		if href, has := attribute(n, "href"); has && n.DataAtom == atom.Base {
			if declared, err := p.base.Resolve(href); err == nil {
				p.base = declared
			}
			break
		}
	}
	return nil
}

func (p *Page) weigh(n *html.Node, depth int) (weight int) {
	p.depth, weight = max(p.depth, depth), depth*(1+len(n.Data)/32)
	for child := n.FirstChild; child != nil; child = child.NextSibling {
		weight += p.weigh(child, depth+1)
	}
	return weight
}

// jsonDepth guards the JSON library, which calls itself for each level.
func jsonDepth(text string) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		}
	}
	return deepest
}

// absolute returns a reference as it is if it is no http or https URL, and then reports false.
func (p *Page) absolute(ref string) (_ string, isWeb bool) {
	u, err := p.base.Resolve(ref)
	if err != nil {
		return ref, false
	}
	return u.String() + task.Fragment(ref), true
}

func attribute(n *html.Node, name string) (value string, has bool) {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

func attributeOf(n *html.Node, name string) string {
	value, _ := attribute(n, name)
	return value
}

// hasWord reports whether an attribute that is a list, such as rel, has a word in any case.
func hasWord(n *html.Node, name, word string) bool {
	for given := range strings.FieldsSeq(attributeOf(n, name)) {
		if strings.EqualFold(given, word) {
			return true
		}
	}
	return false
}

// rawText is all the text within a node, shown or not.
func rawText(n *html.Node) string {
	var text strings.Builder
	for inner := range n.Descendants() {
		if inner.Type == html.TextNode {
			text.WriteString(inner.Data)
		}
	}
	return text.String()
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
