package rendertest

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// FrontEnd is a small application on a real library. Each shows the word Kettle once it has run.
type FrontEnd struct {
	Name, URL string
	// Needs is what it cannot show the right text without, of the things that the script downloader lacks.
	Needs string
}

// FrontEnds serves each page in the folder frontends from a site of its own.
func FrontEnds(t testing.TB) (all []FrontEnd) {
	needs := map[string]string{"tabulator": "layout", "ag-grid": "layout", "comlink": "Worker", "redoc": "Worker"}
	folder := filepath.Join(librariesFolder(t), "..", "frontends")
	svelte, err := exec.CommandContext(t.Context(), "node", filepath.Join(librariesFolder(t), "svelte.js")).Output()
	must(t, err)
	pages, err := filepath.Glob(filepath.Join(folder, "*.html"))
	must(t, err)
	s := NewSite(t)
	s.Handle("/", http.FileServer(http.Dir(folder)))
	s.Handle("/npm/", http.StripPrefix("/npm/", http.FileServer(http.Dir(filepath.Join(librariesFolder(t), "node_modules")))))
	s.Serve("/svelte.js", string(svelte))
	for _, page := range pages {
		name := strings.TrimSuffix(filepath.Base(page), ".html")
		all = append(all, FrontEnd{name, strings.Replace(s.URL, "127.0.0.1", name+".example", 1) + "/" + name + ".html", needs[name]})
	}
	return all
}

func librariesFolder(t testing.TB) string {
	_, here, _, _ := runtime.Caller(0)
	folder := filepath.Join(filepath.Dir(here), "libraries")
	if _, err := os.Stat(filepath.Join(folder, "node_modules")); err != nil {
		t.Skipf("the JavaScript libraries are not installed; scripts/test installs them: %v", err)
	}
	return folder
}
