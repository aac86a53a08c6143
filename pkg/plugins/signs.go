package plugins

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/web/links"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// maxSearchedText is how much of a page a body pattern is searched in.
const maxSearchedText = 4 << 20

// signs tell a kind of answer, such as a ban, by any one of three signs.
type signs struct {
	Status fetcher.StatusSet `yaml:"status"`
	Body   *regexp.Regexp    `yaml:"body"`
	// Redirect is searched for in the URL that the answer redirects to.
	Redirect *regexp.Regexp `yaml:"redirect"`
}

func (s *signs) check(path string) error {
	if len(s.Status) == 0 && s.Body == nil && s.Redirect == nil {
		return fmt.Errorf("%sneeds a status, body or redirect to look for", path)
	}
	for _, pattern := range []*regexp.Regexp{s.Body, s.Redirect} {
		if pattern != nil && pattern.MatchString("") {
			return fmt.Errorf("%shas the pattern %q, which matches anything", path, pattern)
		}
	}
	return nil
}

// find describes the sign that a result bears, and returns "" if it has none.
func (s *signs) find(result *task.FetchResult) (string, error) {
	target := result.MovedTo
	if target == "" && len(result.Redirects) > 0 {
		target = result.FinalURL
	}
	switch {
	case s.Status.Has(result.Status):
		return fmt.Sprintf("the server answered %d", result.Status), nil
	case s.Redirect != nil && s.Redirect.MatchString(target):
		return "the redirect matches its pattern", nil
	case s.Body == nil || !holdsText(result.Page):
		return "", nil
	}
	body, err := result.Page.OpenText()
	if err != nil {
		return "", err
	}
	defer body.Close()
	text := bytes.NewBuffer(make([]byte, 0, min(max(result.Page.Size, 0), maxSearchedText)+bytes.MinRead))
	if _, err := text.ReadFrom(io.LimitReader(body, maxSearchedText)); err != nil || !s.Body.Match(text.Bytes()) {
		return "", err
	}
	return "the page matches its pattern", nil
}

// holdsText is also true of a text page that was fetched as binary, as a login page in place of a file is.
func holdsText(page *task.Page) bool {
	return page.IsText() || links.IsHTML(page) ||
		page != nil && (strings.HasPrefix(page.ContentType, "text/") || strings.HasSuffix(page.ContentType, "json"))
}
