package httpfetch

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// unsent returns err as the error of a request that never left, of a kind unless it has one.
func unsent(err error, kind task.Kind) *task.Error {
	cause := *task.AsError(err, kind)
	cause.Unsent = true
	return &cause
}

func settingsError(err error) *task.Error { return unsent(err, task.KindSettings) }

// exhaustions end with Windows's numbers for too many sockets and no buffer space.
var exhaustions = []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM, 10024, 10055}

// exhausted reports whether err comes of this machine's lack of descriptors, memory or ports.
func exhausted(err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok { // it keeps only the text of its cause
		return slices.ContainsFunc(exhaustions, func(e syscall.Errno) bool { return strings.HasSuffix(lookup.Err, e.Error()) })
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && errors.Is(err, syscall.EADDRNOTAVAIL) {
		to, _ := op.Addr.(*net.TCPAddr)
		return to != nil && to.IP.To4() != nil // for IPv6 it mostly means that the machine has none
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains(exhaustions, errno)
}

// overloaded frees what it can, and returns an error that blames this worker, not the site.
func (d *Downloader) overloaded(err error) error {
	d.pool.closeIdle()
	return fmt.Errorf("%w: %w", fetcher.ErrOverloaded, err)
}

// broken describes an error of an open connection, under kind unless it has its own.
func broken(err error, kind task.Kind, when string) *task.Error {
	if known, ok := errors.AsType[*task.Error](err); ok {
		return known
	}
	if alert := remoteAlert(err); alert != nil && kind == task.KindReset {
		return task.Errorf(task.KindTLS, "the server refused the connection: %v", alert)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return task.Errorf(kind, "the connection closed %s", when)
	}
	return task.Errorf(kind, "the connection broke %s: %v", when, rootCause(err))
}

// hungUp reports whether err is the loss of a connection, not something said on it.
func hungUp(err error) bool {
	_, system := errors.AsType[*os.SyscallError](err)
	return system || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// rootCause drops the local address and the name of the system call.
func rootCause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}
