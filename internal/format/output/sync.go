package output

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// syncStream syncs a stream that a shell has pointed at a file.
func syncStream(out io.Writer) error {
	file, isFile := out.(*os.File)
	if !isFile {
		return nil
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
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
