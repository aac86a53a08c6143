package output

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Columns says what of a result's Extracted gets columns of its own in CSV. The rest is JSON in the column "extracted".
type Columns struct {
	Parts  []task.Content `json:"parts,omitempty"`
	Fields []string       `json:"fields,omitempty"`
}

// Cover adds what a result has. e may be nil.
func (c *Columns) Cover(e *task.Extracted) {
	if e == nil {
		return
	}
	for _, part := range task.Contents {
		if partCell(e, part) != "" && !slices.Contains(c.Parts, part) {
			c.Parts = append(c.Parts, part)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Fields)) {
		if !slices.Contains(c.Fields, name) {
			c.Fields = append(c.Fields, name)
		}
	}
}

func (c Columns) header() []string {
	names := slices.Clone(csvColumns)
	if len(c.Parts) > 0 {
		names = append(names, "title", "language")
	}
	for _, part := range c.Parts {
		names = append(names, string(part))
	}
	if len(c.Fields) > 0 {
		names = append(names, "unmatched")
	}
	for _, field := range c.Fields {
		for slices.ContainsFunc(names, func(taken string) bool { return strings.EqualFold(taken, field) || taken == field+"_previous" }) {
			field = "field_" + field
		}
		names = append(names, field, field+"_previous")
	}
	return names
}

// cells starts with the column "extracted".
func (c Columns) cells(e *task.Extracted) ([]string, error) {
	rest := *cmp.Or(e, new(task.Extracted))
	cells := []string{""}
	if len(c.Parts) > 0 {
		cells, rest.Title, rest.Language = append(cells, rest.Title, rest.Language), "", ""
	}
	for _, part := range c.Parts {
		cells = append(cells, partCell(&rest, part))
		switch part {
		case task.Markdown:
			rest.Markdown = ""
		case task.Text:
			rest.Text = ""
		case task.Links:
			rest.Links = nil
		}
	}
	if len(c.Fields) > 0 {
		cells, rest.Fields, rest.Previous = append(cells, strings.Join(e.Unmatched(), " ")), maps.Clone(rest.Fields), maps.Clone(rest.Previous)
	}
	for _, name := range c.Fields {
		cells = append(cells, cellOf(rest.Fields[name]), cellOf(rest.Previous[name]))
		delete(rest.Fields, name)
		delete(rest.Previous, name)
	}
	text, err := json.Marshal(rest)
	if string(text) != "{}" {
		cells[0] = string(text)
	}
	return cells, err
}

func partCell(e *task.Extracted, part task.Content) string {
	switch part {
	case task.Markdown:
		return e.Markdown
	case task.Text:
		return e.Text
	default:
		return strings.Join(e.Links, "\n")
	}
}
