//go:build !linux

package output

import "os"

func syncWhenWritten(file *os.File) error { return file.Sync() }

// syncFolder does nothing, as each of its files has been synced.
func syncFolder(string) error { return nil }

// uncache is left to the system.
func uncache(*os.File, int64) {}
