package output

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/fetchpoint/fetchpoint/internal/base/text"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	mirrorIndex = "index.html"
	// These keep a name, with its ending and a hash, and a whole path within what file systems take.
	maxNameBytes = 160
	maxPathBytes = 700
)

var notInName = regexp.MustCompile(`[^\pL\pM\pN._~+,=@() -]|^[. ]|[. ]$`)

// safeName makes a file's name of a segment of a URL.
func safeName(segment string) string {
	if plain, err := url.PathUnescape(segment); err == nil {
		segment = plain
	}
	name := notInName.ReplaceAllString(text.Clip(norm.NFC.String(segment), maxNameBytes), "_")
	if name == "" || deviceName.MatchString(strings.ToLower(name)) {
		return "_" + name
	}
	return name
}

// mirrorName gives HOST/PATH, with any query before the ending. The ending tells a browser the file's type.
func mirrorName(u task.URL, s *saved) (stem, ending string) {
	path, query, _ := strings.Cut(u.Target, "?")
	segments := strings.Split(path, "/")
	segments[0] = u.Authority()
	last := len(segments) - 1
	segments[last] = cmp.Or(segments[last], "index")
	for i, segment := range segments {
		segments[i] = safeName(segment)
	}
	segments[last], ending = splitEnding(segments[last], s)
	if query != "" {
		segments[last] = safeName(segments[last] + "@" + query)
	}
	if stem = strings.Join(segments, "/"); len(stem) > maxPathBytes {
		stem = segments[0] + "/" + segments[last]
	}
	return stem, ending
}

// splitEnding keeps a name's own ending, unless a browser would then take the file for something else.
func splitEnding(name string, s *saved) (stem, ending string) {
	own, needed := path.Ext(name), path.Ext(s.File)
	if s.mediaType() == "text/html" {
		needed = ".html"
	}
	lower := strings.ToLower(own)
	same := lower == needed || lower == ".htm" && needed == ".html" || lower == ".mjs" && needed == ".js"
	matters := slices.Contains([]string{".html", ".css", ".js", ".svg"}, needed) || slices.Contains([]string{".html", ".htm", ".php"}, lower)
	if same || plainEnding.MatchString(lower) && !matters {
		return strings.TrimSuffix(name, own), own
	}
	return name, needed
}

// mirrorNames gives each page a file of its own, even where letter case does not count, and none the name of a folder.
func mirrorNames(pages map[string]*saved) map[string]string {
	type parts struct{ stem, ending string }
	urls := slices.Sorted(maps.Keys(pages))
	wanted, taken := make([]parts, len(urls)), map[string]bool{}
	for i, url := range urls {
		u, _ := task.ParseURL(url) // it was fetched
		stem, ending := mirrorName(u, pages[url])
		if strings.HasPrefix(stem, mirrorIndex+"/") {
			stem = "_" + stem
		}
		wanted[i] = parts{stem, ending}
		for dir := path.Dir(stem); dir != "."; dir = path.Dir(dir) {
			taken[strings.ToLower(dir)] = true
		}
	}
	names := make(map[string]string, len(urls))
	for i, url := range urls {
		stem, ending := wanted[i].stem, wanted[i].ending
		for taken[strings.ToLower(stem+ending)] {
			hash := sha256.Sum256([]byte(url + stem))
			stem = fmt.Sprintf("%s-%x", wanted[i].stem, hash[:5])
		}
		names[url], taken[strings.ToLower(stem+ending)] = stem+ending, true
	}
	return names
}

// relativeLink returns the URL by which one file of a mirror names another, or "" if that is "".
func relativeLink(from, to string) string {
	if to == "" {
		return ""
	}
	here, there := strings.Split(from, "/"), strings.Split(to, "/")
	for len(here) > 1 && len(there) > 1 && here[0] == there[0] {
		here, there = here[1:], there[1:]
	}
	for i, name := range there {
		there[i] = url.PathEscape(name)
	}
	return strings.Repeat("../", len(here)-1) + strings.Join(there, "/")
}
