package output

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// mostCached is how much of an output stays in the system's cache. Gigabytes of it would push out
// what other programs use, and memory that has just been freed is cheaper to write to.
const mostCached = 256 << 20

// syncStream syncs a stream that a shell has pointed at a file.
func syncStream(out io.Writer) error {
	file, isFile := out.(*os.File)
	if !isFile {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	if info.Size() > mostCached {
		defer uncache(file, info.Size()-mostCached)
	}
	return file.Sync()
}

// syncName makes a file's name last. A file system that cannot sync a folder has no need to.
func syncName(name string) {
	if folder, err := os.Open(filepath.Dir(name)); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
}

// Replace writes a file that, even after a power cut, has either its earlier content or all of the new.
func Replace(name, temporary string, write func(io.Writer) error) error {
	file, err := os.Create(temporary)
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(temporary))
	}
	if err := os.Rename(temporary, name); err != nil {
		return err
	}
	syncName(name)
	return nil
}
