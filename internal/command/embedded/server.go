// Package embedded runs NATS and a worker inside the seeder. It opens no port.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

const (
	lockFile = "fetchpoint.lock"
	// storeFolder is where NATS puts its data in the folder that it is given.
	storeFolder = "jetstream"
)

// Server is an in-process NATS with its data in a folder.
type Server struct {
	*server.Server
	// Resumed is set if the folder held data already.
	Resumed bool
	Mode    Mode
	dir     string
	lock    *flock.Flock
	space   *space
	// life ends when the server stops, or can no longer write.
	life     context.Context
	end      context.CancelCauseFunc
	watching sync.WaitGroup
}

// Mode says how long a folder's data must last.
type Mode int

const (
	// Durable data outlasts a power cut, so that its run can be resumed.
	Durable Mode = iota
	// Scratch data ends with its run, and results are dropped as they are read.
	Scratch
	// Serving is Scratch for a run that keeps results until they are asked for.
	Serving
)

// Exists reports whether a folder holds an embedded server's data.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, storeFolder))
	return err == nil
}

// Start opens or makes a data folder. NATS does not lock it, so this does.
func Start(dir string, mode Mode) (*Server, error) {
	s := &Server{Mode: mode, dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}
	if err := s.acquire(); err != nil {
		return nil, err
	}
	s.Resumed = Exists(dir)
	var err error
	s.life, s.end = context.WithCancelCause(context.Background())
	s.Server, err = server.NewServer(&server.Options{
		DontListen: true, NoSigs: true, NoLog: true, JetStream: true, StoreDir: dir, SyncAlways: mode == Durable,
		JetStreamMaxMemory: 1 << 30, JetStreamMaxStore: 1 << 60, // space sets the real limit
	})
	if err == nil {
		s.SetLogger(writeFailures{dir, s.end}, false, false)
		s.Start()
		if !s.ready() {
			s.Shutdown()
			err = fmt.Errorf("cannot keep data in %s: is the disk full or read-only?", dir)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.lock.Unlock())
	}
	s.space = &space{server: s.Server, dir: dir, bounded: mode == Scratch}
	s.space.measure()
	s.watching.Go(func() { s.space.watch(s.life) })
	return s, nil
}

// UntilFailure returns a context that also ends, with ErrDiskFull, if the server can no longer write.
func (s *Server) UntilFailure(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	context.AfterFunc(s.life, func() { cancel(context.Cause(s.life)) })
	return ctx, cancel
}

func (s *Server) shutDown() {
	s.end(nil)
	s.watching.Wait()
	s.Shutdown()
	s.WaitForShutdown()
}

func (s *Server) acquire() error {
	for tries := 0; ; tries++ {
		locked, err := false, os.MkdirAll(s.dir, 0o700)
		if err == nil {
			locked, err = s.lock.TryLock()
		}
		switch {
		case errors.Is(err, os.ErrNotExist) && tries < 5: // another seeder has just tidied the empty folder away
		case err != nil:
			return fmt.Errorf("cannot keep data in %s: %w; choose another folder with --data", s.dir, err)
		case !locked:
			return fmt.Errorf("another seeder is using %s", s.dir)
		default:
			return nil
		}
	}
}

func (s *Server) ready() bool { return s.JetStreamEnabled() && s.ReadyForConnections(10*time.Second) }

// Stop ends the server, and keeps its data.
func (s *Server) Stop() error {
	s.shutDown()
	return s.lock.Unlock()
}

// Discard ends the server, and removes its folder.
func (s *Server) Discard() error {
	s.shutDown()
	// Half a store must never be taken for an interrupted run.
	err := os.Rename(filepath.Join(s.dir, storeFolder), filepath.Join(s.dir, fmt.Sprint("discarded-", time.Now().UnixNano())))
	return errors.Join(err, s.lock.Unlock(), removeFolder(s.dir))
}
