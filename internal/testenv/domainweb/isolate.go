//go:build linux

package domainweb

import (
	"fmt"
	"os"
	"os/exec"
	"slices"

	"golang.org/x/sys/unix"
)

const isolatedVariable = "FETCHPOINT_TEST_ISOLATED"

// Isolation returns the words to put before a command, to run it in a network of its own where
// any user may listen on ports 80 and 443. It fails on a system that does not allow that.
func Isolation() ([]string, error) {
	words := []string{"unshare", "--map-root-user", "--net", "env", isolatedVariable + "=1"}
	if output, err := exec.Command(words[0], slices.Concat(words[1:], []string{"true"})...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("no network namespace: %w %s", err, output)
	}
	return words, nil
}

// Isolated reports whether this process runs under Isolation.
func Isolated() bool { return os.Getenv(isolatedVariable) != "" }

// raiseLoopback turns on the one device of a new network namespace.
func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
