package shell

import (
	"strings"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Has reports whether a page matches a CSS selector before its scripts run. It is false if that cannot be told.
func Has(page *task.Page, selector string) bool {
	matcher, err := cascadia.ParseGroup(selector)
	if err != nil {
		return false
	}
	text, err := page.OpenText()
	if err != nil {
		return false
	}
	defer text.Close()
	root, err := html.Parse(text)
	return err == nil && cascadia.Query(root, matcher) != nil
}

// Text returns the words of a page, with one space between each two, but for those of its scripts and styles.
func Text(page string) string {
	var words []string
	tokens := html.NewTokenizer(strings.NewReader(page))
	for code := false; ; {
		switch tokens.Next() {
		case html.ErrorToken:
			return strings.Join(words, " ")
		case html.StartTagToken:
			name, _ := tokens.TagName()
			code = isHiddenKind(string(name)) && string(name) != "template"
		case html.EndTagToken:
			code = false
		case html.TextToken:
			if !code {
				words = append(words, strings.Fields(string(tokens.Text()))...)
			}
		}
	}
}
