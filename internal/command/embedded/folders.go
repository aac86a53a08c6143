package embedded

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/zeebo/xxh3"
)

// home holds the folders of runs that were not given one.
func home() string {
	if cache, err := os.UserCacheDir(); err == nil {
		return filepath.Join(cache, "fetchpoint")
	}
	return filepath.Join(os.TempDir(), fmt.Sprint("fetchpoint-", os.Getuid()))
}

// JobFolder is where a job is kept until its run has finished. The hash keeps names apart that differ only in case.
func JobFolder(job string) string {
	return filepath.Join(home(), fmt.Sprintf("job-%s-%04x", job, uint16(xxh3.HashString(job))))
}

// BookmarkFile is where a reader keeps its place, for an output that is not on this machine.
func BookmarkFile(reading string) string {
	return filepath.Join(home(), fmt.Sprintf("reading-%016x.resume", xxh3.HashString(reading)))
}

// ScratchFolder returns a new folder for a run that cannot be resumed, and removes those that killed runs left.
func ScratchFolder() string {
	left, _ := filepath.Glob(filepath.Join(home(), "scratch-*"))
	for _, dir := range left {
		lock := flock.New(filepath.Join(dir, lockFile))
		if info, err := os.Stat(dir); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue // its seeder may not have locked it yet
		}
		if free, _ := lock.TryLock(); free && lock.Unlock() == nil {
			_ = os.RemoveAll(dir) // the next run tries again
		}
	}
	return filepath.Join(home(), "scratch-"+rand.Text())
}

func removeFolder(dir string) error {
	err := os.RemoveAll(dir)
	_ = os.Remove(home()) // only if it is empty
	return err
}
