package output

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncWhenWritten does nothing, as syncFolder covers any number of files in one call.
func syncWhenWritten(*os.File) error { return nil }

func syncFolder(name string) error {
	folder, err := os.Open(name)
	if err != nil {
		return err
	}
	defer folder.Close()
	return unix.Syncfs(int(folder.Fd()))
}

// uncache lets the system forget the start of a file, which has been synced.
func uncache(file *os.File, size int64) {
	_ = unix.Fadvise(int(file.Fd()), 0, size, unix.FADV_DONTNEED) // it is only advice
}
