// Package selector reads what names a value in a page: CSS with an optional @attribute, or a path into JSON.
package selector

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/andybalholm/cascadia"
	lru "github.com/hashicorp/golang-lru/v2"
)

// PathPrefix marks a path, where the text could be taken for CSS.
const PathPrefix = "json:"

// Selector is one text, as it reads for each kind of page. "data.price" is both CSS and a path.
type Selector struct {
	// CSS is nil for a text that can only be a path. Attribute is empty for an element's text.
	CSS       cascadia.Matcher
	Attribute string
	// Parts is at least the number of elements that the CSS relates to each other.
	Parts int
	// Path is in the syntax of github.com/tidwall/gjson.
	Path string
}

var (
	attribute = regexp.MustCompile(`^(.*?)\s*@([\w:.-]+)$`)
	plainPath = regexp.MustCompile(`^\$?(\.?[\pL\pN_#$@-]+|\[(\d*|\*)\])+$`)
	index     = regexp.MustCompile(`\[(\d+)\]`)
	child     = regexp.MustCompile(`\s*[>+]\s*`)
)

// parsed has selectors by their text, as every task and page of a job has the same.
var parsed, _ = lru.New[string, Selector](1024) // it refuses only a size of zero

// Parse refuses a text that is neither.
func Parse(text string) (Selector, error) {
	if known, ok := parsed.Get(text); ok {
		return known, nil
	}
	s, err := parse(text)
	if err == nil {
		parsed.Add(text, s)
	}
	return s, err
}

func parse(text string) (Selector, error) {
	text, marked := strings.CutPrefix(strings.TrimSpace(text), PathPrefix)
	if text == "" {
		return Selector{}, errors.New("the selector is empty")
	}
	s, css := Selector{Path: Path(text)}, text
	if marked {
		return s, nil
	}
	if parts := attribute.FindStringSubmatch(text); parts != nil {
		css, s.Attribute = parts[1], strings.ToLower(parts[2])
	}
	group, err := cascadia.ParseGroup(css)
	switch {
	case err == nil:
		s.CSS, s.Parts = group, len(strings.Fields(child.ReplaceAllString(css, ">")))
	case !plainPath.MatchString(text) || text[0] == '@':
		return s, fmt.Errorf("%.80q is neither CSS (%w) nor a JSON path", text, err)
	}
	return s, nil
}

// Path also takes the JSONPath and jq spellings: $.items[0].id, .items[*].id.
func Path(text string) string {
	text = strings.NewReplacer("[*]", ".#", "[]", ".#").Replace(index.ReplaceAllString(text, ".$1"))
	if text == "$" || text == "." {
		return "@this"
	}
	return strings.TrimPrefix(strings.TrimPrefix(text, "$."), ".")
}
