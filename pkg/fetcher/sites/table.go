package sites

import (
	"crypto/sha256"
	"encoding/json"
	"strings"

	"github.com/fetchpoint/fetchpoint/internal/format/strictyaml"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Table gives each site its settings. It never changes, and is safe for concurrent use.
type Table struct {
	defaults *entry
	// The keys of suffix have their leading dot and no star.
	exact, suffix map[string]*entry
	distinct      map[fingerprint]*fetcher.Settings
	scrubber      *strings.Replacer
}

type fingerprint [sha256.Size]byte

// entry is the settings that result from a stack of layers.
type entry struct {
	// written still has its references to secrets. It is nil if a layer is unreadable.
	written  *fetcher.Settings
	resolved *fetcher.Settings
	err      error
}

// NewTable stacks layers on base. Settings equal to those in previous, which may be nil, keep
// their pointer. secrets looks a variable up by its whole name, as os.LookupEnv does; nil has none.
func NewTable(base fetcher.Settings, layers map[string]Layer, previous *Table, secrets func(string) (string, bool)) *Table {
	b := builder{layers: layers, root: &entry{written: &base}, stacks: map[stack]*entry{}, hidden: secretSet{}}
	t := &Table{
		defaults: b.entry(Defaults), exact: map[string]*entry{}, suffix: map[string]*entry{},
		distinct: map[fingerprint]*fetcher.Settings{},
	}
	for pattern := range layers {
		if suffix, wild := strings.CutPrefix(pattern, "*"); !wild {
			t.exact[pattern] = b.entry(pattern)
		} else if pattern != Defaults {
			t.suffix[suffix] = b.entry(pattern)
		}
	}
	lookUp := func(variable string) (value string, ok bool) {
		if secrets != nil {
			value, ok = secrets(variable)
			b.hidden.add(value, shortestSecret)
		}
		return value, ok
	}
	readable := b.readable()
	shareBudgets(readable)
	for _, e := range readable {
		if s, err := resolve(*e.written, lookUp); err != nil {
			e.err = settingsError(err)
		} else {
			e.resolved = t.intern(&s, previous)
		}
	}
	t.scrubber = b.hidden.replacer()
	return t
}

// For returns the settings of a site, as task.URL.Site names it, and allocates nothing.
// They are shared: do not change them. The error is a *task.Error of kind settings.
func (t *Table) For(site string) (*fetcher.Settings, error) {
	e := t.find(site)
	return e.resolved, e.err
}

// Written returns a site's settings with no secrets filled in, which is enough to pace it,
// or nil if they cannot be read.
func (t *Table) Written(site string) *fetcher.Settings { return t.find(site).written }

// Scrub removes the secrets that the table knows from a message.
func (t *Table) Scrub(message string) string { return t.scrubber.Replace(message) }

func (t *Table) find(site string) *entry {
	if e, ok := t.exact[site]; ok {
		return e
	}
	for suffix := range suffixes(site) {
		if e, ok := t.suffix[suffix]; ok {
			return e
		}
	}
	return t.defaults
}

func (t *Table) intern(s *fetcher.Settings, previous *Table) *fetcher.Settings {
	text, _ := json.Marshal(s) // every field has a JSON form
	key := fingerprint(sha256.Sum256(text))
	if known, ok := t.distinct[key]; ok {
		return known
	}
	if previous != nil && previous.distinct[key] != nil {
		s = previous.distinct[key]
	}
	t.distinct[key] = s
	return s
}

type builder struct {
	layers map[string]Layer
	root   *entry
	// stacks lets the many sites that are set up alike share one entry.
	stacks map[stack]*entry
	hidden secretSet
}

type stack struct {
	below *entry
	layer string
}

// entry returns the layer of a pattern on top of all the wider ones that cover it.
func (b *builder) entry(pattern string) *entry {
	layer, ok := b.layers[pattern]
	if !ok {
		return b.root
	}
	below := b.root
	if pattern != Defaults {
		below = b.entry(b.wider(pattern))
	}
	if below.written == nil {
		return below
	}
	if e, ok := b.stacks[stack{below, string(layer)}]; ok {
		return e
	}
	s := *below.written
	given, err := layer.settings()
	if err == nil {
		b.hidden.addLiterals(given)
		err = strictyaml.Decode(given, &s)
	}
	if err != nil {
		return &entry{err: settingsError(unreadable(pattern, err))}
	}
	s.GiveUp.UnreachableFixed = s.GiveUp.UnreachableFixed || strictyaml.Find(given, "give_up", "unreachable") != nil
	s.GiveUp.ThrottledFixed = s.GiveUp.ThrottledFixed || strictyaml.Find(given, "give_up", "throttled") != nil
	e := &entry{written: &s}
	b.stacks[stack{below, string(layer)}] = e
	return e
}

func (b *builder) wider(pattern string) string {
	for suffix := range suffixes(strings.TrimPrefix(pattern, "*")) {
		if _, ok := b.layers["*"+suffix]; ok {
			return "*" + suffix
		}
	}
	return Defaults
}

// readable returns the entries that some site has, but for those with an unreadable layer.
func (b *builder) readable() (entries []*entry) {
	if _, covered := b.layers[Defaults]; !covered {
		entries = append(entries, b.root)
	}
	for _, e := range b.stacks {
		entries = append(entries, e)
	}
	return entries
}

// shareBudgets gives all members of a budget the strictest politeness among them.
func shareBudgets(entries []*entry) {
	strictest := map[string]*fetcher.Settings{}
	for _, e := range entries {
		if first, ok := strictest[e.written.Budget]; ok {
			tighten(first, e.written)
		} else if e.written.Budget != "" {
			strictest[e.written.Budget] = e.written
		}
	}
	for _, e := range entries {
		if limits, ok := strictest[e.written.Budget]; ok {
			tighten(e.written, limits)
		}
	}
}

func tighten(s, other *fetcher.Settings) {
	s.Delay, s.Concurrency = max(s.Delay, other.Delay), min(s.Concurrency, other.Concurrency)
	s.MaxPause, s.MaxSlowdown = max(s.MaxPause, other.MaxPause), max(s.MaxSlowdown, other.MaxSlowdown)
	// Of two equal rates, such as 1/s and 60/1m, all members take the one with the shorter period.
	if own, theirs := s.Rate.Interval(), other.Rate.Interval(); theirs > own || theirs == own && other.Rate.Per < s.Rate.Per {
		s.Rate = other.Rate
	}
}

func settingsError(cause error) error {
	return &task.Error{Kind: task.KindSettings, Message: cause.Error(), Unsent: true}
}

// Covering lists the patterns whose layers can apply to a host or pattern.
func Covering(pattern string) []string {
	patterns := []string{Defaults, pattern}
	for suffix := range suffixes(strings.TrimPrefix(pattern, "*")) {
		patterns = append(patterns, "*"+suffix)
	}
	return patterns
}
