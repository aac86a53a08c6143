package crawl

import (
	"regexp"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// scope is where the links from one seed may lead.
type scope struct {
	rules *task.Crawl
	// root is the seed's folder.
	root task.URL
}

// scopeOf returns the scope that a task was found in. A seed makes its own.
func scopeOf(t *task.Task) scope {
	root, err := task.ParseURL(t.State.Scope)
	if err != nil {
		root, _ = task.ParseURL(t.URL) // it has been validated
	}
	return scope{t.Crawl, folderOf(root)}
}

func folderOf(u task.URL) task.URL {
	path := u.Path()
	return task.URL{Scheme: u.Scheme, Host: u.Host, Port: u.Port, Target: path[:strings.LastIndexByte(path, '/')+1]}
}

func withoutWWW(site string) string {
	if rest, ok := strings.CutPrefix(site, "www."); ok && strings.Contains(rest, ".") {
		return rest
	}
	return site
}

func (s scope) covers(u task.URL) bool {
	site, home := withoutWWW(u.Site()), withoutWWW(s.root.Site())
	if site == home {
		return !s.rules.NoParent || strings.HasPrefix(u.Path()+"/", s.root.Target)
	}
	return s.rules.AnySite || s.rules.Subdomains && strings.HasSuffix(site, "."+home)
}

// afterMove returns the scope of a seed that has moved from one URL to another.
func (s scope) afterMove(from, to task.URL) scope {
	switch {
	case withoutWWW(to.Site()) != withoutWWW(s.root.Site()) && !s.rules.Subdomains, !s.covers(to):
		s.root = folderOf(to)
	case strings.HasPrefix(to.Path(), from.Path()+"/"): // the seed named a folder without its slash
		s.root.Target = from.Path() + "/"
	}
	return s
}

// stored is what a task needs to know of its scope.
func (s scope) stored() string {
	if s.rules.Subdomains || s.rules.NoParent {
		return s.root.String()
	}
	return ""
}

// patterns has compiled patterns by their text, as every page of a crawl has the same.
var patterns, _ = lru.New[string, *regexp.Regexp](64) // it refuses only a size of zero

// anyOf returns nil for no patterns.
func anyOf(list []string) (*regexp.Regexp, error) {
	if len(list) == 0 {
		return nil, nil
	}
	text := "(?:" + strings.Join(list, ")|(?:") + ")"
	if pattern, known := patterns.Get(text); known {
		return pattern, nil
	}
	pattern, err := regexp.Compile(text)
	if err == nil {
		patterns.Add(text, pattern)
	}
	return pattern, err
}

// logoutURL matches a path segment or a query's word that ends a session.
var logoutURL = regexp.MustCompile(`(?i)[/?&=](?:(?:user|do|account)[-_]?)?(?:(?:log|sign)[-_]?(?:out|off)|abmelden|deconnexion)(?:\.\w+)?(?:[/?&=;]|$)`)
