// Package shell tells from a page's HTML whether its content is left to scripts.
package shell

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// plentyOfText is how many characters of content make a page whole, whatever else it has.
const plentyOfText = 200

// Is reports whether a page has scripts, next to no content, and some sign that the scripts will add it.
// It reads no more than it must.
func Is(page *task.Page) bool {
	text, err := page.OpenText()
	if err != nil {
		return false
	}
	defer text.Close()
	return read(text).isShell()
}

// Remains reports whether running a page's scripts has left it a shell.
func Remains(source *task.Page, rendered string) bool {
	after := read(strings.NewReader(rendered))
	if !after.isShell() || after.content == 0 && !after.media {
		return after.isShell()
	}
	before, err := source.Text()
	return err == nil && Text(before) == Text(rendered)
}

// survey is what has been seen of a page.
type survey struct {
	// content is the text outside navigation, less that of placeholders.
	content int
	script  bool
	// media is set by content that is not text.
	media bool
	// mountPoint is set by an empty element for scripts to fill, and rendersItself by a template or a module.
	mountPoint, rendersItself bool
	// inline has the text of the scripts. Searching it is slow, and seldom needed.
	inline [][]byte
	// bound is set by an attribute of a template language, and unfilled by such a template's text, however much follows.
	bound, unfilled bool

	// hidden and aside count the open elements whose text is not shown, or is not content.
	hidden, aside int
	// emptySince is set while the last tag opened a possible mount point, with no content since.
	emptySince string
	inScript   bool
}

func (s *survey) isShell() bool {
	switch {
	case s.unfilled:
		return true
	case !s.script || s.content >= plentyOfText:
		return false
	}
	return s.mountPoint || s.rendersItself || s.bound || s.content == 0 && !s.media || slices.ContainsFunc(s.inline, writesPage.Match)
}

var (
	placeholder = regexp.MustCompile(`(?i)^\W*(loading|please wait|one moment|just a moment|redirecting|initiali[sz]ing|` +
		`chargement|cargando|carregando|caricamento|laden|lädt|wird geladen|загрузка|読み込み中|加载中|로딩)|` +
		`(enable|requires?|without|activate) javascript`)
	writesPage = regexp.MustCompile(`\.(innerHTML|innerText|textContent)\s*\+?=[^=]|document\.write|insertAdjacentHTML|attachShadow|` +
		`body\.(append|prepend)|location(\.href)?\s*=[^=]|location\.(replace|assign)\(`)
	binding   = regexp.MustCompile(`^(v-|x-|ng-|data-ng-|data-bind$|(data-)?hx-trigger$|:\w)`)
	mountName = regexp.MustCompile(`(?i)^_*(root|app|next|nuxt|svelte|swagger-ui|redoc|q-app|ember-app)$`)
)

func read(page io.Reader) *survey {
	s := new(survey)
	tokens := html.NewTokenizer(page)
	for s.content < plentyOfText && !s.unfilled {
		switch kind := tokens.Next(); kind {
		case html.ErrorToken:
			s.mountPoint = s.mountPoint || s.emptySince != ""
			return s
		case html.TextToken:
			s.text(bytes.TrimSpace(tokens.Text()))
		case html.StartTagToken, html.SelfClosingTagToken:
			s.open(tokens.Token(), kind == html.SelfClosingTagToken)
		case html.EndTagToken:
			name, _ := tokens.TagName()
			s.close(string(name))
		}
	}
	return s
}

func (s *survey) text(text []byte) {
	const longestPlaceholder = 120
	switch {
	case s.inScript:
		s.inline = append(s.inline, bytes.Clone(text))
	case len(text) == 0 || s.hidden > 0:
	case len(text) <= longestPlaceholder && placeholder.Match(text):
		s.mountPoint = true
	case s.aside == 0:
		if bytes.Contains(text, []byte("{{")) {
			s.rendersItself, s.unfilled = true, s.bound
		}
		s.content += utf8.RuneCount(text)
		if s.emptySince != "table" { // whose head may be given
			s.emptySince = ""
		}
	}
}

func (s *survey) open(tag html.Token, closed bool) {
	id := attribute(tag, "id")
	switch name := tag.Data; {
	case name == "script":
		kind := strings.ToLower(attribute(tag, "type"))
		s.inScript = kind == "" || kind == "module" || strings.Contains(kind, "script")
		s.script = s.script || s.inScript
		s.rendersItself = s.rendersItself || kind == "module"
		s.hidden++
	case closed:
	case hides(tag):
		s.hidden++
	case isAside(name):
		s.aside++
	case s.hidden > 0 || s.aside > 0:
	case name == "img" || name == "video" || name == "iframe" || name == "input" || name == "td":
		s.media, s.emptySince = true, ""
	case s.emptySince != "":
	case name == "main", name == "tbody", name == "redoc", strings.Contains(name, "-"), mountName.MatchString(id), id != "" && isContainer(name):
		s.emptySince = name
	}
	s.bound = s.bound || slices.ContainsFunc(tag.Attr, func(a html.Attribute) bool { return binding.MatchString(a.Key) })
}

func (s *survey) close(name string) {
	switch {
	case isHiddenKind(name):
		s.hidden, s.inScript = max(s.hidden-1, 0), false
	case isAside(name):
		s.aside = max(s.aside-1, 0)
	case name == s.emptySince:
		s.mountPoint, s.emptySince = true, ""
	}
}

func hides(tag html.Token) bool {
	return isHiddenKind(tag.Data) && attribute(tag, "shadowrootmode") == ""
}

func isHiddenKind(name string) bool {
	return name == "script" || name == "style" || name == "noscript" || name == "template" || name == "title"
}

func isAside(name string) bool {
	return name == "nav" || name == "header" || name == "footer" || name == "aside"
}

func isContainer(name string) bool {
	return slices.Contains([]string{"div", "section", "article", "p", "ul", "ol", "table", "pre", "svg"}, name)
}

func attribute(tag html.Token, name string) string {
	for _, a := range tag.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}
