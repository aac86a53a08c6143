package output

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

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
	// earlier is the folder of an earlier run, or "".
	earlier string
}

func openFolder(name string, earlier *Earlier) (*folder, error) {
	if err := os.MkdirAll(name, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(name)
	f := &folder{root: root}
	if earlier != nil {
		f.earlier = earlier.folder
	}
	return f, err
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
	body := r.Page
	if packed := packedEnding(r); packed != "" {
		body, ending = &task.Page{Body: body.Body, Source: body.Source, Size: body.Size}, packed
	}
	if r.Outcome == task.NotModified {
		name, err := f.unchangedFile(stem, ending, packedName(r))
		if err != nil {
			return outputError{err}
		} else if name != "" {
			fmt.Fprintf(&f.line, `,"file":"%s"`, name)
		}
	}
	for _, file := range [...]struct {
		key, name string
		page      *task.Page
	}{{"file", stem + ending, body}, {"screenshot_file", stem + ".screenshot.png", r.Screenshot}} {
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
	return writeFile(f.root, name, func(w io.Writer) error {
		_, err := io.Copy(w, body)
		return err
	})
}

// writeFile makes a file appear only when it is whole. An error that is not write's own is a outputError.
func writeFile(root *os.Root, name string, write func(io.Writer) error) error {
	_ = root.Remove(partialName) // one that a crash has left may be a link to a file that must not change
	file, err := root.Create(partialName)
	if err != nil {
		return outputError{err}
	}
	err = write(folderFile{file})
	closeErr := errors.Join(syncWhenWritten(file), file.Close())
	if err != nil {
		return err
	}
	if err = closeErr; err == nil {
		err = moveIntoPlace(root, name)
	}
	if err != nil {
		return outputError{err}
	}
	return nil
}

func moveIntoPlace(root *os.Root, name string) error {
	err := root.Rename(partialName, name)
	if errors.Is(err, fs.ErrNotExist) {
		if err = root.MkdirAll(path.Dir(name), 0o777); err == nil {
			err = root.Rename(partialName, name)
		}
	}
	return err
}

// folderFile tells a failure to write from a failure to read the body.
type folderFile struct{ file *os.File }

func (f folderFile) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	if err != nil {
		return n, outputError{err}
	}
	return n, nil
}

// unchangedFile returns the name of the file that an earlier run wrote for a page, or "". A 304 does not
// say what type it has, so each ending is tried. A file in another folder is linked or copied into this one.
func (f *folder) unchangedFile(stem string, likely ...string) (string, error) {
	for _, ending := range slices.Concat(likely, allEndings) {
		name := stem + ending
		if info, err := f.root.Stat(name); err == nil && info.Mode().IsRegular() {
			return name, nil
		}
		if from := filepath.Join(f.earlier, name); f.earlier != "" {
			if info, err := os.Lstat(from); err == nil && info.Mode().IsRegular() {
				return name, linkOrCopy(f.root, name, from)
			}
		}
	}
	return "", nil
}

// linkOrCopy puts a file into a root under a name, in place of any that is there.
func linkOrCopy(root *os.Root, name, from string) error {
	_ = root.Remove(partialName) // there is one only after a failure
	if os.Link(from, filepath.Join(root.Name(), partialName)) == nil {
		defer root.Remove(partialName) //nolint:errcheck // a rename onto the same file leaves it
		return moveIntoPlace(root, name)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeFile(root, name, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}
