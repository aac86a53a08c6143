package extract

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	// rulesVersion rises when the same page would be extracted differently, so that no 304 hides that.
	rulesVersion = 1
	// maxKeptBytes bounds the values of fields in a snapshot.
	maxKeptBytes = 6 << 10
)

// snapshot is what a later run compares with. As text, its parts are joined by dots.
type snapshot struct {
	// recipe identifies what was asked for, and digest what was found.
	recipe, digest string
	// Fields lacks those that were too long to keep.
	Fields map[string]task.Value
}

func recipeOf(want task.Extraction) string {
	parts := slices.Compact(slices.Sorted(slices.Values(want.Extract)))
	return fmt.Sprintf("%016x", xxh3.HashString(fmt.Sprintf("%d %q %q %q", rulesVersion, parts, want.Select, want.Ignore)))
}

// ignored is a task's patterns for text that is no change.
type ignored []*regexp.Regexp

func ignoring(patterns []string) (compiled ignored) {
	for _, pattern := range patterns {
		if re, err := regexp.Compile(pattern); err == nil { // tasks and settings have been checked
			compiled = append(compiled, re)
		}
	}
	return compiled
}

func (patterns ignored) drop(text string) string {
	for _, re := range patterns {
		text = re.ReplaceAllLiteralString(text, "")
	}
	return text
}

// dropFromValue lets a pattern see a string as it is, and any other value as JSON.
func (patterns ignored) dropFromValue(value task.Value) string {
	var text string
	if len(value) > 0 && value.Decode(&text) == nil {
		return `"` + patterns.drop(text)
	}
	encoded, _ := value.MarshalJSON() // it was made from JSON
	return patterns.drop(string(encoded))
}

// takeSnapshot covers the body only if nothing is taken from it.
func takeSnapshot(want task.Extraction, patterns ignored, found *task.Extracted, body string) snapshot {
	hash, s, room := xxh3.New(), snapshot{recipe: recipeOf(want), Fields: map[string]task.Value{}}, maxKeptBytes
	add := func(text string) { fmt.Fprintf(hash, "%d:%s", len(text), text) }
	if len(want.Extract)+len(want.Select) == 0 {
		add(patterns.drop(body))
	}
	for _, text := range append([]string{found.Title, found.Text, found.Markdown}, found.Links...) {
		add(patterns.drop(text))
	}
	for _, name := range slices.Sorted(maps.Keys(found.Fields)) {
		value := found.Fields[name]
		add(patterns.dropFromValue(value))
		if encoded, _ := value.MarshalJSON(); len(name)+len(encoded) < room { // likewise
			s.Fields[name], room = value, room-len(name)-len(encoded)-4
		}
	}
	s.digest = fmt.Sprintf("%x", hash.Sum128().Bytes())
	return s
}

func (s snapshot) String() string {
	var fields bytes.Buffer
	e := json.NewEncoder(&fields)
	e.SetEscapeHTML(false)
	_ = e.Encode(s.Fields) // values that were made from JSON
	return s.recipe + "." + s.digest + "." + base64.RawURLEncoding.EncodeToString(bytes.TrimSpace(fields.Bytes()))
}

// earlierSnapshot reports false unless since has one that was taken in the same way.
func earlierSnapshot(want task.Extraction, since *task.Validators) (s snapshot, ok bool) {
	if since == nil {
		return s, false
	}
	parts := strings.Split(since.Snapshot, ".")
	if len(parts) != 3 || parts[0] != recipeOf(want) {
		return s, false
	}
	fields, err := base64.RawURLEncoding.DecodeString(parts[2])
	if err != nil || json.Unmarshal(fields, &s.Fields) != nil {
		return s, false
	}
	return s, (&task.FetchResult{Extracted: &task.Extracted{Fields: s.Fields}}).CheckValues() == nil
}

func (s snapshot) previous(patterns ignored, fields map[string]task.Value) map[string]task.Value {
	changed := maps.Clone(s.Fields)
	maps.DeleteFunc(changed, func(name string, value task.Value) bool {
		return patterns.dropFromValue(value) == patterns.dropFromValue(fields[name])
	})
	return changed
}

// NeedsPage reports whether a 304 would leave a task without what it is to extract: the
// earlier run asked for something else, or did not keep all of its fields.
func NeedsPage(want task.Extraction, since *task.Validators) bool {
	if !want.Wanted() {
		return false
	}
	earlier, ok := earlierSnapshot(want, since)
	return !ok || len(earlier.Fields) != len(want.Select)
}
