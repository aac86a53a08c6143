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
