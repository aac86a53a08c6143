package extract

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html/atom"

	"github.com/fetchpoint/fetchpoint/internal/web/links"
	"github.com/fetchpoint/fetchpoint/internal/web/selector"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Next returns the page that follows this one by a crawl's rules, or the zero URL after the last.
// isFirst is for the page that starts a chain, where a path that names nothing is likely a mistake.
func (p *Page) Next(rules *task.Crawl, isFirst bool) (next task.URL, err error) {
	here, err := task.ParseURL(p.result.FinalURL)
	if err != nil {
		return next, err
	}
	if path, inJSON := strings.CutPrefix(rules.Next, selector.PathPrefix); inJSON {
		next, err = p.nextInJSON(here, path, rules.NextParam, isFirst)
	} else if ref := links.NextInHeaders(p.result.Headers); ref != "" {
		next, err = here.Resolve(ref)
	} else if links.IsHTML(p.result.Page) {
		next, err = p.nextInHTML()
	}
	if err != nil {
		return task.URL{}, fmt.Errorf("the next page: %w", err)
	}
	next.User, next.Password = "", ""
	return next, nil
}

func (p *Page) nextInHTML() (task.URL, error) {
	if err := p.load(); err != nil || p.root == nil {
		return task.URL{}, err
	}
	for n := range p.root.Descendants() {
		if ref := attributeOf(n, "href"); (n.DataAtom == atom.Link || n.DataAtom == atom.A) && hasWord(n, "rel", "next") && ref != "" && ref[0] != '#' {
			if next, err := p.base.Resolve(ref); err == nil { // a last page may have a link that only runs a script
				return next, nil
			}
		}
	}
	return task.URL{}, nil
}

func (p *Page) nextInJSON(here task.URL, path, param string, isFirst bool) (task.URL, error) {
	if err := p.load(); err != nil {
		return task.URL{}, err
	}
	if !p.isJSON {
		return task.URL{}, errors.New("this page is not JSON")
	}
	value := gjson.Get(p.body, selector.Path(path))
	text := value.String()
	switch {
	case !value.Exists() && isFirst:
		return task.URL{}, fmt.Errorf("the first page has nothing at %.80s", path)
	case text == "" || value.Type == gjson.False:
		return task.URL{}, nil
	case value.Type != gjson.String && value.Type != gjson.Number:
		return task.URL{}, fmt.Errorf("%.80s is neither a URL nor a cursor", path)
	case param != "":
		return here.Resolve("?" + withParam(here, param, text))
	case strings.Contains(text, "://") || strings.Contains(text, "?") || text[0] == '/':
		return here.Resolve(text)
	}
	return task.URL{}, fmt.Errorf("%.80s is a cursor, not a URL: name the query parameter that takes it, with --next-param or next_param", path)
}

// withParam returns a URL's query with one parameter replaced, and the others as they are spelt.
func withParam(u task.URL, name, value string) string {
	_, query, _ := strings.Cut(u.Target, "?")
	pairs := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		given, _, _ := strings.Cut(pair, "=")
		unescaped, _ := url.QueryUnescape(given) // "" is no parameter's name
		return pair == "" || unescaped == name
	})
	return strings.Join(append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(value)), "&")
}
