package output

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	indexName = "index.jsonl"
	// partialName holds a body until it is whole.
	partialName = ".partial"
)

// folder writes each body to a file of its own, and the rest of each result to an index.
type folder struct {
	root *os.Root
	line bytes.Buffer
}

// folderError is a failure of the folder, not of the result.
type folderError struct{ error }

func openFolder(name string) (*folder, error) {
	if err := os.MkdirAll(name, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(name)
	return &folder{root: root}, err
}

func (f *folder) begin(io.Writer) error { return nil }

func (f *folder) close() error {
	_ = f.root.Remove(partialName) // there is one only after a failure
	return f.root.Close()
}

func (f *folder) write(index io.Writer, r *task.FetchResult) error {
	f.line.Reset()
	if err := r.WithoutBodies().WriteJSON(&f.line); err != nil {
		return err
	}
	f.line.Truncate(f.line.Len() - len("}\n"))
	stem, ending := fileName(r)
	for _, file := range [...]struct {
		key, name string
		page      *task.Page
	}{{"file", stem + ending, r.Page}, {"screenshot_file", stem + ".screenshot.png", r.Screenshot}} {
		if !file.page.HasBody() {
			continue
		}
		if err := f.save(file.name, file.page); err != nil {
			return err
		}
		fmt.Fprintf(&f.line, `,"%s":"%s"`, file.key, file.name) // names are plain ASCII
	}
	f.line.WriteString("}\n")
	_, err := index.Write(f.line.Bytes())
	return err
}

func (f *folder) save(name string, page *task.Page) error {
	body, err := page.Open()
	if err != nil {
		return err
	}
	defer body.Close()
	file, err := f.root.Create(partialName)
	if err != nil {
		return folderError{err}
	}
	_, err = io.Copy(folderFile{file}, body)
	closeErr := file.Close()
	if err != nil {
		return err
	}
	if err = closeErr; err == nil {
		err = f.root.Rename(partialName, name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		if err = f.root.MkdirAll(path.Dir(name), 0o777); err == nil {
			err = f.root.Rename(partialName, name)
		}
	}
	if err != nil {
		return folderError{err}
	}
	return nil
}

// folderFile tells a failure to write from a failure to read the body.
type folderFile struct{ file *os.File }

func (f folderFile) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	if err != nil {
		return n, folderError{err}
	}
	return n, nil
}

var (
	notInSlug   = regexp.MustCompile(`[^a-z0-9]+`)
	plainEnding = regexp.MustCompile(`^\.[a-z0-9]{1,8}$`)
	// deviceName matches what Windows allows no file to be called.
	deviceName = regexp.MustCompile(`^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)

	// endings gives each media type's file extension. The system's table would differ from machine to machine.
	endings = map[string]string{
		"text/html": ".html", "application/xhtml+xml": ".html", "text/css": ".css", "text/csv": ".csv",
		"text/javascript": ".js", "application/javascript": ".js", "application/json": ".json",
		"text/xml": ".xml", "application/xml": ".xml", "application/pdf": ".pdf", "image/png": ".png",
		"image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp", "image/svg+xml": ".svg",
	}
)

// fileName gives pages/SITE/SLUG-HASH and an ending. The hash covers the URL and the content,
// so two results share a name only if they would write the same file.
func fileName(r *task.FetchResult) (stem, ending string) {
	site, urlPath := task.NoSite, ""
	if u, err := task.ParseURL(r.URL); err == nil {
		site, urlPath = task.EscapeSite(u.Site()), strings.ToLower(u.Path())
	}
	if site = strings.TrimRight(site[:min(len(site), 200)], "."); deviceName.MatchString(site) {
		site = "_" + site
	}
	if ending = path.Ext(urlPath); !plainEnding.MatchString(ending) {
		ending = ""
	}
	slug := notInSlug.ReplaceAllString(strings.TrimSuffix(urlPath, ending), "-")
	slug = cmp.Or(strings.Trim(slug[max(0, len(slug)-80):], "-"), "index")
	if r.Page != nil {
		ending = cmp.Or(endings[r.Page.ContentType], ending)
	}
	if ending == "" && r.Page.IsText() {
		ending = ".txt"
	}
	version := r.Digest
	if version == "" || r.Screenshot != nil {
		version = fmt.Sprintf("%q %q %q %d %d", r.Job, r.Key, r.ID, r.Round, r.FetchedAt.UnixNano())
	}
	hash := sha256.Sum256(fmt.Appendf(nil, "%q %s", r.URL, version))
	return fmt.Sprintf("pages/%s/%s-%x", site, slug, hash[:10]), cmp.Or(ending, ".bin")
}
