package extract

import (
	"regexp"
	"slices"
	"strings"

	readability "codeberg.org/readeck/go-readability/v2"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

var (
	articleType = regexp.MustCompile(`"@type"\s*:\s*\[?\s*"\w*(Article|BlogPosting)"`)
	// navigationName matches the class or id of a block that leads elsewhere.
	navigationName = regexp.MustCompile(`(?i)^(site-?|page-?)?(nav(bar|header|footer|igation)?|sidebar|footer|breadcrumbs?|skip-?link)$`)

	navigationTags  = []atom.Atom{atom.Nav, atom.Dialog, atom.Template, atom.Noscript, atom.Select, atom.Button}
	navigationRoles = []string{"navigation", "banner", "contentinfo", "search", "complementary", "dialog"}
)

// mainContent returns the part of a document that a reader comes for, and spoils the rest.
//
// Readability is right for an article, where it drops the teasers, comments and bylines that stand among
// the text. It also drops lists of links, tables and short entries, which are what a manual or a catalogue
// is made of. So a page that does not call itself an article, and is plain once its navigation is gone, stays whole.
func mainContent(root *html.Node, isArticle bool) *html.Node {
	region, isMarked := mainRegion(root)
	if !isArticle && isPlain(region, isMarked) || isManual(region, isMarked) {
		return withoutNavigation(region, isMarked)
	}
	parser := readability.NewParser()
	parser.DisableJSONLD, parser.KeepClasses = true, true
	article, err := parser.ParseAndMutate(root, nil)
	if err != nil || article.Node == nil {
		return withoutNavigation(region, isMarked)
	}
	return article.Node
}

// mainRegion returns the element that a page marks as its main one, or else its body.
func mainRegion(root *html.Node) (region *html.Node, isMarked bool) {
	region = root
	for n := range root.Descendants() {
		switch _, hidden := attribute(n, "hidden"); {
		case n.DataAtom == atom.Body:
			region = n
		case !hidden && (n.DataAtom == atom.Main || attributeOf(n, "role") == "main") && strings.TrimSpace(rawText(n)) != "":
			return n, true
		}
	}
	return region, false
}

// clutterName matches the class or id of what stands beside an article.
var clutterName = regexp.MustCompile(`(?i)share|sharing|social|comments|related|widget|newsletter|advert|sidebar|byline|recommend|popular|menu`)

// isPlain reports whether a region has nothing but its content and its navigation.
func isPlain(region *html.Node, isMarked bool) bool {
	plain := true
	walk(region, func(n *html.Node) bool {
		if !plain || isNavigation(n, isMarked) {
			return false
		}
		if n.DataAtom == atom.Div || n.DataAtom == atom.Ul || n.DataAtom == atom.Td {
			plain = !clutterName.MatchString(attributeOf(n, "class"))
		}
		return true
	})
	return plain
}

// isManual knows documentation, whose generators often call every page an article, by its code and definitions.
func isManual(region *html.Node, isMarked bool) bool {
	if !isMarked {
		return false
	}
	count := 0
	for n := range region.Descendants() {
		if n.DataAtom == atom.Pre || n.DataAtom == atom.Code || hasWord(n, "class", "headerlink") {
			count++
		}
	}
	return count > 0 && isPlain(region, isMarked)
}

func isNavigation(n *html.Node, inMain bool) bool {
	if n.DataAtom == atom.Nav && within(n, atom.Section) && hasWord(n, "class", "contents") { // the author's own table of contents
		return false
	}
	if slices.Contains(navigationTags, n.DataAtom) || slices.Contains(navigationRoles, attributeOf(n, "role")) {
		return true
	}
	if n.DataAtom == atom.A {
		return hasWord(n, "class", "headerlink") || hasWord(n, "class", "id_link") // the ¶ or # after a heading
	}
	if inMain {
		return false
	}
	if n.DataAtom == atom.Header || n.DataAtom == atom.Footer || n.DataAtom == atom.Aside {
		return !within(n, atom.Article) && !within(n, atom.Section)
	}
	return n.DataAtom == atom.Div && slices.ContainsFunc(strings.Fields(attributeOf(n, "class")+" "+attributeOf(n, "id")), navigationName.MatchString)
}

func withoutNavigation(region *html.Node, isMarked bool) *html.Node {
	walk(region, func(n *html.Node) bool {
		_, hidden := attribute(n, "hidden")
		if hidden || isNavigation(n, isMarked) {
			n.Parent.RemoveChild(n)
		}
		return n.Parent != nil
	})
	return region
}

func within(n *html.Node, tag atom.Atom) bool {
	for outer := range n.Ancestors() {
		if outer.DataAtom == tag {
			return true
		}
	}
	return false
}

// walk visits the elements below a node, and goes into those for which visit reports true. visit may remove its element.
func walk(n *html.Node, visit func(*html.Node) bool) {
	for child := n.FirstChild; child != nil; {
		next := child.NextSibling
		if child.Type == html.ElementNode && visit(child) {
			walk(child, visit)
		}
		child = next
	}
}
