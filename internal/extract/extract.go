package extract

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// maxLinkBytes bounds a page's links, which a long base URL makes far larger than the page.
const maxLinkBytes = 16 << 20

// Extract fills in the result's Extracted and Snapshot. since may be nil. It uses the page up: call Next first.
func (p *Page) Extract(want task.Extraction, since *task.Validators) {
	r, found := p.result, new(task.Extracted)
	if r.Extracted != nil {
		found.Data, found.Error = r.Extracted.Data, r.Extracted.Error
	}
	earlier, comparable := earlierSnapshot(want, since)
	switch {
	case r.Outcome == task.NotModified && comparable:
		found.Fields = earlier.Fields
	case r.Outcome != task.OK || r.MovedTo != "":
		return
	default:
		if err := p.take(want, found); err != nil {
			found.Error = err.Error()
			break
		}
		ignored := ignoring(want.Ignore)
		r.Snapshot = takeSnapshot(want, ignored, found, p.body).String()
		if comparable {
			found.Previous = earlier.previous(ignored, found.Fields)
		}
	}
	if len(want.Extract)+len(want.Select) > 0 || found.Error != "" {
		r.Extracted = found
	}
}

func (p *Page) take(want task.Extraction, found *task.Extracted) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // no page may stop a worker
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if err := p.load(); err != nil {
		return err
	}
	if found.Fields, err = p.fields(want.Select); err != nil || len(want.Extract) == 0 {
		return err
	}
	wantsText, wantsMarkdown := slices.Contains(want.Extract, task.Text), slices.Contains(want.Extract, task.Markdown)
	if p.root == nil {
		if wantsText {
			found.Text = p.body
		}
		if wantsMarkdown {
			found.Markdown = p.body
		}
		return nil
	}
	isArticle := p.describe(found)
	if slices.Contains(want.Extract, task.Links) {
		if found.Links, err = p.links(); err != nil {
			return err
		}
	}
	if !wantsText && !wantsMarkdown {
		return nil
	}
	content := mainContent(p.root, isArticle)
	if wantsText {
		found.Text = plainText(content)
	}
	if wantsMarkdown {
		found.Markdown, err = p.markdown(content)
	}
	return err
}

// describe takes what a page says of itself, and reports whether that includes being an article.
func (p *Page) describe(found *task.Extracted) (isArticle bool) {
	meta := map[string]string{}
	for n := range p.root.Descendants() {
		switch n.DataAtom {
		case atom.Html:
			found.Language = strings.TrimSpace(cmp.Or(found.Language, attributeOf(n, "lang"), attributeOf(n, "xml:lang")))
		case atom.Title:
			if found.Title == "" && n.Namespace == "" {
				found.Title = oneLine(rawText(n))
			}
		case atom.Meta:
			name := strings.ToLower(cmp.Or(attributeOf(n, "name"), attributeOf(n, "property"), attributeOf(n, "http-equiv")))
			meta[name] = cmp.Or(meta[name], attributeOf(n, "content"))
		case atom.Link:
			if found.Canonical == "" && hasWord(n, "rel", "canonical") {
				if url, isWeb := p.absolute(attributeOf(n, "href")); isWeb {
					found.Canonical = url
				}
			}
		case atom.Script:
			if value, ok := jsonLD(n); ok {
				found.JSONLD, isArticle = append(found.JSONLD, value), isArticle || articleType.MatchString(rawText(n))
			}
		}
	}
	found.Title = cmp.Or(found.Title, oneLine(meta["og:title"]))
	found.Description = oneLine(cmp.Or(meta["description"], meta["og:description"]))
	found.Language = cmp.Or(found.Language, meta["content-language"], p.result.Headers.Get("Content-Language"))
	return isArticle || strings.EqualFold(meta["og:type"], "article")
}

// jsonLD passes over a block that is not valid JSON, as search engines do.
func jsonLD(script *html.Node) (_ task.Value, ok bool) {
	if !strings.HasPrefix(strings.ToLower(strings.TrimSpace(attributeOf(script, "type"))), "application/ld+json") {
		return nil, false
	}
	value, err := valueOfJSON(rawText(script))
	return value, err == nil && value != nil
}

// links returns where the whole page's anchors lead, each address once and without its fragment.
func (p *Page) links() (found []string, _ error) {
	seenRefs, seen, size := map[string]bool{"": true}, map[string]bool{}, 0
	for n := range p.root.Descendants() {
		if n.DataAtom != atom.A && n.DataAtom != atom.Area {
			continue
		}
		ref, _, _ := strings.Cut(attributeOf(n, "href"), "#")
		if seenRefs[ref] {
			continue
		}
		seenRefs[ref] = true
		url, isWeb := p.absolute(ref)
		if size += len(url); size > maxLinkBytes {
			return nil, errTooManyLinks
		}
		if isWeb && !seen[url] {
			seen[url], found = true, append(found, url)
		}
	}
	return found, nil
}

var errTooManyLinks = errors.New("the page's links come to more than 16 MiB")
