package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"modernc.org/quickjs"
)

// modules is what a page's ES modules are found by. A module's name is its URL.
type modules struct {
	inline map[string]string
	// moved maps a name to the URL that it redirected to.
	moved   map[string]string
	imports map[string]string
}

func (m *modules) define(name, source string) { m.inline[name] = source }

// addImportMap takes the "imports" of an import map, and reports whether it was well formed.
func (m *modules) addImportMap(text, base string) bool {
	var importMap struct{ Imports map[string]string }
	if json.Unmarshal([]byte(text), &importMap) != nil {
		return false
	}
	for specifier, target := range importMap.Imports {
		if isRelative(specifier) {
			specifier = resolve(specifier, base)
		}
		m.imports[specifier] = cmp.Or(m.imports[specifier], resolve(target, base))
	}
	return true
}

func isRelative(specifier string) bool {
	return strings.HasPrefix(specifier, "/") || strings.HasPrefix(specifier, "./") || strings.HasPrefix(specifier, "../")
}

func (w *window) resolveModule(_ *quickjs.VM, importer, specifier string) (string, error) {
	if !strings.Contains(importer, "://") { // a classic script
		importer = w.page.URL
	}
	if isRelative(specifier) {
		specifier = resolve(specifier, cmp.Or(w.modules.moved[importer], importer))
	}
	if target := w.modules.imports[specifier]; target != "" {
		return target, nil
	}
	for prefix := specifier; strings.Contains(prefix, "/"); {
		prefix = prefix[:strings.LastIndexByte(prefix, '/')]
		if target := w.modules.imports[prefix+"/"]; target != "" {
			return target + specifier[len(prefix)+1:], nil
		}
	}
	if !strings.Contains(specifier, ":") {
		return "", fmt.Errorf("no import map has %q", specifier)
	}
	return specifier, nil
}

func (w *window) loadModule(_ *quickjs.VM, name string) (string, error) {
	source, isInline := w.modules.inline[name]
	url, _, _ := strings.Cut(name, "#")
	if !isInline {
		resource := w.awaitResource(w.request(Request{Method: http.MethodGet, URL: name, Mode: CORS}))
		if resource.Status != http.StatusOK {
			return "", fmt.Errorf("could not load the module %s", name)
		}
		source, url = decode(resource.Body), resource.URL
		w.modules.moved[name] = url
	}
	if strings.HasPrefix(source, "#!") {
		source = "//" + source
	}
	return "import.meta.url=" + strconv.Quote(url) + ";" + source, nil
}
