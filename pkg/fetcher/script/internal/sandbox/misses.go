package sandbox

import (
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"
)

//go:embed bundle/platform.txt
var platformNames string

// platform has the names of the globals of a browser, and of the members of its nodes and navigator.
var platform = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for name := range strings.FieldsSeq(platformNames) {
		names[name] = true
	}
	return names
})

// misses are the names of the platform that a page has looked up in vain.
type misses struct {
	all map[string]bool
	// last is the latest name of any kind, which is what an error that follows is about.
	last string
	// muted is set while the DOM loads its own libraries.
	muted bool
}

func (m *misses) note(name string) {
	if m.muted {
		return
	}
	m.last = name
	if platform()[name] {
		m.all[name] = true
	}
}

func (m *misses) list() string { return strings.Join(slices.Sorted(maps.Keys(m.all)), " ") }

// takeLast returns the last miss once, and only if it was of the platform.
func (m *misses) takeLast() (name string) {
	name, m.last = m.last, ""
	if !m.all[name] {
		return ""
	}
	return name
}
