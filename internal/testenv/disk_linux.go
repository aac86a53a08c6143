package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// Disk is an ext4 file system in a file, which can be small and can lose power.
type Disk struct {
	// Dir is where it is mounted.
	Dir   string
	image string
	t     testing.TB
}

// NewDisk mounts a disk of so many megabytes, or skips the test where that is not allowed.
func NewDisk(t testing.TB, megabytes int) *Disk {
	t.Helper()
	d, err := TryDisk(t, megabytes)
	if err != nil {
		t.Skipf("this test needs root and a loop device: %v", err)
	}
	return d
}

// TryDisk is NewDisk for a test that can do without.
func TryDisk(t testing.TB, megabytes int) (*Disk, error) {
	d := &Disk{Dir: t.TempDir(), image: filepath.Join(t.TempDir(), "image"), t: t}
	if err := run("mkfs.ext4", "-q", "-m", "0", "-b", "4096", d.image, fmt.Sprint(megabytes, "M")); err != nil {
		return nil, err
	}
	if err := d.mount(); err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = unix.Unmount(d.Dir, unix.MNT_DETACH) }) // removing the folder reports a failure
	return d, nil
}

// mount keeps the journal from committing by itself. Barriers would only make the test's own disk wait.
func (d *Disk) mount() error { return run("mount", "-o", "loop,commit=600,nobarrier", d.image, d.Dir) }

// CutPower discards all that has not been synced, and mounts the disk again. Kill the programs that use it first.
func (d *Disk) CutPower() {
	d.t.Helper()
	const shutDown, withoutFlushing = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH
	root, err := os.Open(d.Dir)
	if err == nil {
		err = errors.Join(unix.IoctlSetPointerInt(int(root.Fd()), shutDown, withoutFlushing), root.Close())
	}
	if err != nil {
		d.t.Fatal(err)
	}
	// A child that is being started holds copies of this process's descriptors for a moment.
	Eventually(d.t, "the disk is unmounted", func() bool { return unix.Unmount(d.Dir, 0) == nil })
	// Another test's mount namespace may keep the dead file system alive, and mounting the same image would bring that back.
	dead := d.image
	d.image = filepath.Join(d.t.TempDir(), "image")
	if err := errors.Join(run("cp", dead, d.image), os.Remove(dead), d.mount()); err != nil {
		d.t.Fatal(err)
	}
}

func run(program string, args ...string) error {
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return nil
}
