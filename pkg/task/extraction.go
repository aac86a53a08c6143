package task

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/web/selector"
)

// Content is something to take from any page.
type Content string

// The kinds of Content. Markdown and Text are the main content, without navigation.
const (
	Markdown Content = "markdown"
	Text     Content = "text"
	Links    Content = "links"
)

// Contents lists every kind.
var Contents = []Content{Markdown, Text, Links}

// Extraction says what to take from a page. With any of it, a page has changed only if what is taken has.
type Extraction struct {
	Extract []Content `json:"extract,omitempty" msgpack:"extract,omitempty"`
	// Select has a selector for each field: CSS with an optional @attribute, or a path into JSON.
	// A field has the first match, or all of them if its name ends in [].
	Select map[string]string `json:"select,omitempty" msgpack:"select,omitempty"`
	// Ignore has RE2 patterns for text that is no change, such as a clock.
	Ignore []string `json:"ignore,omitempty" msgpack:"ignore,omitempty"`
}

const maxFields = 200

var fieldName = regexp.MustCompile(`^[\pL_][\pL\pN_-]{0,63}(\[\])?$`)

// Wanted reports whether there is anything to do.
func (e Extraction) Wanted() bool { return len(e.Extract)+len(e.Select)+len(e.Ignore) > 0 }

// Or returns e, with what it leaves unset from defaults.
func (e Extraction) Or(defaults Extraction) Extraction {
	if e.Extract == nil {
		e.Extract = defaults.Extract
	}
	if e.Select == nil {
		e.Select = defaults.Select
	}
	if e.Ignore == nil {
		e.Ignore = defaults.Ignore
	}
	return e
}

// FieldName splits a key of Select.
func FieldName(key string) (name string, all bool) { return strings.CutSuffix(key, "[]") }

// CheckExtraction refuses an unknown kind of content, and a selector or pattern that cannot be read.
func (e Extraction) CheckExtraction() error {
	if !e.Wanted() {
		return nil
	}
	for _, part := range e.Extract {
		if !slices.Contains(Contents, part) {
			return fmt.Errorf("cannot extract %.40q: there are markdown, text and links", part)
		}
	}
	if len(e.Select) > maxFields {
		return fmt.Errorf("at most %d fields can be selected", maxFields)
	}
	for _, key := range slices.Sorted(maps.Keys(e.Select)) {
		if !fieldName.MatchString(key) {
			return fmt.Errorf("%.80q is no name for a field: use up to 64 letters, digits, _ and -, with a letter first", key)
		}
		if _, twice := e.Select[key+"[]"]; twice {
			return fmt.Errorf("field %s is selected twice", key)
		}
		if len(e.Select[key]) > maxSelectorBytes {
			return fmt.Errorf("field %s: the selector is longer than %d bytes", key, maxSelectorBytes)
		}
		if _, err := selector.Parse(e.Select[key]); err != nil {
			return fmt.Errorf("field %s: %w", key, err)
		}
	}
	return checkPatterns("ignore", e.Ignore)
}

const maxSelectorBytes = 1 << 10

func checkPatterns(use string, patterns []string) error {
	size := 0
	for _, pattern := range patterns {
		if size += max(len(pattern), 1); size > maxPatternBytes {
			return fmt.Errorf("the %s patterns are longer than %d bytes in all", use, maxPatternBytes)
		}
		if _, err := syntax.Parse(pattern, syntax.Perl); err != nil {
			return fmt.Errorf("%s pattern: %w", use, err)
		}
	}
	return nil
}

// Extracted is what was taken from a page.
type Extracted struct {
	// These come with any Content. URLs are absolute.
	Title       string  `json:"title,omitempty" msgpack:"title,omitempty"`
	Language    string  `json:"language,omitempty" msgpack:"language,omitempty"`
	Description string  `json:"description,omitempty" msgpack:"description,omitempty"`
	Canonical   string  `json:"canonical,omitempty" msgpack:"canonical,omitempty"`
	JSONLD      []Value `json:"json_ld,omitempty" msgpack:"json_ld,omitempty"`

	Markdown string   `json:"markdown,omitempty" msgpack:"markdown,omitempty"`
	Text     string   `json:"text,omitempty" msgpack:"text,omitempty"`
	Links    []string `json:"links,omitempty" msgpack:"links,omitempty"`

	// Fields has each selected field; null where nothing matched.
	Fields map[string]Value `json:"fields,omitempty" msgpack:"fields,omitempty"`
	// Previous has the earlier value of each field that has changed since Task.Since.
	Previous map[string]Value `json:"previous,omitempty" msgpack:"previous,omitempty"`
	// Data is for your own points.
	Data map[string]Value `json:"data,omitempty" msgpack:"data,omitempty"`
	// Error says why something is missing. The fetch itself has not failed.
	Error string `json:"error,omitempty" msgpack:"error,omitempty"`
}

// Unmatched lists the fields whose selectors matched nothing. A nil Extracted has none.
func (e *Extracted) Unmatched() (names []string) {
	if e == nil {
		return nil
	}
	for name, value := range e.Fields {
		if len(value) == 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// AddData puts a point's own data under extracted.data.
func (r *FetchResult) AddData(name string, value Value) {
	if r.Extracted == nil {
		r.Extracted = new(Extracted)
	}
	if r.Extracted.Data == nil {
		r.Extracted.Data = map[string]Value{}
	}
	r.Extracted.Data[name] = value
}

// CheckValues refuses a result whose meta or extracted values no reader could decode.
func (r *FetchResult) CheckValues() error {
	err := r.Meta.check(MaxNesting - 1)
	if e := r.Extracted; e != nil {
		for _, value := range slices.Concat(e.JSONLD, slices.Collect(maps.Values(e.Fields)), slices.Collect(maps.Values(e.Previous)), slices.Collect(maps.Values(e.Data))) {
			err = errors.Join(err, value.CheckExtracted())
		}
	}
	return err
}

// CheckExtracted refuses a value that nests too deeply to stand in an Extracted.
func (v Value) CheckExtracted() error { return v.check(MaxNesting - 4) }

func (v Value) check(depth int) error {
	if len(v) == 0 {
		return nil
	}
	rest, err := skipValue(v, depth)
	if err == nil && len(rest) > 0 {
		return errors.New("it is not one msgpack value: make it with ValueOf")
	}
	return err
}
