package output

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"github.com/fetchpoint/fetchpoint/internal/web/charset"
	"github.com/fetchpoint/fetchpoint/internal/web/links"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// A link can be rewritten only once it is known whether its target was fetched. So results go to a files
// folder within the mirror, from which that is made at the end, and made anew after a later run.
const originalsName = ".originals"

// filesFolder returns the files folder of a mirror, and any other folder as it is.
func filesFolder(name string) string {
	if _, err := os.Stat(filepath.Join(name, originalsName, indexName)); err == nil {
		return filepath.Join(name, originalsName)
	}
	return name
}

// saved is a line of a files folder's index.
type saved struct {
	URL         string       `json:"url"`
	FinalURL    string       `json:"final_url"`
	MovedTo     string       `json:"moved_to"`
	Outcome     task.Outcome `json:"outcome"`
	Status      int          `json:"status"`
	ContentType string       `json:"content_type"`
	Charset     string       `json:"charset"`
	Digest      string       `json:"digest"`
	Parent      string       `json:"parent"`
	File        string       `json:"file"`
	Redirects   []struct {
		URL string `json:"url"`
	} `json:"redirects"`
}

// mirror is the plan of a folder that can be browsed.
type mirror struct {
	root *os.Root
	// pages has what to write, and aliases where a redirected URL leads, both by URL.
	pages   map[string]*saved
	aliases map[string]string
	seeds   []string
	// names has the file of each page.
	names map[string]string
}

func buildMirror(name string) error {
	root, err := os.OpenRoot(name)
	if err != nil {
		return err
	}
	defer root.Close()
	m := &mirror{root: root, pages: map[string]*saved{}, aliases: map[string]string{}}
	if err := m.readIndex(); err != nil {
		return err
	}
	m.names = mirrorNames(m.pages)
	for url, page := range m.pages {
		if err := m.write(m.names[url], page); err != nil {
			return fmt.Errorf("the mirror's copy of %.200q: %w", url, err)
		}
	}
	return writeFile(root, mirrorIndex, m.writeIndex)
}

func (m *mirror) readIndex() error {
	index, err := m.root.Open(path.Join(originalsName, indexName))
	if err != nil {
		return err
	}
	defer index.Close()
	for lines := json.NewDecoder(bufio.NewReader(index)); lines.More(); {
		s := new(saved)
		if err := lines.Decode(s); err != nil {
			return fmt.Errorf("%s: %w", index.Name(), err)
		}
		if own, err := task.ParseURL(s.URL); err == nil && s.Outcome.Success() {
			isRoute := task.Route(s.URL) != ""
			s.URL = links.WithoutSession(own).String()
			if !isRoute || m.pages[s.URL] == nil { // a page's routes are all one file
				m.add(s)
			}
		}
	}
	return nil
}

func (m *mirror) add(s *saved) {
	if s.Parent == "" {
		m.seeds = append(m.seeds, s.URL)
	}
	at := s.URL
	if final, err := task.ParseURL(s.FinalURL); err == nil {
		at = links.WithoutSession(final).String()
	}
	if target, err := task.ParseURL(s.MovedTo); err == nil && s.Status/100 == 3 {
		at = links.WithoutSession(target).String()
	} else if s.File == "" {
		return
	} else {
		at = m.place(s, at)
	}
	for _, hop := range s.Redirects {
		m.aliases[hop.URL] = cmp.Or(m.aliases[hop.URL], at)
	}
	m.aliases[s.URL], s.Redirects = at, nil
}

// place puts a page at the URL that it came from. If redirects have led there to different
// pages, those that it was not asked for go under their own URLs.
func (m *mirror) place(s *saved, at string) string {
	other := m.pages[at]
	switch {
	case other == nil, other.Digest == s.Digest, other.URL == s.URL:
	case s.URL != at:
		at = s.URL
	default:
		m.pages[other.URL] = other
	}
	m.pages[at] = s
	return at
}

// fileFor returns the file that a URL leads to, or "".
func (m *mirror) fileFor(url string) string {
	const maxHops = 100
	for hops := 0; m.names[url] == "" && url != "" && hops < maxHops; hops++ {
		url = m.aliases[url]
	}
	return m.names[url]
}

func (m *mirror) write(name string, s *saved) error {
	original := path.Join(originalsName, s.File)
	if !filepath.IsLocal(s.File) {
		return fmt.Errorf("%.200q is not in the folder", s.File)
	}
	m.clearWay(name)
	page := &task.Page{ContentType: s.mediaType(), Charset: s.Charset, Source: rootFile{m.root, original}}
	recoded := strings.HasSuffix(page.ContentType, "javascript") && page.Charset != charset.UTF8
	if !links.CanRewrite(page) && !recoded || gzipEnding.MatchString(s.File) {
		return linkOrCopy(m.root, name, filepath.Join(m.root.Name(), original))
	}
	if err := detectCharset(page); err != nil {
		return err
	}
	return writeFile(m.root, name, func(w io.Writer) error {
		out := bufio.NewWriter(w)
		fmt.Fprint(out, "\ufeff") // which overrules the charset that the file declares, and stands in for its header's
		var err error
		if recoded {
			var text string
			text, err = page.Text()
			fmt.Fprint(out, text)
		} else {
			at, _ := task.ParseURL(s.FinalURL) // it was fetched
			err = links.Rewrite(out, page, at, func(u task.URL) string { return cmp.Or(relativeLink(name, m.fileFor(u.String())), u.String()) })
		}
		return errors.Join(err, out.Flush())
	})
}

// clearWay removes an earlier run's file where a folder must now be, and the reverse.
func (m *mirror) clearWay(name string) {
	if info, err := m.root.Lstat(name); err == nil {
		if info.IsDir() {
			_ = m.root.RemoveAll(name) // writing the file reports a failure
		}
		return
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := m.root.Lstat(dir); err == nil {
			if !info.IsDir() {
				_ = m.root.Remove(dir) // as above
			}
			return
		}
	}
}

// mediaType goes by the file's name for an unchanged page, whose result has none.
func (s *saved) mediaType() string {
	if s.Outcome != task.NotModified {
		if s.ContentType == "" && s.Charset == "" {
			return "application/octet-stream"
		}
		return cmp.Or(s.ContentType, "text/html")
	}
	byEnding := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
	return cmp.Or(byEnding[path.Ext(s.File)], "application/octet-stream")
}

func detectCharset(page *task.Page) error {
	if page.Charset != "" {
		return nil
	}
	body, err := page.Bytes()
	sniffer := charset.Sniffer{Hints: charset.Hints{HTML: links.IsHTML(page)}}
	sniffer.Add(body)
	page.Charset = sniffer.Charset()
	return err
}

// writeIndex writes a page to start from.
func (m *mirror) writeIndex(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprint(out, "<!doctype html>\n<meta charset=utf-8>\n<title>Mirror</title>\n<ul>\n")
	slices.Sort(m.seeds)
	for _, url := range slices.Compact(m.seeds) {
		if link := relativeLink(mirrorIndex, m.fileFor(url)); link != "" {
			fmt.Fprintf(out, "<li><a href=\"%s\">%s</a>\n", html.EscapeString(link), html.EscapeString(url))
		}
	}
	fmt.Fprint(out, "</ul>\n")
	return out.Flush()
}

// rootFile is a page's Source.
type rootFile struct {
	root *os.Root
	name string
}

func (f rootFile) Open() (io.ReadCloser, error) { return f.root.Open(f.name) }
func (rootFile) Close() error                   { return nil }
