package links

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
)

// What these name is gathered, but never replaced.

// maxModuleBytes bounds a script that is parsed for its imports.
const maxModuleBytes = 4 << 20

var (
	mayImport = regexp.MustCompile(`(?:import|from)\s*["'](?:\.{0,2}/|https?:)`)
	// moduleURL tells a URL from the bare name of a package.
	moduleURL = regexp.MustCompile(`^(?:\.{0,2}/|https?:).*[^/]$`)
)

// scanModule takes the static imports of a JavaScript module.
func (d *document) scanModule(source string) string {
	if len(source) > maxModuleBytes || !mayImport.MatchString(source) {
		return source
	}
	module, err := js.Parse(parse.NewInputString(source), js.Options{})
	if err != nil { // a browser would load nothing for it either
		return source
	}
	for _, statement := range module.List {
		switch statement := statement.(type) {
		case *js.ImportStmt:
			d.addModule(strings.Trim(string(statement.Module), `"'`))
		case *js.ExportStmt:
			d.addModule(strings.Trim(string(statement.Module), `"'`))
		}
	}
	return source
}

func (d *document) addModule(name string) {
	if moduleURL.MatchString(name) {
		d.add(name, Asset, "")
	}
}

func (d *document) scanImportMap(text string) string {
	var table struct{ Imports map[string]string }
	_ = json.Unmarshal([]byte(text), &table) // what could be read still counts
	for _, name := range slices.Sorted(maps.Values(table.Imports)) {
		d.addModule(name)
	}
	return text
}

// scanManifest takes the icons of a web application.
func (d *document) scanManifest(text string) string {
	var manifest struct{ Icons []struct{ Src string } }
	_ = json.Unmarshal([]byte(text), &manifest) // what could be read still counts
	for _, icon := range manifest.Icons {
		d.add(icon.Src, Asset, "")
	}
	return text
}
