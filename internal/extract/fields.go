package extract

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"

	"github.com/fetchpoint/fetchpoint/internal/web/selector"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// What all of a page's selectors may cost.
const (
	maxSelectTime = 5 * time.Second
	maxFieldBytes = 16 << 20
)

// selection is the work on one page's fields.
type selection struct {
	*Page
	deadline time.Time
	bytes    int
}

func (p *Page) fields(selectors map[string]string) (map[string]task.Value, error) {
	if len(selectors) == 0 {
		return nil, nil
	}
	if p.root == nil && !p.isJSON {
		return nil, fmt.Errorf("the page is %.80s, and selectors need HTML or JSON", p.result.Page.ContentType)
	}
	s, fields := selection{Page: p, deadline: time.Now().Add(maxSelectTime)}, make(map[string]task.Value, len(selectors))
	for key, text := range selectors {
		name, all := task.FieldName(key)
		by, err := selector.Parse(text)
		if err == nil {
			fields[name], err = s.value(by, all)
		}
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", name, err)
		}
	}
	return fields, nil
}

// value returns nil if nothing matches.
func (s *selection) value(by selector.Selector, all bool) (task.Value, error) {
	if s.isJSON {
		raw := gjson.Get(s.body, by.Path).Raw
		if err := s.spend(len(raw)); err != nil || raw == "" {
			return nil, err
		}
		return valueOfJSON(raw)
	}
	matches, err := s.matches(by, all)
	switch {
	case matches == nil:
		return nil, err
	case all:
		return task.ValueOf(matches)
	}
	return task.ValueOf(matches[0])
}

func (s *selection) matches(by selector.Selector, all bool) (matches []string, _ error) {
	if by.CSS == nil {
		return nil, nil
	}
	if s.depth > 64 && choices(s.depth, by.Parts-1) > 1e7 { // one element could take minutes
		return nil, fmt.Errorf("the page nests %d deep, too deep for a selector of %d parts", s.depth, by.Parts)
	}
	for n := range s.root.Descendants() {
		if n.Type != html.ElementNode {
			continue
		}
		text, matched := "", by.CSS.Match(n)
		if matched {
			text, matched = s.read(n, by.Attribute)
		}
		if err := s.spend(len(text)); err != nil {
			return nil, err
		}
		if matched {
			if matches = append(matches, text); !all {
				break
			}
		}
	}
	return matches, nil
}

func (s *selection) read(n *html.Node, name string) (text string, has bool) {
	if name == "" {
		if text = plainText(n); text == "" { // it is hidden, or a script, and still what was asked for
			text = strings.TrimSpace(rawText(n))
		}
		return text, true
	}
	if text, has = attribute(n, name); has && (name == "href" || name == "src") {
		text, _ = s.absolute(text)
	}
	return text, has
}

func (s *selection) spend(bytes int) error {
	if s.bytes += bytes; s.bytes > maxFieldBytes {
		return fmt.Errorf("the fields come to more than %d MiB", maxFieldBytes>>20)
	}
	if time.Until(s.deadline) < 0 {
		return fmt.Errorf("the selectors took more than %s", maxSelectTime)
	}
	return nil
}

// choices is the number of ways to pick up to k of n ancestors, at its largest.
func choices(n, k int) float64 {
	ways := 1.0
	for i := range min(k, n/2) {
		ways *= float64(n-i) / float64(i+1)
	}
	return ways
}

func valueOfJSON(text string) (value task.Value, err error) {
	if !json.Valid([]byte(text)) {
		return nil, errors.New("the value is not valid JSON")
	}
	if err := value.UnmarshalJSON([]byte(text)); err != nil {
		return nil, err
	}
	return value, value.CheckExtracted()
}
