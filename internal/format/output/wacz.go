package output

import (
	"archive/zip"
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"
)

// A WACZ is a ZIP file, which cannot be added to. So results go to a WARC file beside it, which is packed at the end.

const waczArchive = "data.warc.gz"

func waczStaging(wacz string) string { return wacz + ".partial.warc.gz" }

// packWACZ replaces the staging file with a WACZ.
func packWACZ(name string) error {
	warc, err := os.Open(waczStaging(name))
	if err != nil {
		return err
	}
	defer warc.Close()
	index, pages, err := indexWARC(warc)
	if err != nil {
		return fmt.Errorf("indexing %s: %w", warc.Name(), err)
	}
	if _, err := warc.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := Replace(name, name+".partial", func(out io.Writer) error { return writeWACZ(out, warc, index, pages) }); err != nil {
		return err
	}
	warc.Close()
	return os.Remove(warc.Name())
}

// resource is a file of a WACZ, as its manifest lists it.
type resource struct {
	Name  string `json:"name,omitempty"`
	Path  string `json:"path"`
	Hash  string `json:"hash"`
	Bytes int64  `json:"bytes,omitempty"`
}

type manifest struct {
	Profile   string     `json:"profile"`
	Version   string     `json:"wacz_version"`
	Created   string     `json:"created"`
	Software  string     `json:"software"`
	Resources []resource `json:"resources"`
}

// packer keeps its first error.
type packer struct {
	*zip.Writer
	err error
}

// add stores a file. The WARC must not be compressed again, so that a reader can seek in it.
func (p *packer) add(name string, method uint16, content io.Reader) resource {
	added, sum := resource{Name: path.Base(name), Path: name}, sha256.New()
	w, err := p.CreateHeader(&zip.FileHeader{Name: name, Method: method, Modified: time.Now()})
	if err == nil {
		added.Bytes, err = io.Copy(io.MultiWriter(w, sum), content)
	}
	added.Hash, p.err = fmt.Sprintf("sha256:%x", sum.Sum(nil)), errors.Join(p.err, err)
	return added
}

func writeWACZ(out io.Writer, warc io.Reader, index, pages []byte) error {
	p := &packer{Writer: zip.NewWriter(out)}
	all := manifest{Profile: "data-package", Version: "1.1.1", Created: time.Now().UTC().Format(time.RFC3339), Software: "Fetchpoint"}
	all.Resources = []resource{
		p.add("archive/"+waczArchive, zip.Store, warc),
		p.add("indexes/index.cdxj", zip.Deflate, bytes.NewReader(index)),
		p.add("pages/pages.jsonl", zip.Deflate, bytes.NewReader(pages)),
	}
	listed := p.add("datapackage.json", zip.Deflate, bytes.NewReader(jsonLine(all)))
	p.add("datapackage-digest.json", zip.Deflate, bytes.NewReader(jsonLine(resource{Path: listed.Path, Hash: listed.Hash})))
	return errors.Join(p.err, p.Close())
}

func jsonLine[T manifest | resource | indexEntry | pageEntry](value T) []byte {
	line, _ := json.Marshal(value) // these types cannot fail
	return append(line, '\n')
}

// archivesOrSelf returns the WARC files of a WACZ one after another, and any other file as it is.
func archivesOrSelf(file *os.File) (io.Reader, error) {
	content := bufio.NewReader(file)
	if start, _ := content.Peek(4); string(start) != "PK\x03\x04" {
		return content, nil
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	packed, err := zip.NewReader(file, info.Size())
	if err != nil {
		return nil, err
	}
	var archives []io.Reader
	for _, member := range packed.File {
		if strings.HasPrefix(member.Name, "archive/") && strings.Contains(member.Name, ".warc") {
			archive, err := member.Open() // it holds nothing that needs closing
			if err != nil {
				return nil, err
			}
			archives = append(archives, archive)
		}
	}
	if archives == nil {
		return nil, errNotResults
	}
	return io.MultiReader(archives...), nil
}
